"""Runs: starting one, carrying it out, and reading it."""
