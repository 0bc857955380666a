"""Reads of the projections. `at` is a position: the answer is the state just after that event."""
