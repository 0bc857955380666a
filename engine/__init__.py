"""The Python API, which starts at `Workspace`. `__init__.pyi` lists its names, and every release keeps them working."""

import sys as _sys
from importlib import import_module as _import_module

from evaltrail.domain.errors import Refused as _Refused
from evaltrail.domain.scoring.plugins import use_finder as _use_finder
from evaltrail.engine.lazy_exports import lazy_exports as _lazy_exports

if _sys.platform == "win32":  # This comes first, because the engine's modules import `fcntl`.
    raise _Refused(
        "evaltrail runs on Linux and macOS, and not directly on Windows.",
        "Use it in WSL (`wsl --install`), and keep the project in WSL's own file system, such as under ~.",
    )

# Plug-ins are not searched for until a kind is needed that isn't built in.
_use_finder(lambda noun, taken: _import_module(f"{__name__}.calls.plugins.finding").find_kinds(noun, taken))

__all__, __dir__, __getattr__ = _lazy_exports(__name__, __file__)
