"""Resolves a name in one of the project's modules to the definitions that it may refer to."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .project import Project
from .statements import Import, Reference, Statement, statements_in

ANY = "*"
"""The wildcard that stands for every name in a module."""
INSTALLED = "installed packages"
"""The name that stands for all installed packages together, since one package often holds another's settings."""


class Module:
    def __init__(self, file: Path, source: bytes) -> None:
        self.file = file
        self.source = source
        self.is_package = file.name == "__init__.py"

    @cached_property
    def statements(self) -> list[Statement]:
        return list(statements_in(ast.parse(self.source).body))

    @cached_property
    def binders(self) -> dict[str, list[Statement]]:
        """The statements that bind each name in the module. Star imports are listed under ANY."""
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.binds:
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def declared_global(self) -> set[str]:
        if b"global " not in self.source:
            return set()
        nodes = (node for statement in self.statements for node in ast.walk(statement.node))
        return {name for node in nodes if isinstance(node, ast.Global) for name in node.names}


class Symbol(NamedTuple):
    module: Module | None
    """The module that holds the name, or None if `name` is a standard library module, INSTALLED or ANY."""
    name: str


class Resolved(NamedTuple):
    """A global name that a reference such as `a.b.c` leads to, and the attributes that are then read from it."""

    symbol: Symbol
    attributes: tuple[str, ...] = ()


EVERYTHING = Symbol(None, ANY)
_LOOKS_UP_ANY_NAME = {
    *[("builtins", name) for name in ("eval", "exec", "__import__")],
    *[("importlib",), ("pkgutil",), ("pydoc",), ("runpy",), ("sys", "modules"), ("inspect", "getmodule")],
}
_DATA_ONLY = {("importlib", "metadata"), ("importlib", "resources")}
_REACHES_ANY_NAME = {"__globals__", "f_globals", "f_locals"}


