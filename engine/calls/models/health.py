"""Tells a fault that fails every call to a model or service from the failures of single calls."""

import re
from collections.abc import Hashable
from time import monotonic

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.provider_errors import meaning_of, stated_status
from evaltrail.engine.calls.models.replies import error_text

_CALLS_THAT_SHOW_AN_OUTAGE = 3
_ID_OR_FIGURE = re.compile(r"[\w-]*\d[\w-]*|[\w-]{20,}")
_COMPARED_CHARACTERS = 80


class Health:
    """Tracks whether one model, or one `http` target's service, is down."""

    def __init__(self) -> None:
        self.answers = 0
        self.failing_calls: set[Hashable] = set()
        """The calls that have found it down since it last answered."""
        self.down_since: float | None = None
        """When the failures first pointed to the server rather than to one call, on the monotonic clock."""

    def record_answer(self) -> None:
        self.answers += 1
        self.failing_calls.clear()
        self.down_since = None

    def record_failure(self, call: Hashable, *, blames_server: bool) -> None:
        """Record that a call found the server down. Unless `blames_server` is set, more calls must confirm that."""
        self.failing_calls.add(call)
        if blames_server or len(self.failing_calls) >= _CALLS_THAT_SHOW_AN_OUTAGE:
            self.down_since = self.down_since or monotonic()


class ErrorStreaks:
    """Counts how many calls in a row to one model got the same error.

    Calls count in the order in which they began. Errors come back sooner than answers, so in the order of their
    ends, scattered errors would seem to be adjacent.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._lengths: dict[tuple[Hashable, int], int] = {}
        """The length of each streak, under its error and the number of its first call, and likewise of its last."""

    def begin(self) -> int:
        """Return the number of a new call."""
        self._calls += 1
        return self._calls

    def record_answer(self) -> None:
        self._lengths.clear()

    def record_failure(self, call: int, attempt: dict[str, Json]) -> int:
        """Record a failed call's last traced attempt, and return the length of the streak that it belongs to."""
        if (error := _kind_of_error(attempt)) is None:
            return 0
        before, after = self._lengths.pop((error, call - 1), 0), self._lengths.pop((error, call + 1), 0)
        length = self._lengths[error, call - before] = self._lengths[error, call + after] = before + 1 + after
        return length


def _kind_of_error(attempt: dict[str, Json]) -> Hashable:
    """Return a value that is equal for attempts with the same error, or None if the error may be the case's own."""
    if "status" not in attempt:
        return None
    body = attempt["response"]
    status = stated_status(attempt["status"], body)
    is_reply = status < 300 and isinstance(body, dict) and any(map(body.get, ("choices", "output", "data")))
    if is_reply or meaning_of(status, body) == "input":
        return None
    if status >= 500 or not isinstance(body, dict | list):
        return status
    return status, _ID_OR_FIGURE.sub("", error_text(body))[:_COMPARED_CHARACTERS]
