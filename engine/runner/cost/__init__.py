"""Estimates a run's cost, and stops a run at its budget."""
