"""The formats of `run export`. Each has a module here; `registry.py` lists them and says how to add one."""
