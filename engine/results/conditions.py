"""Checks the conditions of `--where` against a suite's columns and cases."""

from collections.abc import Sequence

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.conditions import CaseCondition, bind_condition, items_of
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import loads
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

MAX_CONDITIONS = 50
_LISTED_VALUES = 8
_MAX_VALUES = 1000


def bind_conditions(log: Log, suite: Suite, at: int, where: Sequence[str]) -> cases.Where:
    """Parse conditions on a suite's cases as they were at a position. Refuses a path that none of them has."""
    texts = [where] if isinstance(where, str) else where
    with within(field="where"):
        if len(texts) > MAX_CONDITIONS:
            raise Refused(f"There are more than {MAX_CONDITIONS} conditions.")
        bound = tuple(bind_condition(text, suite.columns) for text in texts)
        for each in bound:
            # A misspelled path would otherwise match every case with `!=`, and none with `=`.
            if each.field.steps and not _values(log, suite, at, each, 1):
                raise each.field.not_found(each.condition.name)
    return bound


def why_none_match(log: Log, suite: Suite, at: int, where: cases.Where) -> str:
    """Return a sentence that helps to mend conditions that no case meets."""
    for each in where:
        if not cases.count(log, suite.id, at, where=(each,)):
            values = _values(log, suite, at, each, _MAX_VALUES)
            wanted = each.condition.wanted.casefold()
            values.sort(key=lambda value: value.casefold() != wanted)
            shown = listed([quoted(value, 30) for value in values], _LISTED_VALUES)
            return f"{each.condition.name} has the values {shown}." if values else f"{each.condition.name} is empty."
    return "A case must meet all the conditions at once."


def _values(log: Log, suite: Suite, at: int, condition: CaseCondition, most: int) -> list[str]:
    """Return the distinct values of a condition's column or path, stopping once there are `most`."""
    found: dict[str, None] = {}
    for _, _, stored in cases.column_values(log, suite.id, [condition.field.column.id], at):
        found |= dict.fromkeys(map(as_text, items_of(condition.field.read(loads(stored)[0]))))
        if len(found) >= most:
            break
    return list(found)
