"""Calls out of the process: to targets, to model endpoints, and to users' Python in worker processes."""
