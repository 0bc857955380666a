"""Converts a test's parameters to its case's values, which change if a row is edited, and are otherwise the same."""

import dataclasses
import inspect
import os
import re
import sys
from collections import deque
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

from evaltrail.domain.text.jsontext import Json, canonical, digest, valid_text
from evaltrail.domain.text.secrets import Secrets, may_be_masked
from evaltrail.engine.calls.workers.runtime.project import Project
from evaltrail.engine.project.variables import secret_values
from evaltrail.engine.suitefile.python_data import stored_value

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")
_MOCK = re.compile(r"Mock [^>]*id='\d+'>")
_MOST_PARTS = 200
_DEEPEST = 20
_LONGEST_ATTRIBUTE = 10_000
"""A longer attribute is stored as its hash, since all rows may share one, such as a corpus."""


class StoredParameter(NamedTuple):
    value: Json
    opaque: dict[int, str]
    """The texts that stand for objects without showing all that they hold, by the objects' `id`."""
    truncated: bool = False
    """True if the parameter has too many parts, or is nested too deeply, to be stored whole."""


def stored_parameter(value: Any, root: Path, secrets: Secrets) -> StoredParameter:
    if isinstance(value, Path) and value.is_relative_to(root):
        value = value.relative_to(root)
    with suppress(Exception):  # Converting may run the object's own code, such as `model_dump`.
        return StoredParameter(secrets.mask(_as_data(value)), {})
    describer = _Describer(root, secrets)
    return StoredParameter(describer.describe(value, "", ()), describer.opaque, describer.truncated)


def _as_data(value: Any) -> Json:
    """Convert a value that is all data, and raise for any other."""
    stored = stored_value(value)
    if _MOCK.search(canonical(stored)):  # A MagicMock passes for a path, whose text has the mock's address.
        raise TypeError("A mock is not data.")
    return stored


class _Describer:
    """Describes one parameter that is, or holds, something other than data."""

    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root, self._secrets = root, secrets
        self._parts_left = _MOST_PARTS
        self.opaque: dict[int, str] = {}
        self.truncated = False

    def describe(self, value: Any, name: str, holders: tuple[int, ...]) -> Json:
        """`name` is the attribute or key that has the value, and `holders` are the ids of the values around it."""
        if id(value) in holders:
            return f"<the enclosing {type(value).__name__}>"
        with suppress(Exception):
            return self._cleaned(self._secrets.mask(_as_data(value)), name)
        self._parts_left -= 1
        if self._parts_left < 0 or len(holders) > _DEEPEST:
            self.truncated = True
            return f"<{type(value).__name__}>"
        with suppress(Exception):  # pytest would run the test all the same.
            if parts := self._parts(value, name, (*holders, id(value))):
                return parts
        return self._cleaned(self._secrets.mask(self._text(value)), name)

    def _parts(self, value: Any, name: str, holders: tuple[int, ...]) -> Json:
        """Describe a collection's items or an object's attributes, or return None if they are not to be stored."""
        kind = type(value)  # `isinstance` would believe a mock that has a `spec`.
        if issubclass(kind, list | tuple | deque | Set):
            items = [self.describe(item, name, holders) for item in value]
            return sorted(items, key=canonical) if issubclass(kind, Set) else items
        if issubclass(kind, Mapping):
            keys = (key if isinstance(key, str) else canonical(self.describe(key, "", holders)) for key in value)
            entries = zip(keys, value.values(), strict=True)
            return {self._secrets.mask(valid_text(key)): self.describe(item, key, holders) for key, item in entries}
        attributes = _attributes(value) if _is_record(kind) else {}
        if not (public := [key for key in sorted(attributes) if _is_public(kind, key)]):
            return None
        described: dict[str, Json] = {"class": kind.__qualname__}
        described |= {key: _shortened(self.describe(attributes[key], key, holders)) for key in public}
        if len(public) < len(attributes):
            self.opaque[id(value)] = canonical(described)
        return described

    def _text(self, value: Any) -> str:
        if inspect.isroutine(value) or inspect.isclass(value):
            text = str(getattr(value, "__qualname__", "a function"))
            is_opaque = "<" in text  # Lambdas and closures share their names.
        else:
            try:
                text, addresses = _ADDRESS.subn("", repr(value))
                is_opaque = addresses > 0 or not any("__eq__" in vars(base) for base in type(value).__mro__[:-1])
            except Exception:
                text, is_opaque = type(value).__qualname__, True
        self.opaque |= {id(value): self._secrets.mask(valid_text(text))} if is_opaque else {}
        return valid_text(text)

    def _cleaned(self, value: Json, name: str) -> Json:
        """Make paths relative to the project, and hide what would be a secret in a variable of that name."""
        if isinstance(value, dict):
            return {key: self._cleaned(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._cleaned(item, name) for item in value]
        if not isinstance(value, str):
            return value
        if not may_be_masked(value) and Secrets(secret_values({name: value}, ())).values:
            # `answer_key` may be an expectation, so an edit must show. So short a hash can't give a secret away.
            return f"<hidden #{digest(value)[:4]}>"
        return "." if value == str(self._root) else value.removeprefix(f"{self._root}{os.sep}")


def _is_record(kind: type) -> bool:
    """False for a library's class, such as a client or a mock, whose attributes may differ in each session."""
    if kind is SimpleNamespace or dataclasses.is_dataclass(kind) or hasattr(kind, "model_dump"):
        return True
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file is not None and not issubclass(kind, type) and not _is_installed(file)


@cache
def _is_installed(file: str) -> bool:
    return not Project((), Path(os.sep)).owns(file)


def _attributes(value: Any) -> dict[str, Any]:
    members = (member for base in type(value).__mro__ for member in vars(base).items())
    slots = (name for name, each in members if type(each) is MemberDescriptorType and not name.startswith("__"))
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(value, "__dict__", {})


def _is_public(kind: type, attribute: str) -> bool:
    """False for a private attribute, which may be a cache or a connection, unless a property shows it."""
    return not attribute.startswith("_") or isinstance(getattr(kind, attribute[1:], None), property)


def _shortened(value: Json) -> Json:
    return value if len(canonical(value)) <= _LONGEST_ATTRIBUTE else f"<long value #{digest(value)[:16]}>"
