"""The writer process's program. It commits each batch of events from stdin, and prints the log's new head position."""

import gc
import os
import pickle
import sys
from collections.abc import Sequence

from msgspec.structs import astuple

from evaltrail.domain.events.base import Event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming

READY = b"ready"
_LOCK_WAIT_SECONDS = 5
"""How long the writer process waits for the log's lock. It then exits, and the run's main process commits instead."""


def dump_batch(events: Sequence[Event]) -> bytes:
    """Pickle trial events for the writer process. Tuples of fields pickle seven times faster than the events do."""
    return pickle.dumps([(type(event), astuple(event)) for event in events])


def _load_batch() -> list[Event]:
    # `lenders` is a keyword-only field, and so comes last.
    return [kind(*values[:-1], lenders=values[-1]) for kind, values in pickle.load(sys.stdin.buffer)]


def _serve(log: Log, run: str, operation: int, began: int) -> None:
    os.write(sys.stdout.fileno(), READY + b"\n")
    while True:  # The loop ends when the process is killed or its stdin closes.
        events = _load_batch()
        with log.writing(timeout=_LOCK_WAIT_SECONDS):
            # This process outlives a killed run by a moment, in which another process may have resumed the run.
            if resuming.resumed_since(log, run, began):
                return
            head = log.append(operation, events)
        os.write(sys.stdout.fileno(), b"%d\n" % head)


if __name__ == "__main__":
    gc.set_threshold(25_000)  # A batch makes thousands of objects, and no reference cycle.
    file, *assignment = pickle.load(sys.stdin.buffer)
    _serve(Log(file), *assignment)
