"""Reads a field of a row, or a path into it such as `inputs.messages.0.content`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.suite.missing import Missing, NotUnderstood
from evaltrail.domain.suite.paths import split, walk
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import encode, quoted
from evaltrail.engine.sources.formats.reading import match_field

Fields = Mapping[str, Json]
_NAMES_LISTED = 50


@lru_cache(maxsize=1024)
def steps_of(name: str) -> tuple[str, ...]:
    """Split a path into its steps. A name that is not a valid path, such as `Price [USD]`, is a single step."""
    try:
        steps = split(name)
    except Refused:
        return (name,)
    return steps[1:] if name.startswith("[") else steps


def is_path(name: str) -> bool:
    return steps_of(name) != (name,)


def find(fields: Fields, name: str) -> Json:
    """Return a row's field of this name or, if it has none, the value at this path.

    Raises Missing if there is neither, and NotUnderstood if the path leads through text that is broken JSON.
    """
    if name in fields:
        return fields[name]
    with suppress(Missing):
        return _follow(fields, steps_of(name), ignore_case=False)
    if spelled := match_field(name, fields):
        return fields[spelled]
    return _follow(fields, steps_of(name), ignore_case=True)


def read(fields: Fields, name: str) -> Json:
    """Return what `find` does, or None if the row has nothing there."""
    try:
        return find(fields, name)
    except Missing:
        return None


def has(fields: Fields, name: str) -> bool:
    try:
        find(fields, name)
    except Missing:
        return False
    return True


def _follow(value: Json, steps: Sequence[str], *, ignore_case: bool = False) -> Json:
    """Follow a path. Unlike in `walk`, a key may hold dots, and `*` skips the items that lack the rest of the path."""
    if not steps:
        return value
    value = opened(value)
    if isinstance(value, dict):
        missing = Missing()
        # Logs have keys such as `gen_ai.prompt`, so a key may take several steps.
        for taken in range(1, len(steps) + 1):
            key = ".".join(steps[:taken])
            if (key := match_field(key, value) or key if ignore_case else key) in value:
                try:
                    return _follow(value[key], steps[taken:])
                except NotUnderstood as broken:
                    missing = broken
                except Missing:
                    continue
        raise missing
    if not isinstance(value, list):
        raise Missing
    if steps[0] != "*":
        return _follow(walk(value, steps[:1]), steps[1:])
    found = []
    for item in value:
        with suppress(Missing):
            found.append(_follow(item, steps[1:]))
    if steps[1:] and not found:
        raise Missing
    return [item for inner in found for item in inner] if "*" in steps[1:] and all(map(_is_list, found)) else found


def _is_list(value: Json) -> bool:
    return isinstance(value, list)


def opened(value: Json) -> Json:
    """Parse a text that holds a map or a list, as JSON or as Python prints it. Any other value is unchanged."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return value
    try:
        with suppress(ValueError):
            return encode(loads(value))
        # pandas writes a dict into a CSV cell as Python prints it.
        [parsed] = parse_list(f"[{value.strip()}]") or [value]
        return encode(parsed)
    except (ValueError, Refused):
        raise NotUnderstood from None


def no_such_field(name: str, rows: Iterable[Fields]) -> Refused:
    """Return the error for a field or path that none of the rows has. Its hint says what they have instead."""
    steps = steps_of(name)
    depth, names, longest, example = 0, dict[str, None](), -1, None
    for fields in rows:
        reached, value = _deepest(fields, steps, depth)
        if reached > depth:
            depth, names, longest, example = reached, {}, -1, None
        if reached < depth:
            continue
        if isinstance(value, dict):
            names |= dict.fromkeys(islice((key for key in value if key not in names), _NAMES_LISTED - len(names)))
        elif isinstance(value, list):
            longest = max(longest, len(value))
        elif example is None:
            example = value
    if not depth and len(steps) == 1:
        return unknown("field", name, names)
    place = repr(".".join(steps[:depth]))
    if names:
        hint = f"{place} has the keys" if depth else "The rows have the fields"
        hint += f" {listed([*map(repr, names)], _NAMES_LISTED)}."
    elif longest >= 0:
        hint = f"{place} is a list of at most {counted(longest, 'item')}. Choose from it with 0, 1, -1 or *."
    else:
        hint = f"{place} has nothing inside it: it holds values such as {quoted(example)}."
    return Refused(f"No row has a field or a path named {name!r}.", hint)


def _deepest(fields: Fields, steps: Sequence[str], least: int) -> tuple[int, Json]:
    """Return how many of a path's steps a row can follow, and the value there. Below `least`, the count is 0."""
    for depth in range(len(steps) - 1, max(least - 1, 0), -1):
        with suppress(Missing):
            value = _follow(fields, steps[:depth], ignore_case=True)
            if "*" in steps[:depth] and isinstance(value, list):
                value = next(iter(value), None)
            with suppress(NotUnderstood):
                value = opened(value)
            return depth, value
    return 0, fields


def paths_in(value: Json, depth: int = 5) -> Iterable[tuple[str, ...]]:
    """Yield the steps of the paths into a value, for a picker. Of a list, only the first and last items are entered."""
    try:
        value = opened(value)
    except NotUnderstood:
        return
    inner = value if isinstance(value, dict) and not any(key.startswith("$") for key in value) else {}
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        inner = {"0": value[0], "-1": value[-1]}
    for step, item in inner.items() if depth else ():
        if steps_of(f"row.{step}") == ("row", *step.split(".")):
            yield (step,)
            yield from ((step, *rest) for rest in paths_in(item, depth - 1))
