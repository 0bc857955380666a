"""Presents the functions of a file as one function, so that a model's tools share a process and its variables."""

from __future__ import annotations

import inspect
import json
import typing
from collections.abc import Callable
from enum import Enum
from types import ModuleType
from typing import Any, Literal

from .arguments import UNIONS, resolve_hints
from .function import Function
from .project import Project

TOOLBOX = "__tools__"
"""Stands in `file.py:name` for all the functions of the file."""
_SESSION = "session"
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", type(None): "null"}


class _NoSchema(Exception):
    pass


class Toolbox:
    def __init__(self, module: ModuleType, project: Project) -> None:
        self._module, self._project = module, project

    def __call__(self, name: str = "", arguments: str = "", session: str | None = None, derive: bool = False) -> Any:
        """Call the tool `name` with arguments in JSON, or else list the tools, with their definitions if `derive`."""
        if not name:
            return self._describe(derive=derive)
        function, values = Function(getattr(self._module, name), self._project), json.loads(arguments)
        if session and _SESSION in function.required:
            values[_SESSION] = session
        return function.invoke(values)

    def _describe(self, *, derive: bool) -> dict[str, Any]:
        module = self._module
        found = {name: item for name, item in vars(module).items() if callable(item) and not inspect.isclass(item)}
        if not derive:
            return {"names": list(found), "tools": []}
        # What the file merely imports, such as `os.system`, must not be offered to a model.
        own = [name for name, item in found.items() if getattr(item, "__module__", None) == module.__name__]
        names = [name for name in getattr(module, "__all__", own) if name in found and not name.startswith("_")]
        try:
            return {"names": names, "tools": [_definition(name, found[name]) for name in names]}
        except _NoSchema as problem:
            return {"problem": str(problem)}


def _definition(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    hints = resolve_hints(inspect.unwrap(function))
    properties, required = {}, []
    for each in inspect.signature(function).parameters.values():
        if each.name == _SESSION or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        try:
            properties[each.name] = _schema(hints.get(each.name, Any))
        except _NoSchema:
            raise _NoSchema(f"no JSON Schema is known for the type of the parameter {each.name!r} of {name}") from None
        if each.default is each.empty:
            required.append(each.name)
    described = {"description": about} if (about := inspect.getdoc(function)) else {}
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, **described, "parameters": parameters}}


def _schema(hint: Any) -> dict[str, Any]:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return {}
    if kind in UNIONS:
        choices = [_schema(choice) for choice in inner if choice is not type(None)]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    if kind is Literal:
        return _one_of(list(inner))
    if inspect.isclass(kind) and issubclass(kind, Enum):
        return _one_of([member.value for member in kind])
    if kind is list:
        return {"type": "array", "items": _schema(inner[0]) if inner else {}}
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    raise _NoSchema


def _one_of(values: list[Any]) -> dict[str, Any]:
    types = {type(value) for value in values}
    return {**(_schema(types.pop()) if len(types) == 1 else {}), "enum": values}
