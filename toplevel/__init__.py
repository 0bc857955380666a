"""evaltrail's Python API. `__init__.pyi` lists its names, and every release keeps them working."""
