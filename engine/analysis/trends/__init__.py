"""Follows a suite over its runs: each target's pass rate and metrics, and each case's outcomes."""
