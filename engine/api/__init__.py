"""`Workspace` and its attributes, with one module for each attribute."""
