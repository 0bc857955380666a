"""The formats of `run export`. Each has a module here and a row in `registry`."""
