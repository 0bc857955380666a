"""Finds the statements that may change an object, or rebind a name, while the project is being imported.

Changes after the import need no search: a worker hosts one function, so only code that it uses can make them.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from .modules import ANY, EVERYTHING, Module, Modules, Resolved, Symbol
from .statements import FUNCTIONS, Reference, Statement, Use

_IMMUTABLE = {
    *("builtins." + name for name in ("NoneType", "bool", "bytes", "complex", "float", "int", "range", "str")),
    *("datetime.date", "datetime.datetime", "datetime.timedelta", "decimal.Decimal", "re.Pattern"),
    # A logger does change, but not in a way that changes a result.
    *("logging.Logger", "logging.RootLogger"),
}
_MOST_ITEMS = 100_000
"""A structure with more items than this is assumed to be mutable, without inspecting the rest."""
_ANY_DEPTH = 50
_UNKNOWN = object()


class _Code(NamedTuple):
    module: Module
    statement: Statement
    on_import: bool
    """True to analyse only what the statement runs on import. False to analyse its function bodies too."""


class Mutations:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        namespaces = [getattr(each, "__dict__", {}) for each in list(sys.modules.values())]
        self._namespaces = {Path(each["__file__"]): each for each in namespaces if type(each.get("__file__")) is str}
        self.imported: set[Module] = set()
        self._writers: dict[Symbol, set[_Code]] = {}
        self._callers: dict[_Code, set[_Code]] = {}
        self._seen: set[_Code] = set()
        self._depths: dict[int, int] = {}

    def add(self, module: Module) -> None:
        """Record what may be changed by importing a module, and the modules that it imports."""
        waiting = [module]
        while waiting:
            if (module := waiting.pop()) in self.imported:
                continue
            self.imported.add(module)
            for statement in module.statements:
                if statement.is_plain_function:
                    continue
                for imported, on_import in statement.names.imports:
                    if on_import:
                        waiting += self._modules.loaded_by(module, imported)
                if statement.names.runs_code:
                    self._follow(_Code(module, statement, on_import=True))

    def affecting(self, symbols: set[Symbol]) -> Iterator[tuple[Module, Statement]]:
        """Yield the statements that may change any of the symbols, directly or through the functions that they call."""
        whole = {symbol.module for symbol in symbols if symbol.name == ANY}
        used = {symbol.module for symbol in symbols}
        waiting = [
            code
            for symbol, writers in self._writers.items()
            if symbol in symbols
            or symbol == EVERYTHING
            or (symbol.module and (symbol.module in whole or (symbol.name == ANY and symbol.module in used)))
            for code in writers
        ]
        seen = set(waiting)
        while waiting:
            code = waiting.pop()
            if code.on_import:
                yield code.module, code.statement
            callers = self._callers.get(code, set()) - seen
            waiting += callers
            seen |= callers

    def foreign_writers(self, symbols: set[Symbol]) -> set[Module]:
        """Return the modules whose import may change one of the symbols in another module or in a library."""
        owners = {symbol.module for symbol in self._writers} & {symbol.module for symbol in symbols}
        return {
            module
            for owner in owners
            for module, _ in self.affecting({symbol for symbol in symbols if symbol.module is owner})
            if module is not owner
        }

    def _follow(self, start: _Code) -> None:
        waiting = [start]
        while waiting:
            code = waiting.pop()
            for reference, found in self._modules.references(code.module, code.statement):
                if reference.use == "annotation" or (code.on_import and not reference.on_import):
                    continue
                for callee in self._use(code, reference, found):
                    self._callers.setdefault(callee, set()).add(code)
                    if callee not in self._seen:
                        self._seen.add(callee)
                        waiting.append(callee)

    def _use(self, code: _Code, reference: Reference, found: Resolved) -> Iterator[_Code]:
        """Record the global that a reference may modify, and yield the statements that the reference may run."""
        (module, name), use = found.symbol, reference.use
        if module is None:
            # A bot's calculator tool evaluates what a model wrote, and handing the tool to an agent changes nothing.
            calculates = reference.path == ("eval",) and use == "call" and not reference.on_import
            if _changes_outside(found, use) and not calculates:
                self._write(found.symbol, code)
            return
        if name == ANY:
            for inner in self._modules.inside(module):
                self._write(Symbol(inner, ANY), code)
                yield from (_Code(inner, each, on_import=False) for each in inner.statements)
            return
        binders = [each for each in module.binders.get(name, ()) if None in each.binds[name]]
        if not binders:
            # An imported name leads on to another symbol, unless this rebinds it or a function has bound it.
            if (use == "store" and not found.attributes) or name in module.declared_global:
                self._write(found.symbol, code)
            return
        only_reads = code.on_import and code.statement.names.only_reads
        if use != "store" and self._cannot_change(module, found, use, only_reads=only_reads):
            return
        if use in ("pass", "store") or not all(_keeps_no_state(each, found, use) for each in binders):
            self._write(found.symbol, code)
        if found.attributes == ("register",) and all(isinstance(each.node, FUNCTIONS) for each in binders):
            return  # With `singledispatch`, neither function is called.
        yield from (_Code(module, each, on_import=False) for each in binders)
        defines = any(isinstance(each.node, (*FUNCTIONS, ast.ClassDef)) for each in binders)
        if defines and code.on_import and getattr(code.statement.node, "decorator_list", None):
            # One of the project's decorators may call the function that it is given.
            yield code._replace(on_import=False)

    def _write(self, symbol: Symbol, code: _Code) -> None:
        self._writers.setdefault(symbol, set()).add(code)

    def _cannot_change(self, module: Module, found: Resolved, use: Use, *, only_reads: bool) -> bool:
        """True if this use of a global can't mutate it, as shown by inspecting its value. No user code is run."""
        name = found.symbol.name
        if len(module.binders[name]) > 1 or len(module.binders[name][0].binds[name]) > 1:
            return False  # It may have held another value before.
        if name in module.declared_global:
            return False
        value = self._namespaces.get(module.file, {}).get(name, _UNKNOWN)
        for attribute in found.attributes:
            if self._depth(value) <= _ANY_DEPTH and hasattr(type(value), attribute):
                break
            try:
                value = object.__getattribute__(value, "__dict__")[attribute]
            except (AttributeError, KeyError):
                return False
        # An item of a nested structure may be changed by whatever gets hold of it.
        return self._depth(value) <= (0 if use != "read" else _ANY_DEPTH if only_reads else 1)

    def _depth(self, value: Any) -> int:
        if id(value) not in self._depths:
            self._depths[id(value)] = _mutable_depth(value)
        return self._depths[id(value)]


