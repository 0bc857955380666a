"""Imports the user's function as their own Python would, and fingerprints the project's code behind it."""

from __future__ import annotations

import ast
import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_INSTALLED = {"site-packages", "dist-packages"}


def _named_in_call(node: ast.AST) -> str | None:
    """Return the module's name if the node is `import_module("name")` or `__import__("name")`."""
    if not isinstance(node, ast.Call) or not node.args or not isinstance(first := node.args[0], ast.Constant):
        return None
    called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    return first.value if called in ("import_module", "__import__") and isinstance(first.value, str) else None


class Project:
    def __init__(self, preloaded: Collection[str], root: Path | None = None) -> None:
        """`preloaded` names the modules that the interpreter had before the worker imported anything."""
        self._preloaded = preloaded
        self.root = root or Path.cwd()
        self._folders = [self.root]
        self._excluded_folders = [Path(sysconfig.get_path("stdlib")), Path(__file__).parent]
        self.loaded: dict[Path, bytes] = {}
        """The source of each of the project's modules that has run."""
        self.sources: dict[Path, bytes] = {}
        """The source of each loaded module and of each module that those may import later. `fingerprint` sets it."""
        self.imported: set[Path] = set()
        """The project's files that its own import statements may load."""

    @cached_property
    def standard_modules(self) -> set[str]:
        """The standard library's module names. Python 3.9 has no list of them, so its folder is listed too."""
        library = self._excluded_folders[0]
        files = [*library.glob("*"), *library.glob("lib-dynload/*")]
        listed = getattr(sys, "stdlib_module_names", sys.builtin_module_names)
        return {*listed, *(file.name.partition(".")[0] for file in files)}

    def owns(self, file: str) -> bool:
        path = Path(file)
        if any(folder in path.parents for folder in self._excluded_folders):
            return False
        inside = [path.relative_to(folder) for folder in self._folders if folder in path.parents]
        return any(_INSTALLED.isdisjoint(relative.parts) for relative in inside)

    def load(self, place: str) -> ModuleType:
        """Import a module, given as the path of a .py file or as a dotted name. No place gives an empty module."""
        self._compile_from_source()
        if not place.endswith(".py"):
            self._put_first(self.root)
            return importlib.import_module(place) if place else ModuleType("__code__")
        file = Path(os.path.abspath(place))
        top, names = file.parent, [file.stem]
        while (top / "__init__.py").is_file() and top.name.isidentifier() and top != self.root:
            top, names = top.parent, [top.name, *names]
        self._folders = list(dict.fromkeys([top, file.parent, self.root]))
        # These come after the standard library: a package's own `types.py` is not meant to replace it.
        installed = next((at for at, entry in enumerate(sys.path) if Path(entry).name in _INSTALLED), len(sys.path))
        sys.path[installed:installed] = map(str, self._folders[1:])
        self._put_first(top)
        if len(names) > 1:
            return importlib.import_module(".".join(names))
        taken = file.stem in sys.modules or file.stem in sys.builtin_module_names or "." in file.stem
        name = "__target__" if taken else file.stem
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _put_first(self, folder: Path) -> None:
        sys.path.insert(0, str(folder))
        # The worker keeps its references to what it imported; the names go to the user's modules.
        own = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
        for name in list(sys.modules):
            top = name.partition(".")[0]
            if top in own and top not in self._preloaded:
                del sys.modules[name]

    def _compile_from_source(self) -> None:
        """Bypass the project's cached bytecode, which can miss an edit, so that the fingerprint matches what runs."""
        cached = SourceFileLoader.get_code

        def get_code(loader: Any, name: str) -> CodeType | None:
            if not self.owns(loader.path):
                return cached(loader, name)
            source = self.loaded[Path(loader.path)] = loader.get_data(loader.path)
            return compile(source, loader.path, "exec", dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def fingerprint(self, module: ModuleType) -> str:
        """Return a digest of the project's files that were loaded, and of those that they may import later."""
        sources = self.sources = dict(self.loaded)
        self.imported |= self._add_imports(sources)
        named = {os.path.relpath(file, self.root): source for file, source in sources.items()}
        origin = getattr(module, "__file__", None)
        if origin and Path(origin) not in sources and os.path.isfile(origin):
            named[module.__name__] = Path(origin).read_bytes()
        return digest_sources(named)

    def imported_by(self, text: str) -> dict[str, bytes]:
        """Return the source of each of the project's files that inline text may import, by its path from the root."""
        if "import" not in text:
            return {}
        inline = self.root / "<code>"
        sources = {inline: text.encode()}
        self._add_imports(sources)
        del sources[inline]
        return {os.path.relpath(file, self.root): self.loaded.get(file, source) for file, source in sources.items()}

    def _add_imports(self, sources: dict[Path, bytes]) -> set[Path]:
        """Add the project's files that these files may import, directly or not. Return those that an import names."""
        waiting = list(sources)
        imported: set[Path] = set()
        searched = [Path(entry) for entry in sys.path if self.owns(os.path.join(entry, "module"))]
        tried: set[tuple[Path, str]] = set()
        while waiting:
            file = waiting.pop()
            imports = set(_imports_in(file, sources[file], searched)) - tried
            tried |= imports
            for found in candidate_files(imports):
                if found not in sources and found.is_file():
                    sources[found] = found.read_bytes()
                    waiting.append(found)
                if found in sources:
                    imported.add(found)
        return imported


def digest_sources(named: dict[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, source in sorted(named.items()):
        digest.update(os.fsencode(name) + hashlib.sha256(source).digest())
    return digest.hexdigest()[:32]


def _imports_in(file: Path, source: bytes, searched: list[Path]) -> Iterator[tuple[Path, str]]:
    """Yield a (folder, dotted name) pair for each name that a file imports and each folder that may contain it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # The call that imports it will say so.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            starts, names = searched, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            starts = list(file.parents)[node.level - 1 : node.level] if node.level else searched
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        elif named := _named_in_call(node):
            starts, names = searched, [named]
        else:
            continue
        yield from ((start, name) for start in starts for name in names)


def candidate_files(imports: Collection[tuple[Path, str]]) -> Iterator[Path]:
    """Yield every file that any of the imports could refer to."""
    for folder, name in imports:
        for part in name.split("."):
            yield folder / f"{part}.py"
            folder /= part
            if not folder.is_dir():
                break
            yield folder / "__init__.py"
