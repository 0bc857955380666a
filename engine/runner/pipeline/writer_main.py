"""The writer process's program. It commits each batch of events from stdin, and prints the log's new head position."""

import gc
import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import TrialCrossScored, TrialExecuted, TrialJudged, TrialScored
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming

READY = b"ready"
_Tuples: TypeAlias = list[tuple[str, list[str] | None, tuple[Any, ...]]]
_LOCK_WAIT_SECONDS = 5
"""After waiting this long for the lock, the process ends. The run then waits itself, where Ctrl+C can end the wait."""
_EVENT_TYPES = {kind.event_type: kind for kind in (TrialExecuted, TrialJudged, TrialScored, TrialCrossScored)}
_FIELD_GETTERS = {
    name: attrgetter(*(field.name for field in fields(kind) if not field.kw_only))
    for name, kind in _EVENT_TYPES.items()
}


def to_tuples(events: Sequence[Event]) -> _Tuples:
    """Convert events to plain values, because pickling an event takes longer than storing it."""
    trials: Sequence[Any] = events
    return [(event.event_type, event.lenders, _FIELD_GETTERS[event.event_type](event)) for event in trials]


def _from_tuples(batch: _Tuples) -> list[Event]:
    return [_EVENT_TYPES[name](*values, lenders=lenders) for name, lenders, values in batch]


def _serve(log: Log, run: str, operation: int, began: int) -> None:
    os.write(sys.stdout.fileno(), READY + b"\n")
    while True:  # The loop ends when the process is killed or its stdin closes.
        events = _from_tuples(pickle.load(sys.stdin.buffer))
        with log.writing(timeout=_LOCK_WAIT_SECONDS):
            # This process outlives a killed run by a moment, in which another process may have resumed the run.
            if resuming.resumed_since(log, run, began):
                return
            head = log.append(operation, events)
        os.write(sys.stdout.fileno(), b"%d\n" % head)


if __name__ == "__main__":
    gc.set_threshold(25_000)  # A batch makes thousands of objects, and no reference cycle.
    _serve(Log(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
