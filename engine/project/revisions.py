"""Resolves the operation numbers and times by which users name a point in a project's history."""

import re
from datetime import date, datetime, time
from typing import TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.ids import stamp
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.queries import operations
from evaltrail.eventstore.queries.operations import Operation

At: TypeAlias = int | str | datetime | None
"""A point in history: an operation's number, a time, a date (meaning the end of that day), or None for now."""


def operation_numbered(log: Log, number: int) -> Operation:
    if found := operations.by_number(log, number):
        return found
    latest = operations.latest(log)
    raise Refused(f"There is no operation {number}.", f"The latest is {latest}." if latest else "There are none yet.")


def parse_operation_number(text: str) -> int | None:
    """Parse an operation's number, with or without a leading `#`. Return None for any other text."""
    found = re.fullmatch(r"\s*#?([0-9]{1,19})\s*", text)
    return int(found[1]) if found else None


def position_at(log: Log, at: At) -> int:
    if at is None:
        return NOW
    found = operation_at(log, at)
    return found.last if found else 0


def operation_number_at(log: Log, at: At) -> int | None:
    """Return the number of the last operation by `at`. It is 0 before the first operation, and None for now."""
    if at is None:
        return None
    found = operation_at(log, at)
    return found.number if found else 0


def operation_at(log: Log, at: int | str | datetime) -> Operation | None:
    """Return the operation with the number `at`. If `at` is a time, return the last operation by then, or None."""
    if isinstance(at, str) and (number := parse_operation_number(at)) is not None:
        at = number
    return operation_numbered(log, at) if isinstance(at, int) else operations.last_by(log, _parse_time(at))


def parse_time_bound(moment: str | datetime | None, *, starts: bool) -> str | None:
    """Parse one end of a time range. A date means its first moment if `starts`, and otherwise its last."""
    try:
        return None if moment is None else _parse_time(moment, day_starts=starts)
    except Refused:
        raise Refused(f"{moment!r} is not a time.", "Write one such as 2026-01-05 or 2026-01-05T09:30:00Z.") from None


def _parse_time(moment: str | datetime, *, day_starts: bool = False) -> str:
    try:
        if isinstance(moment, datetime):
            return stamp(moment)
        text = moment.strip()
        if len(text) == 10:
            return stamp(datetime.combine(date.fromisoformat(text), time.min if day_starts else time.max))
        parsed = datetime.fromisoformat(text)
        # The history shows whole seconds, so a time copied from it must include the rest of that second.
        return stamp(parsed if day_starts or "." in text else parsed.replace(microsecond=999_999))
    except (ValueError, OverflowError):
        hint = "Give an operation's number, or a time such as 2026-01-05 or 2026-01-05T09:30:00Z."
        raise Refused(f"{moment!r} is neither an operation nor a time.", hint) from None
