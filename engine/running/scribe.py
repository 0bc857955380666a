"""A process that commits a long run's results, so that calls and commits each have a core.

It only makes a run faster. On any fault it ends; the run then commits for itself, and meets the fault there.
"""

import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from evaltrail.domain.events.base import Event
from evaltrail.engine.process_group import ProcessGroup
from evaltrail.engine.running import scribing
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming

_AHEAD = 2
"""Batches at once: it finds the next one waiting, and while it is slower than the calls, batches grow."""


class Batch(NamedTuple):
    events: Sequence[Event]
    on_commit: Callable[[], None]


class Scribe:
    def __init__(self, log: Log, run: str, operation: int) -> None:
        """Raises OSError."""
        self._log, self._operation = log, operation
        self._head = 0
        """A position after which the operation's events are those of the unanswered batches."""
        self._unanswered: deque[Batch] = deque()
        self._answered = threading.Condition()
        self.ready = self.ended = False
        self._group = ProcessGroup()
        try:
            # -P keeps the user's own modules, which stand in the working folder, from hiding ours.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", scribing.__name__, str(log.file), run, str(operation), str(log.head()[0])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=self._group.id,
            )
        except OSError:
            self._group.kill()
            raise
        assert self._process.stdin and self._process.stdout
        self._batches, self._answers = self._process.stdin, self._process.stdout
        self._listener = threading.Thread(target=self._listen, name="evaltrail scribe", daemon=True)
        self._listener.start()

    def has_room(self, patience: float) -> bool:
        with self._answered:
            return self._answered.wait_for(lambda: len(self._unanswered) < _AHEAD, patience)

    def hand(self, batch: Batch) -> None:
        """Once it is `ready`. From here on, nobody else appends to the operation until `dismiss`."""
        if not self._head:  # afterwards it is the listener's to write
            self._head = self._log.head()[0]
        self._unanswered.append(batch)
        with suppress(BrokenPipeError):
            self._batches.write(pickle.dumps(scribing.packed(batch.events)))
            self._batches.flush()

    def dismiss(self) -> list[Batch]:
        """Ends it at once, and returns the batches that are not in the log."""
        self._group.kill()
        self._process.wait()
        self._listener.join()
        with suppress(BrokenPipeError):
            self._batches.close()
        # It may have ended between a commit and its answer.
        landed = resuming.appended_since(self._log, self._operation, self._head) if self._unanswered else 0
        left, self._unanswered = self._unanswered, deque()
        while landed:
            batch = left.popleft()
            landed -= len(batch.events)
            batch.on_commit()
        return list(left)

    def _listen(self) -> None:
        try:
            # Whatever Python runs as it starts, such as a sitecustomize, may have printed first.
            self.ready = any(line.endswith(scribing.READY) for line in self._answers)
            for line in self._answers:
                with self._answered:
                    self._head = int(line)
                    self._unanswered.popleft().on_commit()
                    self._answered.notify()
        finally:
            self._answers.close()
            self.ended = True
