"""What the CLI and the TUI need from the engine besides the Python API. `frontend.pyi` lists the names.

These are mostly kinds' descriptions and sentences that exports share with screens. They may change in any release.
"""

from evaltrail.engine.lazy_exports import lazy_exports

__all__, __dir__, __getattr__ = lazy_exports(__name__, __file__)
