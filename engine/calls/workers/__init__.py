"""Runs users' Python functions in worker processes."""
