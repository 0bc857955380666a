"""Tells which arguments of a `trial.check` call the test states, and which it computes as it runs.

A stated argument, such as `keywords=expected`, is one of the case's rules. A computed one, such as `contexts=found`,
may come from the application, and must not make the case look edited whenever the application changes.
"""

import ast
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.engine.suitefile.python_data import stored_value

MAIN = ""
"""Stands for the argument after the kind, which has no name."""
_PLAIN = (str, int, float, list, tuple, dict, set, frozenset)


class Stated(NamedTuple):
    names: set[str]
    """The arguments that use only literals, constants and the test's parameters."""
    from_sets: set[str]
    """The arguments that may follow a set's order, as `list(WORDS)` does. That order differs between processes."""


def stated_arguments(caller: FrameType, parameters: Mapping[str, Json]) -> Stated:
    """Classify the arguments of the frame's current call."""
    try:
        calls = _calls_by_line(Path(caller.f_code.co_filename).read_bytes()).get(caller.f_lineno, [])
    except (OSError, SyntaxError, ValueError):
        calls = []
    stated: dict[str, bool] = {}
    from_sets = set()
    for call in calls:
        given = [(MAIN, each) for each in call.args[1:]] + [(each.arg, each.value) for each in call.keywords]
        for name, expression in given:
            if name is not None:
                used = (each.id for each in ast.walk(expression) if isinstance(each, ast.Name))
                stated[name] = stated.get(name, True) and all(_is_stated(each, caller, parameters) for each in used)
                # A set that is passed as it is gets stored in sorted order.
                if stated[name] and not isinstance(expression, ast.Name | ast.Set) and _uses_set(expression, caller):
                    from_sets.add(name)
    return Stated({name for name, is_stated in stated.items() if is_stated}, from_sets)


def _uses_set(node: ast.AST, caller: FrameType) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="sorted" | "len"), keywords=[]):
            return False
        case ast.Set() | ast.SetComp() | ast.Name(id="set" | "frozenset"):
            return True
        case ast.Name(id=name):
            return _holds_set(caller.f_locals.get(name, caller.f_globals.get(name)), depth=3)
    return any(_uses_set(child, caller) for child in ast.iter_child_nodes(node))


def _holds_set(value: Any, depth: int) -> bool:
    """Look at the first items only, since this runs for each check, and a constant may be a whole data set."""
    if isinstance(value, set | frozenset):
        return True
    items = value if isinstance(value, list | tuple) else ()
    named = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return depth > 0 and any(_holds_set(each, depth - 1) for each in islice(items or named.values(), 20))


def _is_stated(name: str, caller: FrameType, parameters: Mapping[str, Json]) -> bool:
    if name in (local := caller.f_locals):
        return name in parameters and _still_has(local[name], parameters[name])
    if name in caller.f_globals:
        return isinstance(caller.f_globals[name], _PLAIN)
    return True  # It is a built-in, or a comprehension's variable.


def _still_has(value: Any, stored: Json) -> bool:
    try:
        return same(stored_value(value), stored)
    except Refused:
        return False


@lru_cache(maxsize=32)
def _calls_by_line(source: bytes) -> dict[int, list[ast.Call]]:
    found: dict[int, list[ast.Call]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "check":
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found.setdefault(line, []).append(node)
    return found
