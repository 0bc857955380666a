"""Calls to the outside: targets, model endpoints, and users' Python in worker processes."""
