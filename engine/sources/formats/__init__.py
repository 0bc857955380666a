"""Readers for the file formats that hold rows. To add one, define a `Format` and list it in `registry.py`."""
