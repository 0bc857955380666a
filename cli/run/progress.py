"""Shows a run's progress on stderr: a bar on a terminal, or an occasional plain line in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from evaltrail.cli.printing import console, note
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView

_SECONDS_BETWEEN_LINES = 5


def showing_progress() -> AbstractContextManager[Callable[[RunView], None]]:
    """Provide a callback that shows a run's progress. It ignores write errors, so a closed terminal is harmless."""
    return _bar() if sys.stderr.isatty() else _lines()


def _failure_counts(run: RunView) -> str:
    failed, erred = sum(each.failed for each in run.targets), sum(each.errors for each in run.targets)
    return ", ".join(f"{count:,} {word}" for count, word in ((failed, "failed"), (erred, "erred")) if count)


def _cost(run: RunView) -> str:
    return run.spent and f"cost {run.spent}"


@contextmanager
def _lines() -> Iterator[Callable[[RunView], None]]:
    last: float | None = None
    was_waiting = False

    def show(run: RunView) -> None:
        nonlocal last, was_waiting
        if last is None:
            line = f"Run {run.run} of {run.suite}: {counted(run.trials, 'trial')}, {run.concurrency} at a time."
            line += f" Resumed, with {run.kept:,} scored." if run.resumed else ""
        elif time.monotonic() - last >= _SECONDS_BETWEEN_LINES or (run.waiting and not was_waiting):
            done = f"{run.executed:,} executed and {run.scored:,} scored of {run.trials:,}"
            line = f"Run {run.run}: {'; '.join(filter(None, [done, _failure_counts(run), _cost(run)]))}."
            line += f" {run.waiting}" if run.waiting else ""
        else:
            return
        last, was_waiting = time.monotonic(), bool(run.waiting)
        with suppress(OSError):
            note(line)

    yield show


@contextmanager
def _bar() -> Iterator[Callable[[RunView], None]]:
    from rich.console import RenderableType
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
    from rich.text import Text

    waiting = Text(style="yellow")

    class WithNotice(Progress):
        def get_renderables(self) -> Iterator[RenderableType]:
            yield from super().get_renderables()
            if waiting:
                yield waiting

    progress = WithNotice(
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TextColumn("{task.completed:,.0f}/{task.total:,.0f}", markup=False),
        TimeElapsedColumn(),
        TextColumn("left", "dim", markup=False),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[cost]}", markup=False),
        TextColumn("{task.fields[trouble]}", "red", markup=False),
        console=console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    def show(run: RunView) -> None:
        waiting.plain = run.waiting or ""
        with suppress(OSError):
            if not progress.task_ids:
                progress.add_task(f"Run {run.run}", total=run.trials, completed=run.scored, trouble="", cost="")
                progress.start()
            progress.update(
                progress.task_ids[0], completed=run.scored, trouble=_failure_counts(run), cost=_cost(run), refresh=True
            )

    try:
        yield show
    finally:
        if progress.task_ids:
            with suppress(OSError):
                progress.stop()
