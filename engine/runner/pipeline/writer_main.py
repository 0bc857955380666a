"""The scribe's own side: batches of trials' events come on stdin, and each commit is answered with the log's head."""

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
_Packed: TypeAlias = list[tuple[str, list[str] | None, tuple[Any, ...]]]
_PATIENCE_SECONDS = 5
"""For the log's lock. After that the run waits for itself, where a second Ctrl+C can end the wait."""
_KINDS = {kind.event_type: kind for kind in (TrialExecuted, TrialJudged, TrialScored, TrialCrossScored)}
_PACKERS = {
    name: attrgetter(*(field.name for field in fields(kind) if not field.kw_only)) for name, kind in _KINDS.items()
}


def packed(events: Sequence[Event]) -> _Packed:
    """As plain values. Pickling an event takes longer than storing it."""
    trials: Sequence[Any] = events
    return [(event.event_type, event.lenders, _PACKERS[event.event_type](event)) for event in trials]


def _unpacked(batch: _Packed) -> list[Event]:
    return [_KINDS[name](*values, lenders=lenders) for name, lenders, values in batch]


def _serve(log: Log, run: str, operation: int, began: int) -> None:
    os.write(sys.stdout.fileno(), READY + b"\n")
    while True:  # until it is killed, or its stdin ends
        events = _unpacked(pickle.load(sys.stdin.buffer))
        with log.writing(timeout=_PATIENCE_SECONDS):
            # It dies a moment after the run's process, and by then another may have taken these trials on.
            if resuming.resumed_since(log, run, began):
                return
            head = log.append(operation, events)
        os.write(sys.stdout.fileno(), b"%d\n" % head)


if __name__ == "__main__":
    gc.set_threshold(25_000)  # a batch makes thousands of objects, and no cycle
    _serve(Log(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
