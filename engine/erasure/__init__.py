"""Implements `redact`, `redact-text` and `run prune`, the only commands that remove text from the log."""
