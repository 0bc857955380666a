"""Changes the data in a YAML or JSON text by replacing only the characters that hold what changed.

ruamel's round trip can't do this: it writes the whole file again, with its own indentation, spacing and line breaks.
"""
