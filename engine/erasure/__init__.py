"""Implements `redact` and `run prune`, the only two commands that remove text from the log."""
