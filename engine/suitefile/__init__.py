"""Reads a suite file (YAML or JSON) and merges it into the stored suite, or writes a suite out as such a file."""
