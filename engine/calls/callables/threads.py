"""The threads on which a run's sync callables are called."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

THREAD_NAME = "evaltrail callable"


class Threads:
    """As many threads as there are unfinished jobs. Use it from one thread.

    `ThreadPoolExecutor` won't do, because Python waits at exit for its threads, even for a call that hangs.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._started = self._unfinished = 0

    def submit(self, job: Callable[[], None]) -> None:
        """Run a job at once. Call `finished` when it has ended."""
        self._unfinished += 1
        self._jobs.put(job)
        if self._started < self._unfinished:
            self._started += 1
            threading.Thread(target=self._work, name=THREAD_NAME, daemon=True).start()

    def finished(self) -> None:
        self._unfinished -= 1

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
