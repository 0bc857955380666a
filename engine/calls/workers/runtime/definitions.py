"""Computes a digest of one function and of the project's definitions that it uses, directly or indirectly.

A statement that may or may not matter is included, because a missed change would let different code pass as the same.
"""

from __future__ import annotations

import ast
import gc
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .canonical import canonical, is_docstring
from .modules import ANY, EVERYTHING, INSTALLED, Module, Modules, Symbol
from .mutations import Mutations
from .project import Project
from .statements import Reference, Statement

_READS_DOCSTRINGS = {"__doc__", "getdoc", "getsource"}
_ENVIRONMENT = [Symbol(None, "os"), Symbol(None, INSTALLED)]
"""`os` and the installed packages. They share environment variables, so code that uses one depends on both."""


def digest_definitions(module: ModuleType, name: str, project: Project, fingerprint: str) -> tuple[str, list[str]]:
    """Return a digest of a function and the project code that it uses, and the files that hold that code.

    If the code can't be analysed, the digest is a prefix of `fingerprint`, which covers whole files.
    """
    own = Path(getattr(module, "__file__", None) or "")
    # Collecting garbage among the growing syntax trees adds 25% to a worker's start in a project of 400 files.
    collecting = gc.isenabled()
    gc.disable()
    try:
        used = _Dependencies(project, own, name)
        digest, files = used.digest(), [each.file for each in used.statements]
    except Exception:
        digest, files = fingerprint[:16], list(project.sources)
    finally:
        if collecting:
            gc.enable()
    paths = {file: os.path.relpath(file, project.root) for file in files if file != own}
    first = [os.path.relpath(own, project.root)] if own in project.sources else []
    return digest, list(dict.fromkeys([*first, *sorted(paths.values())]))


