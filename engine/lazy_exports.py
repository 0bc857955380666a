"""Exports the names that a module's `.pyi` stub imports, and imports each only when it is first used.

The stub is the one list of exports, for type checkers and for Python. Loading on first use keeps a command from
importing libraries that it doesn't need.
"""

import ast
from collections.abc import Callable
from pathlib import Path


def lazy_exports(module: str, file: str) -> tuple[list[str], Callable[[], list[str]], Callable[[str], object]]:
    """Return the `__all__`, `__dir__` and `__getattr__` of the module in `file`."""
    stub = ast.parse(Path(file).with_suffix(".pyi").read_bytes())
    homes = {each.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for each in line.names}

    def load(name: str) -> object:
        if not (home := homes.get(name)):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(__import__(home, fromlist=[name]), name)

    return list(homes), lambda: list(homes), load
