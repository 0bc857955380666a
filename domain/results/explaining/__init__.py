"""Explains why a pass rate changed between two runs, by splitting the change into causes."""
