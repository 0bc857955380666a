"""Undo and redo, by appending events."""
