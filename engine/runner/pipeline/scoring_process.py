"""Applies slow built-in evaluators in a second process, so that their work enters no call's latency.

A thread would not do, because it holds the GIL while the event loop should be noting that a reply has arrived.
"""

import asyncio
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.paths import Scope
from evaltrail.engine.project.process_group import ProcessGroup
from evaltrail.engine.runner.pipeline import scoring_main


class ScoringProcess:
    """A handle on the child process, which starts when it is first needed and scores one trial at a time."""

    def __init__(self) -> None:
        # With one thread, each answer belongs to the last request, even if the task that waited for it is cancelled.
        self._thread = ThreadPoolExecutor(1, "evaltrail scoring")
        self._started: tuple[ProcessGroup, subprocess.Popen[bytes], Connection] | None = None

    async def evaluate(self, evaluators: Sequence[Evaluator], target: str, scope: Scope) -> list[Evaluation]:
        """Return each evaluator's result for a trial. Raises Unfinished if the process can't start or has died."""
        try:
            *_, connection = self._started = self._started or _start()
            return await asyncio.wrap_future(self._thread.submit(_ask, connection, (evaluators, target, scope)))
        except (OSError, EOFError) as error:
            cause = f": {error.strerror}" if isinstance(error, OSError) and not self._started else ""
            hint = "The machine may be out of memory."
            raise Unfinished(f"The process that applies the evaluators has ended{cause}.", hint) from None

    async def close(self) -> None:
        if self._started:
            group, process, connection = self._started
            group.kill()
            process.wait()
            self._thread.shutdown(cancel_futures=True)
            connection.close()


def _start() -> tuple[ProcessGroup, subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        group = ProcessGroup()
        try:
            # -P keeps the user's own modules in the working folder from shadowing ours.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", scoring_main.__name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=group.id,
            )
        except OSError:
            group.kill()
            raise
    return group, process, ours


def _ask(connection: Connection, request: object) -> list[Evaluation]:
    connection.send(request)
    evaluations: list[Evaluation] = connection.recv()
    return evaluations
