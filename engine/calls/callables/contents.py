"""Lists what an object or a class holds, and says whether that is all of its state."""

import dataclasses
import inspect
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from pydantic import BaseModel

from evaltrail.engine.calls.callables.libraries import is_own_class
from evaltrail.engine.calls.workers.runtime.arguments import field_hints

_TRANSPARENT = {
    *(f"builtins.{name}" for name in ("object", "dict", "list", "tuple", "set", "frozenset", "str", "int", "float")),
    *(f"collections.{name}" for name in ("Counter", "OrderedDict", "defaultdict", "deque")),
    *("abc.ABC", "typing.Generic", "typing.Protocol", "types.SimpleNamespace", "string.Template"),
    "pydantic.main.BaseModel",
}
"""The installed classes whose instances keep all their state in items and attributes."""
_BOOKKEEPING = {"_abc_impl", "__annotate__", "__annotate_func__", "__replace__"}


def is_transparent(kind: type) -> bool:
    """True if `instance_contents` gives the whole state of this class's instances."""
    return all(f"{base.__module__}.{base.__name__}" in _TRANSPARENT or is_own_class(base) for base in kind.__mro__)


def instance_contents(value: Any) -> Iterator[tuple[str, object]]:
    """Yield an object's items, which have no name, and then its attributes. No method of the user's is relied on."""
    kind = type(value)
    if issubclass(kind, dict):
        yield from (("", each) for pair in dict.items(value) for each in pair)
        yield from [("", list(value))] if kind is not dict else ()  # An OrderedDict has an order of its own.
    elif issubclass(kind, set | frozenset):
        yield from (("", each) for each in sorted(value, key=repr))
    for base in (list, tuple, deque):
        if issubclass(kind, base):
            yield from (("", each) for each in base.__iter__(value))
    for scalar in (str, int, float):
        if issubclass(kind, scalar):
            yield "", scalar.__repr__(value)
    if kind in (dict, list, tuple, set, frozenset):
        return
    for owner in kind.__mro__:
        for name, slot in vars(owner).items():
            if (
                isinstance(slot, MemberDescriptorType)
                and name != "__dict__"
                and (owner is defaultdict or _has_slots(owner))
            ):
                with suppress(AttributeError):
                    yield name, slot.__get__(value)
    with suppress(AttributeError):
        yield from object.__getattribute__(value, "__dict__").items()


def _has_slots(kind: type) -> bool:
    return "__slots__" in vars(kind)


def class_contents(kind: type) -> Iterator[tuple[str, object]]:
    """Yield a class's bases, methods, constants and fields, without the bookkeeping that Python and pydantic add."""
    yield from (("", base) for base in (type(kind), *kind.__bases__))
    yield "", annotations_of(kind)
    for name, value in vars(kind).items():
        if not _is_bookkeeping(kind, name, value):
            yield name, value
    if dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            defaults = [each for each in (field.default, field.default_factory) if each is not dataclasses.MISSING]
            yield field.name, (field_hints(kind).get(field.name), field.init, field.compare, *defaults)
    elif hasattr(kind, "__required_keys__"):  # It is a TypedDict.
        yield from field_hints(kind).items()
    elif issubclass(kind, BaseModel):
        yield "", (kind.__doc__, repr(kind.__private_attributes__))
        for name, info in kind.model_fields.items():
            yield name, (info.annotation, info.default_factory, repr(info))


def annotations_of(annotated: Any) -> str:
    """Describe a function's or a class's annotations, of which a library such as pydantic may make a schema."""
    try:
        return re.sub(r" at 0x[0-9a-f]+", "", repr(inspect.get_annotations(annotated)))
    except NameError:  # Python 3.14 evaluates them only now, and a name may be imported just for type checkers.
        return ""


def _is_bookkeeping(kind: type, name: str, value: Any) -> bool:
    if isinstance(value, MemberDescriptorType | GetSetDescriptorType) or type(value).__name__ == "_tuplegetter":
        return True
    if name in _BOOKKEEPING or (issubclass(kind, BaseModel) and name in ("model_fields", "model_computed_fields")):
        return True
    if inspect.isfunction(value):
        written = getattr(inspect.unwrap(value), "__code__", value.__code__)
        return written.co_qualname.startswith("__create_fn__") or written.co_filename == sys.modules["enum"].__file__
    ends = "_" if issubclass(kind, Enum) else "__"
    is_method = callable(value) or isinstance(value, classmethod | property)
    return name.startswith(ends) and name.endswith(ends) and not is_method
