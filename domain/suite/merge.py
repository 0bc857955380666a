"""Three-way merges of suites and cases, used to apply a suite file, to save an outdated draft, and to undo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.model import SECTIONS
from evaltrail.domain.text.jsontext import Json, same, same_in_order

# How far down two changes still count as separate: each option, input, objective and value is one thing.
_DEPTHS = dict.fromkeys(SECTIONS, 3) | {"gate": 2, "judge": 1}


@dataclass(frozen=True)
class Clash:
    """A merge conflict: `ours` and `theirs` both changed one setting. Either is None if it lacks the setting."""

    place: Place
    ours: Json
    theirs: Json


@dataclass
class Merge:
    """Applies the changes from `base` to `theirs` onto `ours`. In a conflict, `theirs` wins and a Clash is recorded."""

    clashes: list[Clash] = field(default_factory=list)
    kept: list[Place] = field(default_factory=list)
    """The paths of the settings that `ours` changed and `theirs` did not, so that the merge kept our value."""

    def suite(self, base: Json, ours: Json, theirs: Json) -> Json:
        """Merge three states of a suite, each in the form of `Suite.settings()`."""
        merged = {
            key: self._merge((key,), base[key], ours[key], theirs[key], _DEPTHS.get(key, 0))
            for key in ours
            if key != "order"
        }
        orders = {key: _merge_order(base["order"][key], ours["order"][key], theirs["order"][key]) for key in SECTIONS}
        return merged | {"order": orders}

    def case(self, id: str, base: Json, ours: Json, theirs: Json) -> Json:
        """Merge three states of a case, each in the form of `Case.settings()`, or None if the case is absent."""
        return self._merge(("cases", id), base, ours, theirs, 2)

    def _merge(self, place: Place, base: Json, ours: Json, theirs: Json, depth: int) -> Json:
        equal = _equality(place)
        if equal(ours, theirs):
            return ours
        if depth and isinstance(ours, dict) and isinstance(theirs, dict):
            base = base if isinstance(base, dict) else {}
            merged = {
                key: self._merge((*place, key), base.get(key), ours.get(key), theirs.get(key), depth - 1)
                for key in theirs | ours
            }
            return {
                key: value for key, value in merged.items() if value is not None or _keeps_null(key, base, ours, theirs)
            }
        if equal(base, theirs):
            self.kept.append(place)
            return ours
        if not equal(base, ours):
            is_checks = place[0] == "cases" and place[2:] == ("checks",)
            self.clashes.append(Clash(place, *(_differing_checks(ours, theirs) if is_checks else (ours, theirs))))
        return theirs


def same_values(first: Mapping[str, Json] | None, second: Mapping[str, Json] | None) -> bool:
    """True if two cases have the same values. The order of keys counts inside a value, but not that of the columns."""
    if not (first and second):
        return first == second
    if first.keys() != second.keys():
        return False
    return all(
        value == second[id] if type(value) is str else same_in_order(value, second[id]) for id, value in first.items()
    )


def same_case(first: Json, second: Json) -> bool:
    """True if two states of a case are the same. Each is in the form of `Case.settings()`, or None."""
    return same(first, second) and (first is None or same_values(first["values"], second["values"]))


def _equality(place: Place) -> Callable[[Json, Json], bool]:
    """Return the function that tells whether two states of this setting are the same."""
    if place[0] != "cases" or place[2:3] not in ((), ("values",)):
        return same
    return {2: same_case, 3: same_values, 4: same_in_order}[len(place)]


def _differing_checks(ours: Json, theirs: Json) -> tuple[Json, Json]:
    """Return the checks that only one side has, or all if only their order differs. Ids mean nothing to users."""
    one, other = ([{key: each[key] for key in each if key != "id"} for each in side or ()] for side in (ours, theirs))
    only = [each for each in one if each not in other], [each for each in other if each not in one]
    return only if any(only) else (one, other)


def _keeps_null(key: str, base: Json, ours: Json, theirs: Json) -> bool:
    """True if a merge keeps a null-valued key. It follows `ours` if that added or removed the key, else `theirs`."""
    return key in (theirs if (key in base) == (key in ours) else ours)


def is_reordered(one: list[str], other: list[str]) -> bool:
    return [id for id in other if id in one] != [id for id in one if id in other]


def _merge_order(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Merge two orderings of ids. `theirs` wins if it reordered `base`. An added id stays after the id it followed."""
    merged, other = (list(theirs), ours) if is_reordered(base, theirs) else (list(ours), theirs)
    for index, id in enumerate(other):
        if id not in merged:
            merged.insert(merged.index(other[index - 1]) + 1 if index else 0, id)
    return merged
