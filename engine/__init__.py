"""The Python API, which starts at `Workspace`. `__init__.pyi` lists its names, and every release keeps them working."""

import sys as _sys

from evaltrail.domain.errors import Refused as _Refused
from evaltrail.engine.lazy_exports import lazy_exports as _lazy_exports

if _sys.platform == "win32":  # This comes first, because the engine's modules import `fcntl`.
    raise _Refused(
        "evaltrail runs on Linux and macOS, and not directly on Windows.",
        "Use it in WSL (`wsl --install`), and keep the project in WSL's own file system, such as under ~.",
    )

__all__, __dir__, __getattr__ = _lazy_exports(__name__, __file__)
