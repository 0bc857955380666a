"""Fingerprints a callable by following everything that it refers to, as those objects are in this process now.

Files on disk can't tell that: a notebook has none, a module may be older than its file, and a test may have patched it.
Whatever this module doesn't know how to read counts as state that can't be seen.
"""

import builtins
import hashlib
import logging
import os
import sys
import typing
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, cached_property, partial
from pathlib import Path
from types import BuiltinFunctionType, CellType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple
from uuid import UUID

from evaltrail.domain.results.fingerprints import callable_fingerprint
from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.calls.callables.contents import annotations_of, class_contents, instance_contents, is_transparent
from evaltrail.engine.calls.callables.function_code import Sources, bytecode_digest, imports_in, lookups_in, names_in
from evaltrail.engine.calls.callables.libraries import (
    CLOCK_METHODS,
    REFLECTION,
    is_own_class,
    is_own_file,
    is_own_module,
    is_stateless,
)
from evaltrail.engine.calls.workers.runtime.project import candidate_files
from evaltrail.engine.project.ids import new_id

_MOST_OBJECTS = 200_000
"""The most lists, dicts and other objects that are read for one callable. Any more count as unseen."""
_CONSTANTS = {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, bytearray, range}
_CONSTANTS |= {date, datetime, time, timedelta, timezone, Decimal, Fraction, UUID}
_COMPILED_FUNCTIONS = {"ufunc", "_ArrayFunctionDispatcher", "cython_function_or_method", "fused_cython_function"}
_METHODS_OF_BUILT_INS = {"method_descriptor", "wrapper_descriptor", "classmethod_descriptor"}
_CACHED_FUNCTION = type(cache(len))
_Parts = Iterable[tuple[str, object]]


class Fingerprint(NamedTuple):
    text: str
    compiled: str
    """A hash like `text`, but of bytecode. It shows that a callable is the same where one run lacks its source."""
    variables: dict[str, int]
    """A hash of the values under each name that the callable reads. It means nothing to another process."""
    files: list[str]
    """The project's files that hold the callable's code, relative to its root. The callable's own comes first."""
    unseen: str | None
    """The name of something that the callable uses and whose state can't be seen, if there is any."""


def fingerprint(roots: Iterable[object], root: Path, sources: Sources) -> Fingerprint:
    """Fingerprint a callable, given with the types to which its arguments are converted."""
    walk = _Walk(sources)
    walk.read(tuple(roots))
    imported, values = sorted(walk.imported), walk.values.hexdigest()
    code = digest([imported, [source for _, source in walk.functions.values()]])
    files = (Path(os.path.abspath(file)) for file in walk.files if os.path.isfile(file))
    inside = [str(file.relative_to(root)) for file in files if file.is_relative_to(root)]
    text = callable_fingerprint(code, values, None if walk.unseen is None else new_id())
    return Fingerprint(text, digest([imported, list(walk.functions), values]), walk.variables, inside, walk.unseen)


