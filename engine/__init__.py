"""The Python API, which starts at `Workspace`. `__init__.pyi` lists its names, and every release keeps them working."""

from evaltrail.engine.lazy_exports import lazy_exports as _lazy_exports

__all__, __dir__, __getattr__ = _lazy_exports(__name__, __file__)
