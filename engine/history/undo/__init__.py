"""Undo and redo, which append reversing events and never remove any."""
