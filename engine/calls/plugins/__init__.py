"""Finds, imports and checks the kinds that installed packages add."""