def _mutable_depth(value: Any) -> int:
    """Return how deeply lists, sets and dicts nest in a value: 0 if immutable, over _ANY_DEPTH if not plain data."""
    waiting, deepest = [(value, 0)], 0
    for _ in range(_MOST_ITEMS):
        if not waiting:
            return deepest
        value, depth = waiting.pop()
        kind = type(value)
        if kind in (dict, list, set, tuple, frozenset) and len(value) < _MOST_ITEMS and depth < _ANY_DEPTH:
            # A tuple's items count as nested, since a read of the tuple hands them out.
            deepest = max(deepest, depth + 1) if kind in (dict, list, set) else deepest
            waiting += ((item, depth + 1) for item in ([*value, *value.values()] if kind is dict else value))
        elif f"{kind.__module__}.{kind.__name__}" not in _IMMUTABLE and not issubclass(kind, (Enum, PurePath)):
            break
    return _ANY_DEPTH + 1


def _changes_outside(found: Resolved, use: Use) -> bool:
    """True if using a library's name may change its state, as `random.seed(1)` does and `x = OpenAI()` doesn't."""
    if found.symbol == EVERYTHING or use == "store":
        return True
    if found.symbol.name == "builtins":
        return False
    if any("register" in name for name in found.attributes):
        return True
    return use == "effect" or (use == "pass" and found.attributes in ((), ("environ",)))


def _keeps_no_state(statement: Statement, found: Resolved, use: Use) -> bool:
    """True if the statement defines a function or class whose state can't change through `use`, such as a call."""
    node = statement.node
    if not isinstance(node, ast.ClassDef):
        return statement.is_plain_function and not found.attributes
    if len(found.attributes) > (1 if use in ("call", "effect") else 0) or "__subclasses__" in found.attributes:
        return False
    values = [getattr(each, "value", None) for each in node.body if isinstance(each, (ast.Assign, ast.AnnAssign))]
    if not all(value is None or isinstance(value, ast.Constant) for value in values):
        return False
    named = {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}
    return named.isdisjoint({"__class__", "__init_subclass__", "__new__", "classmethod", "type"})