class _Walk:
    def __init__(self, sources: Sources) -> None:
        self.functions: dict[str, tuple[int, str]] = {}
        """The number and the source's digest of each of the user's functions, by the digest of its bytecode."""
        self.imported: set[str] = set()
        """The names of the installed code that is used, and the digests of the files that are imported later."""
        self.values = hashlib.sha256()
        self.variables: defaultdict[str, int] = defaultdict(int)
        self._attributes: set[str] = set()
        """Every name that the user's code may look up on an object."""
        self.files: dict[str, None] = {}
        self.unseen: str | None = None
        self._sources = sources
        self._numbers: dict[int, tuple[int, object]] = {}
        """Each object's number by its id. The object is held too, so that no other gets its id."""
        self._name = ""
        """The name by which the object that is being read was reached."""

    def read(self, start: object) -> None:
        waiting = deque([("", start)])
        while waiting and len(self._numbers) <= _MOST_OBJECTS:
            self._name, value = waiting.popleft()
            try:
                for name, part in self._parts(value):
                    full_name = self._name_of(value, name)
                    if type(part) in _CONSTANTS:
                        self.values.update(text := ascii((name, part)).encode())
                        self.variables[full_name] = hash((self.variables[full_name], text))
                        continue
                    if id(part) not in self._numbers:
                        self._numbers[id(part)] = len(self._numbers), part
                        waiting.append((full_name, part))
                    self.values.update(f"{name!a}#{self._numbers[id(part)][0]}".encode())
            except Exception:  # The user's object may raise from anywhere, or change as it is read.
                self._cannot_see()
            self.values.update(b";")
        if waiting:
            self._cannot_see()
        uses_dates = any(name.startswith("datetime.") for name in self.imported)
        hidden = (REFLECTION | CLOCK_METHODS) if uses_dates else REFLECTION
        self.unseen = self.unseen or min(self._attributes & hidden, default=None)

    def _name_of(self, holder: object, name: str) -> str:
        if not (name and self._name) or isinstance(holder, FunctionType):
            return name or self._name
        return f"{self._name[-100:]}.{name}"

    def _cannot_see(self, what: str = "") -> None:
        self.unseen = self.unseen or self._name or what or "itself"

    def _parts(self, value: Any) -> _Parts:
        """Return what an object is made of, as (name, part). A part that has no name of its own has an empty one."""
        kind = type(value)
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            return self._module(value)
        if kind is BuiltinFunctionType and isinstance(value.__self__, ModuleType | None):
            return self._installed(value)
        if kind.__name__ in _COMPILED_FUNCTIONS:
            return self._installed(value)
        if kind is BuiltinFunctionType:
            self._attributes.add(value.__name__)  # It is a bound method, as in `default_factory=datetime.now`.
        if (parts := _standard_parts(value)) is not None:
            return [("", each) for each in (kind.__name__, *parts)]
        if is_transparent(kind):
            return [("", kind), *instance_contents(value)]
        self._cannot_see(kind.__name__)
        # The user's code in it still counts, so that an edit to that can be named.
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        return [("", kind if is_own_module(kind.__module__) else kind.__name__), ("", wrapped)]

    def _class(self, kind: type) -> _Parts:
        return [("", kind.__name__), *class_contents(kind)] if is_own_class(kind) else self._installed(kind)

    def _installed(self, value: Any) -> _Parts:
        module = getattr(value, "__module__", None) or ("numpy" if type(value).__name__ == "ufunc" else "?")
        return self._by_name(f"{module}.{value.__name__}")

    def _by_name(self, name: str) -> _Parts:
        if not is_stateless(name):
            self._cannot_see(name)
        # The modules inside a package, and those that speed it up, differ between its releases.
        self.imported.add(short := f"{name.removeprefix('_').partition('.')[0]}.{name.rpartition('.')[2]}")
        return [("", short)]

    def _module(self, module: ModuleType) -> _Parts:
        if not is_own_module(module.__name__):
            return self._by_name(module.__name__)
        names = vars(module).items()
        return [(name, value) for name, value in names if not name.startswith("__") or name == "__getattr__"]

    def _function(self, function: FunctionType) -> Iterator[tuple[str, object]]:
        code = function.__code__
        enclosed = {
            name: _cell_value(cell) for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        }
        if not is_own_file(code.co_filename):
            # A decorator's wrapper has the name of the function that it wraps, but keeps its own globals.
            yield from self._by_name(f"{function.__globals__.get('__name__')}.{code.co_name}")
            if "<locals>" in code.co_qualname:
                yield from (("", each) for each in (*enclosed.values(), vars(function).get("__wrapped__")))
            return
        number, _ = self.functions.setdefault(bytecode_digest(code), (len(self.functions), self._sources.digest(code)))
        self.files[code.co_filename] = None
        self._attributes |= (named := names_in(code))
        yield from (("", each) for each in (number, function.__defaults__, function.__kwdefaults__))
        yield "", annotations_of(function)
        yield from vars(function).items()
        for path, is_enclosed in lookups_in(code):
            names = enclosed if is_enclosed else function.__globals__
            if path[0] in names or path[0] in vars(builtins):
                yield self._follow(path, names[path[0]] if path[0] in names else vars(builtins)[path[0]])
        if "__class__" in enclosed:  # `super()` reads it without naming it.
            yield "", enclosed["__class__"]
        for name in imports_in(code):
            self._imported_later(name, named, Path(code.co_filename).parent)

    def _follow(self, path: tuple[str, ...], value: object) -> tuple[str, object]:
        """Follow a dotted name through modules, so that only what is read from a module counts."""
        taken = 1
        while taken < len(path) and issubclass(type(value), ModuleType) and path[taken] in (names := vars(value)):
            if isinstance(file := names.get("__file__"), str) and is_own_file(file):
                self.files[file] = None
            value, taken = names[path[taken]], taken + 1
        if (
            taken < len(path)
            and issubclass(type(value), ModuleType)
            and not is_own_module(name := vars(value)["__name__"])
        ):
            self._by_name(".".join([name, *path[taken:]]))  # The package loads this attribute on first use.
        return ".".join(path[:taken]), value

    def _imported_later(self, name: str, attributes: set[str], folder: Path) -> None:
        """Count a module that a function imports when called. It may not be loaded yet, so only its file is read."""
        folders = [folder, *(Path(entry) for entry in sys.path if is_own_file(os.path.abspath(entry)))]
        files = [file for file in candidate_files([(each, name) for each in folders]) if file.is_file()]
        self.imported.add(f"{name}.*")
        if files or not all(is_stateless(f"{name}.{each}") for each in attributes):
            self.unseen = self.unseen or f"import {name}"
        for file in files:
            self.imported.add(hashlib.sha256(file.read_bytes()).hexdigest())
            self.files[str(file)] = None