class _Dependencies:
    def __init__(self, project: Project, own: Path, name: str) -> None:
        """Find the statements that a function depends on. Raises LookupError if the project doesn't define it."""
        self.statements: dict[Module, set[Statement]] = {}
        self._root, self._name = project.root, name
        self._modules = modules = Modules(project)
        self._own = modules.by_file[own]
        self._mutations = Mutations(modules)
        self._symbols: set[Symbol] = set()
        self._waiting: list[tuple[Module, Statement]] = []
        self._passed: set[Symbol] = set()
        """The global names whose values the analysed code hands to other code, for example as arguments."""
        self._reads_docstrings = False
        self._uses_packages = False

        call = Reference(tuple(name.split(".")), "call", on_import=False)
        start = [found.symbol for found in modules.resolve(self._own, call)]
        if not any(_is_defined(symbol) for symbol in start):
            raise LookupError(name)
        for symbol in start:
            self._need(symbol)
        for file in project.loaded:
            self._mutations.add(modules.by_file[file])
            # No import names it, so a library or `importlib` loaded it, and there is no telling who uses it.
            is_own = file == own or (file.name == "__init__.py" and file.parent in own.parents)
            if file not in project.imported and not is_own:
                self._need(Symbol(modules.by_file[file], ANY))
        while self._waiting:
            while self._waiting:
                self._read(*self._waiting.pop())
            for module, statement in self._mutations.affecting(self._symbols):
                self._include(module, statement)
        patching = self._mutations.foreign_writers(self._symbols)
        self._imports_are_ordered = bool(patching)
        self._patching_imports = self._include_imports_of(patching - {self._own})

    def _need(self, symbol: Symbol) -> None:
        if symbol in self._symbols:
            return
        self._symbols.add(symbol)
        module, name = symbol
        if module is None:
            if symbol in _ENVIRONMENT:
                for each in _ENVIRONMENT:
                    self._need(each)
            elif symbol == EVERYTHING:
                for project_module in self._modules.by_file.values():
                    self._need(Symbol(project_module, ANY))
        elif name == ANY:
            self._need_whole(module)
        else:
            for statement in module.binders.get(name, ()):
                self._include(module, statement)
            for statement, imported in self._modules.star_imports(module, name):
                self._include(module, statement)
                for source in list(self._modules.loaded_by(module, imported))[-1:]:
                    # With two bindings of the name, `__all__` decides which of them holds.
                    if name in module.binders or len(list(self._modules.star_imports(module, name))) > 1:
                        self._need(Symbol(source, "__all__"))

    def _need_whole(self, module: Module) -> None:
        for inner in self._modules.inside(module):
            self._symbols.add(Symbol(inner, ANY))
            self._mutations.add(inner)
            for statement in inner.statements:
                self._include(inner, statement)
                for imported in [each for bindings in statement.binds.values() for each in bindings if each]:
                    for found in self._modules.resolve(
                        inner, Reference((), "pass", on_import=False, imported=imported)
                    ):
                        self._need(found.symbol)

    def _include(self, module: Module, statement: Statement) -> None:
        if statement not in self.statements.setdefault(module, set()):
            self.statements[module].add(statement)
            self._waiting.append((module, statement))

    def _read(self, module: Module, statement: Statement) -> None:
        names = statement.names
        for imported, _ in names.imports:
            for loaded in self._modules.loaded_by(module, imported):
                self._mutations.add(loaded)
        # Names that are bound together, as in `a = b = []`, may share an object.
        for name in names.binds.keys() - names.loop_variables - {ANY}:
            self._need(Symbol(module, name))
        for reference, found in self._modules.references(module, statement):
            self._need(found.symbol)
            self._uses_packages |= found.symbol == Symbol(None, INSTALLED)
            if reference.use == "pass":
                self._passed.add(found.symbol)
            self._reads_docstrings |= not _READS_DOCSTRINGS.isdisjoint([found.symbol.name, *found.attributes])
        self._reads_docstrings |= not _READS_DOCSTRINGS.isdisjoint(names.attributes)

    def _include_imports_of(self, patching: set[Module]) -> set[Statement]:
        """Include and return the imports that load a `patching` module, which changes other modules on import."""
        imports = [
            (module, statement, set(self._modules.loaded_by(module, imported)))
            for module in (self._mutations.imported if patching else ())
            for statement in module.statements
            if not statement.is_plain_function
            for imported, on_import in statement.names.imports
            if on_import
        ]
        included: set[Statement] = set()
        while found := [each for each in imports if each[1] not in included and not patching.isdisjoint(each[2])]:
            for module, statement, _ in found:
                patching.add(module)
                included.add(statement)
                self.statements.setdefault(module, set()).add(statement)
        return included

    def digest(self) -> str:
        texts = {
            os.path.relpath(module.file, self._root): lines
            for module in self.statements
            if (lines := list(self._lines(module)))
        }
        return hashlib.sha256(ascii([self._name, sorted(texts.items())]).encode()).hexdigest()[:16]

    def _lines(self, module: Module) -> Iterator[str]:
        """Yield a module's needed statements as text to hash. Those whose order can't matter are sorted."""
        movable: set[str] = set()
        imports = set() if self._imports_are_ordered else movable
        for statement in module.statements:
            if is_docstring(statement.node):
                if self._reads_docstrings:
                    yield canonical(statement.node, docstrings=True)
            elif statement in self.statements[module]:
                text = self._text(module, statement)
                if self._is_movable(module, statement):
                    (imports if statement.is_import else movable).add(text)
                    continue
                if self._imports_are_ordered:
                    # They may change places with each other, but not with a statement that changes what they see.
                    yield from sorted(imports)
                    imports.clear()
                yield text
        yield from sorted(movable | imports)

    def _text(self, module: Module, statement: Statement) -> str:
        node = statement.node
        if isinstance(node, ast.Import) and not node.names[0].asname and statement not in self._patching_imports:
            # `import package.a` and `import package.b` bind the same name to the same object.
            return f"import {node.names[0].name.partition('.')[0]}"
        # Packages turn the docstrings of tools and schemas into prompts.
        handed_over = not statement.is_plain_function or any(
            Symbol(module, name) in self._passed for name in statement.binds
        )
        return canonical(node, docstrings=self._reads_docstrings or (handed_over and self._uses_packages))

    def _is_movable(self, module: Module, statement: Statement) -> bool:
        for name, bindings in statement.binds.items():
            others = [each for each in module.binders[name] if each is not statement]
            if name == ANY or any(self._modules.star_imports(module, name)):
                return False
            if others and not (statement.is_import and all(each.binds[name] == bindings for each in others)):
                return False
        if statement in self._patching_imports:
            return False
        return not any(each.on_import and each.use != "annotation" for each in statement.names.references)


def _is_defined(symbol: Symbol) -> bool:
    module, name = symbol
    return module is not None and any(None in each.binds[name] for each in module.binders.get(name, ()))