class Modules:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.by_file = {file: Module(file, source) for file, source in project.sources.items()}
        self._namespaces = {
            folder: Module(folder / "__init__.py", b"")
            for folder in {up for file in self.by_file for up in file.parents}
        }
        self._top_levels: dict[str, list[Module]] = {}
        self._children: dict[tuple[Module, str], Module | None] = {}

    def references(self, module: Module, statement: Statement) -> Iterator[tuple[Reference, Resolved]]:
        for reference in dict.fromkeys(statement.names.references):
            for found in self.resolve(module, reference):
                yield reference, found
        if not _REACHES_ANY_NAME.isdisjoint(statement.names.attributes):
            yield Reference((), "pass", statement.names.runs_code), Resolved(EVERYTHING)
        if "__subclasses__" in statement.names.attributes:
            # A subclass may be anywhere. A change to one is recorded as a change to its base class, which it uses.
            yield Reference((), "annotation", on_import=False), Resolved(EVERYTHING)

    def resolve(self, module: Module, reference: Reference) -> Iterator[Resolved]:
        if reference.imported:
            yield from self._import(module, reference.imported, reference.path, set())
            return
        name = reference.path[0]
        yield from self._global(module, reference.path, set())
        if name not in module.binders:
            yield from self._outside(("builtins", *reference.path))
            # Outside a function, `locals()` and `vars()` give the module's names too.
            if name == "globals" or (name in ("locals", "vars") and reference.on_import):
                yield Resolved(Symbol(module, ANY))

    def loaded_by(self, module: Module, imported: Import) -> Iterator[Module]:
        """Yield the project's modules that an import runs: the one that it names, and the packages around it."""
        starts, path = self._starts(module, imported)
        for start in starts:
            yield start
            for name in path:
                if (child := self._submodule(start, name)) is None:
                    break
                yield (start := child)

    def inside(self, module: Module) -> list[Module]:
        """Return a module and, if it is a package, all the modules in it."""
        if not module.is_package:
            return [module]
        folder = os.path.join(module.file.parent, "")
        return [module, *(each for file, each in self.by_file.items() if str(file).startswith(folder))]

    def star_imports(self, module: Module, name: str) -> Iterator[tuple[Statement, Import]]:
        """Yield the star imports in a module that may bind a name."""
        for statement in module.binders.get(ANY, ()):
            for imported in filter(None, statement.binds[ANY]):
                if self._may_export(module, imported, name, set()):
                    yield statement, imported

    def _may_export(self, module: Module, imported: Import, name: str, seen: set[Module]) -> bool:
        sources = list(self.loaded_by(module, imported))[-1:]
        if not sources:
            return True
        if (source := sources[0]) in seen:
            return False
        seen.add(source)
        if name in source.binders or name in source.declared_global or self._submodule(source, name):
            return True
        if "__getattr__" in source.binders or b"globals(" in source.source:
            return True
        further = [each for statement in source.binders.get(ANY, ()) for each in statement.binds[ANY] if each]
        return any(self._may_export(source, each, name, seen) for each in further)

    def _global(self, module: Module, path: tuple[str, ...], seen: set[Resolved]) -> Iterator[Resolved]:
        name, found = path[0], Resolved(Symbol(module, path[0]), path[1:])
        if found in seen:
            return
        seen.add(found)
        yield found
        for statement in module.binders.get(name, ()):
            for imported in filter(None, statement.binds[name]):
                yield from self._import(module, imported, path[1:], seen)
        for _, imported in self.star_imports(module, name):
            yield from self._import(module, imported, path, seen)

    def _import(
        self, module: Module, imported: Import, then: tuple[str, ...], seen: set[Resolved]
    ) -> Iterator[Resolved]:
        starts, path = self._starts(module, imported)
        for start in starts:
            yield from self._attribute(start, (*path, *then), seen)
        if not starts and not imported.level:
            yield from self._outside((*imported.path, *then))

    def _attribute(self, module: Module, path: tuple[str, ...], seen: set[Resolved]) -> Iterator[Resolved]:
        if not path:
            yield Resolved(Symbol(module, ANY))
            return
        name = path[0]
        # `from . import name` in a package binds the name to the submodule, and leads back here.
        yield from self._global(module, path, seen)
        if submodule := self._submodule(module, name):
            yield from self._attribute(submodule, path[1:], seen)
        elif name not in module.binders and not any(self.star_imports(module, name)):
            yield Resolved(Symbol(module, ANY))

    def _outside(self, path: tuple[str, ...]) -> Iterator[Resolved]:
        yield Resolved(Symbol(None, path[0] if path[0] in self._project.standard_modules else INSTALLED), path[1:])
        if (path[:1] in _LOOKS_UP_ANY_NAME or path[:2] in _LOOKS_UP_ANY_NAME) and path[:2] not in _DATA_ONLY:
            yield Resolved(EVERYTHING)

    def _starts(self, module: Module, imported: Import) -> tuple[list[Module], tuple[str, ...]]:
        """Return the project's modules in which an import's lookup may begin, and the rest of its dotted name."""
        if imported.level:
            folders = list(module.file.parents)[imported.level - 1 : imported.level]
            return [self.by_file.get(each / "__init__.py") or self._namespaces[each] for each in folders], imported.path
        name = imported.path[0]
        if name not in self._top_levels:
            self._top_levels[name] = list(filter(None, self._top_level(name)))
        return self._top_levels[name], imported.path[1:]

    def _top_level(self, name: str) -> list[Module | None]:
        loaded = getattr(sys.modules.get(name), "__dict__", {})
        if isinstance(file := loaded.get("__file__"), str):
            return [self.by_file.get(Path(file))]
        if "__path__" in loaded:
            return [self._namespaces.get(Path(folder)) for folder in loaded["__path__"]]
        searched = [Path(entry) for entry in sys.path if self._project.owns(os.path.join(entry, "module"))]
        return [self._child(folder, name) for folder in dict.fromkeys(searched)]

    def _submodule(self, module: Module, name: str) -> Module | None:
        if module.is_package and (module, name) not in self._children:
            self._children[module, name] = self._child(module.file.parent, name)
        return self._children.get((module, name))

    def _child(self, folder: Path, name: str) -> Module | None:
        found = self.by_file.get(folder / name / "__init__.py") or self.by_file.get(folder / f"{name}.py")
        return found or self._namespaces.get(folder / name)
