"""Splits suites and cases into the single values that blame tracks. Paths use ids, so they survive a rename."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from evaltrail.domain.suite.diff import Place, check_settings, flatten_source_options, leaves
from evaltrail.domain.suite.model import SECTIONS, Case
from evaltrail.domain.text.jsontext import Json, same, same_in_order
from evaltrail.domain.values.typed import decode, plain

T = TypeVar("T")


def settings_by_owner(settings: dict[str, Json]) -> dict[Place, Json]:
    """Group a suite's settings by what they configure, under keys such as `("targets", ID)` or `("gate", "")`."""
    parts: dict[Place, Json] = {
        (section, id): flatten_source_options(section, settings[section][id])
        for section in SECTIONS
        for id in dict.fromkeys([*settings["order"][section], *settings[section]])
        if id in settings[section]
    }
    own = {"name": settings["name"], "archived": settings["archived"] or None}
    return {("suite", ""): own, **parts, **{(key, ""): settings[key] for key in ("gate", "output", "judge")}}


def settings_in(owner: Json) -> dict[Place, Json]:
    return {place: value for place, value in leaves(plain(decode(owner))) if value is not None}


def changed_places(before: dict[str, Json] | None, after: dict[str, Json]) -> Iterator[Place]:
    old, new = settings_by_owner(before) if before else {}, settings_by_owner(after)
    for owner in new | old:
        if not same(old.get(owner), new.get(owner)):
            were, are = settings_in(old.get(owner)), settings_in(new.get(owner))
            yield from ((*owner, *place) for place in are | were if not same(were.get(place), are.get(place)))


def values_in(case: Case | None) -> dict[Place, Json]:
    """Return a case's name, stored values, must-pass flag and the settings of its checks, keyed by their paths."""
    if case is None:
        return {}
    values: dict[Place, Json] = {("values", id): value for id, value in case.values.items()}
    return {("name",): case.name, **values, ("must_pass",): case.must_pass, **check_settings(case)}


def last_changes(places: Iterable[Place], steps: Iterable[tuple[T, Case | None, Case]]) -> dict[Place, tuple[T, Json]]:
    """Find the last edit of each of a case's values, and what it replaced. `steps` are the edits, newest first."""
    remaining = list(places)
    found: dict[Place, tuple[T, Json]] = {}
    added_again: T | None = None
    for step, before, after in steps:
        were, are = values_in(before), values_in(after)
        if added_again is not None:
            # A removed case may have been added again without a value that it had.
            found |= {place: (added_again, are[place]) for place in remaining if are.get(place) is not None}
            remaining = [place for place in remaining if place not in found]
        added_again = step if before is None else None
        found |= {
            place: (step, were.get(place)) for place in remaining if not same_in_order(were.get(place), are.get(place))
        }
        if not (remaining := [place for place in remaining if place not in found]):
            break
    return found
