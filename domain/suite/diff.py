"""Finds the differences between two states of a suite or a case. It compares by id, and describes by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.suite.checks import check_name
from evaltrail.domain.suite.model import SECTIONS, Case, Suite
from evaltrail.domain.suite.paths import unbind
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json, dumps, same, same_in_order
from evaltrail.domain.values.typed import decode, plain, split_convention

Verb: TypeAlias = Literal["added", "edited", "removed"]
Place: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """A change to one setting or case value. `old` is None if it was added, and `new` is None if it was removed."""

    place: Place
    """The path of the changed setting, such as `("options", "prompt")` or `("values", "question")`."""
    old: Json
    new: Json


@dataclass(frozen=True)
class Difference:
    verb: Verb
    noun: str
    """What changed: suite, column, source, connection, target, evaluator, gate, output, judge or case."""
    name: str | None
    """The name of what was added, edited or removed. After a rename it is the new name, and `changes` has both."""
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Diff:
    settings: tuple[Difference, ...] = ()
    cases: tuple[Difference, ...] = ()
    unlisted: dict[Verb, int] = field(default_factory=dict)
    """How many more cases were added, edited or removed, beyond those listed in `cases`."""


def settings_differences(before: Suite | None, after: Suite | None) -> tuple[Difference, ...]:
    """Diff two states of a suite's settings. A rename counts once, and not again in each setting that refers to it."""
    old, new = (suite.settings() if suite else {} for suite in (before, after))
    names = (before.names() if before else {}) | (after.names() if after else {})
    pairs: list[tuple[str, Json, Json]] = [("suite", _top_level_settings(old, new), _top_level_settings(new, old))]
    for section in SECTIONS:
        were, are = (
            {id: flatten_source_options(section, part) for id, part in side.get(section, {}).items()}
            for side in (old, new)
        )
        pairs += [(section[:-1], were.get(id), are.get(id)) for id in are | were]
    pairs += [(noun, old.get(noun) or {}, new.get(noun) or {}) for noun in ("gate", "output", "judge")]
    found = (_difference(noun, _with_names(was, names), _with_names(now, names)) for noun, was, now in pairs)
    return tuple(filter(None, found))


def case_difference(before: Case | None, after: Case | None, suite: Suite) -> Difference | None:
    """Diff two states of a case. Values of columns that `suite` lacks are left out."""
    names = suite.names()

    def side(case: Case | None, other: Case | None) -> Json:
        if case is None:
            return None
        theirs = other.values if other else {}
        values = {
            ("values", each.name): plain(decode(as_compared(case.values.get(each.id), theirs.get(each.id))))
            for each in suite.columns
        }
        checks = {named_place(at, names): named_value(value, names) for at, value in check_settings(case).items()}
        return {("name",): case.name, **values, ("must_pass",): case.must_pass or None, **checks}

    return _difference("case", side(before, after), side(after, before))


def check_settings(case: Case) -> dict[Place, Json]:
    """Return each setting of a case's checks, by a path such as `("checks", "judge#2", "options", "condition")`."""
    found: dict[Place, Json] = {}
    for check in case.checks:
        name = check_name(check)
        # The path already says the kind of a check that has no name, unless it has no other setting to show.
        implied = ("id", "name") if "name" in check or len(check) == 2 else ("id", "kind")
        own = {key: value for key, value in check.items() if key not in implied}
        found |= dict(leaves(plain(decode(own)), ("checks", name)))
    return found


def as_compared(stored: Json, other: Json) -> Json:
    """Return a value as the user entered it. Appends its date order or decimal mark if only that differs in `other`.

    If only the order of its keys differs, it is returned as text, which shows that.
    """
    if same(stored, other) and not same_in_order(stored, other):
        return dumps(plain(decode(stored)))
    written, convention = split_convention(stored)
    if convention and stored != other and written == split_convention(other)[0]:
        return f"{written} ({convention})"
    return written


def _top_level_settings(settings: dict[str, Json], other: dict[str, Json]) -> Json:
    """Return a suite's name, its archived flag and the order of its columns, targets, etc. that `other` also has."""
    if not settings:
        return None
    order = {section: [id for id in settings[section] if id in other.get(section, ())] for section in SECTIONS}
    return {"name": settings["name"], "archived": settings["archived"] or None, "order": order}


def leaves(value: Json, place: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Yield every value in nested dicts that is not itself a dict, with its path of keys."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def named_place(place: Place, names: Mapping[str, str]) -> Place:
    keys = (key.partition(".") for key in place)
    return tuple(names.get(head, head) + dot + rest for head, dot, rest in keys)


def named_value(value: Json, names: Mapping[str, str]) -> Json:
    return map_texts(value, lambda text: names.get(text) or unbind(text, names))


def flatten_source_options(section: str, part: dict[str, Json]) -> dict[str, Json]:
    """Return a source's settings with its options moved to the top level. Other sections' settings are unchanged."""
    return part | {"options": None} | part["options"] if section == "sources" else part


def _with_names(settings: Json, names: Mapping[str, str]) -> dict[Place, Json] | None:
    if settings is None:
        return None
    return {
        named_place(place, names): named_value(value, names)
        for place, value in leaves(plain(decode(settings)))
        if value != [] or place[0] != "order"
    }


def _difference(noun: str, old: dict[Place, Json] | None, new: dict[Place, Json] | None) -> Difference | None:
    were, are = old or {}, new or {}
    verb: Verb = "added" if old is None else "removed" if new is None else "edited"
    changes = tuple(
        Change(place, were.get(place), are.get(place))
        for place in are | were
        if not same(were.get(place), are.get(place)) and (verb == "edited" or place != ("name",))
    )
    if (old is None) == (new is None) and not changes:
        return None
    return Difference(verb, noun, (were | are).get(("name",)), changes)