def _cell_value(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return ...


def _may_be_stale(cached: Any) -> bool:
    """True if an `lru_cache` holds results that may come from other values or code than its function reads now."""
    function = cached.__wrapped__
    if not cached.cache_info().currsize:
        return False
    if type(function) is not FunctionType or function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return True
    used = (function.__globals__.get(path[0], cached) for path, _ in lookups_in(function.__code__))
    return not all(each is cached or (type(each) is ModuleType and not is_own_module(each.__name__)) for each in used)


def _standard_parts(value: Any) -> Iterable[object] | None:
    """Return all that makes up an object of one of Python's own special types, or None for any other object."""
    kind = type(value)
    if kind is MethodType:
        return value.__func__, value.__self__
    if kind is BuiltinFunctionType or kind.__name__ == "method-wrapper":
        return value.__name__, value.__self__
    if kind.__name__ in _METHODS_OF_BUILT_INS:
        return value.__name__, value.__objclass__
    if kind is partial:
        return value.func, value.args, value.keywords
    if kind is _CACHED_FUNCTION and not _may_be_stale(value):
        return (value.__wrapped__,)
    if (numpy := sys.modules.get("numpy")) and (kind is numpy.ndarray or issubclass(kind, numpy.generic)):
        # The bytes of other types are addresses.
        items = hashlib.sha256(value.tobytes()).digest() if value.dtype.kind in "biufcmMSU" else value.tolist()
        return str(value.dtype), value.shape, items
    if kind in (staticmethod, classmethod):
        return (value.__func__,)
    if kind is property:
        return value.fget, value.fset
    if kind is cached_property:
        return (value.func,)
    if issubclass(kind, Enum):
        return kind, value.name, value.value
    if kind.__name__ == "Pattern" and kind.__module__ in ("re", "_regex", "regex._regex"):
        return value.pattern, value.flags
    if kind is ContextVar:
        return (value.get(...),)
    if kind is MappingProxyType:
        return (dict(value),)
    if issubclass(kind, logging.Logger):
        return ()
    if origin := typing.get_origin(value):
        return origin, typing.get_args(value)
    return (repr(value),) if kind.__module__ == "typing" else None
