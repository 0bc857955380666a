"""The ids and names of checks, which are evaluators that belong to one case.

A case stores each check as an evaluator's settings. Checks with the same name, or without a name and of the same kind,
form a group, across all cases. A check's id is its group's id, followed by `#2` for the case's second check in that
group, and so on. A check on a conversation's third turn has `#turn3`, and that turn's next one `#turn3-2`. Results are
stored under these ids, so a run's totals need no case to tell the groups.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.text.jsontext import Json, digest

MAX_CHECKS = 100
"""The most checks that one case can have."""
_PREFIX = "check-"
_OF_TURN = "#turn"


def group_name(check: Mapping[str, Json]) -> str:
    return str(check.get("name") or check["kind"])


def check_name(check: Mapping[str, Json]) -> str:
    """Return the name that tells a stored check from its case's others, such as `judge#2`."""
    return group_name(check) + "".join(check["id"].partition("#")[1:])


def as_evaluator(check: Mapping[str, Json]) -> Evaluator:
    """Return a stored check as an evaluator, with its group's name and without the suite's defaults."""
    settings: dict[str, Json] = {**check, "name": group_name(check)}
    return Evaluator(**settings)


def with_ids(checks: Iterable[dict[str, Json]], turn: int | None = None) -> list[dict[str, Json]]:
    """Return the checks of a case, or of one of its turns, in their stored form, which adds each one's id."""
    counts: Counter[str] = Counter()
    stored = []
    for check in checks:
        counts[name := group_name(check)] += 1
        number = f"#{counts[name]}" if counts[name] > 1 else ""
        number = f"{_OF_TURN}{turn}{number.replace('#', '-')}" if turn else number
        stored.append({"id": f"{_PREFIX}{digest(name)[:10]}{number}", **check})
    return stored


def is_check(id: str) -> bool:
    """True if the id is that of a check, and False if it is that of one of the suite's evaluators."""
    return id.startswith(_PREFIX)


def turn_of(id: str) -> int | None:
    """Return the number of the turn whose reply a check scores, or None if the id is not that of such a check."""
    return int(number) if (number := id.partition(_OF_TURN)[2].partition("-")[0]) else None


def group_of(id: str) -> str:
    """Return the id of a check's group. The id of one of the suite's evaluators is returned as it is."""
    return id.partition("#")[0]


def evaluator_name(names: Mapping[str, str], id: str) -> str:
    """Return the name of an evaluator or a check, such as `judge#2`. `names` is `Suite.names()` of the run's suite."""
    group, mark, number = id.partition("#")
    return names[group] + mark + number
