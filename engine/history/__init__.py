"""Diff, blame, undo and redo."""
