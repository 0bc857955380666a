"""Shows the progress of a run or a judging on stderr: a bar on a terminal, or an occasional plain line in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from evaltrail.cli.printing import console, note
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView

if TYPE_CHECKING:
    from evaltrail.engine import JudgingProgress

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 5


class _Status(NamedTuple):
    name: str
    done: int
    total: int
    opening: str
    """The first line in a pipe. Later lines give `counts`."""
    counts: str
    trouble: str
    cost: str
    waiting: str | None


@contextmanager
def _showing(status_of: Callable[[T], _Status]) -> Iterator[Callable[[T], None]]:
    """Provide a callback that shows progress. It ignores write errors, so a closed terminal is harmless."""
    with _bar() if sys.stderr.isatty() else _lines() as show:
        yield lambda progress: show(status_of(progress))


def showing_progress() -> AbstractContextManager[Callable[[RunView], None]]:
    return _showing(_run_status)


def showing_judging() -> AbstractContextManager[Callable[["JudgingProgress"], None]]:
    return _showing(_judging_status)


def _run_status(run: RunView) -> _Status:
    opening = f"Run {run.run} of {run.suite}: {counted(run.trials, 'trial')}, {run.concurrency} at a time."
    opening += " It stops once decided." if run.until_decided and not run.resumed else ""
    opening += f" Resumed, with {run.kept:,} scored." if run.resumed else ""
    counts = f"{run.executed:,} executed and {run.scored:,} scored of {run.trials:,}"
    failed, erred = sum(each.failed for each in run.targets), sum(each.errors for each in run.targets)
    trouble = ", ".join(f"{count:,} {word}" for count, word in ((failed, "failed"), (erred, "erred")) if count)
    cost = run.spent and f"cost {run.spent}"
    return _Status(f"Run {run.run}", run.scored, run.trials, opening, counts, trouble, cost, run.waiting)


def _judging_status(progress: "JudgingProgress") -> _Status:
    opening, counts = f"Judging {counted(progress.total, 'case')}.", f"{progress.done:,} of {progress.total:,} cases"
    trouble = counted(progress.errors, "error") if progress.errors else ""
    return _Status("Judging", progress.done, progress.total, opening, counts, trouble, progress.spent, progress.waiting)


@contextmanager
def _lines() -> Iterator[Callable[[_Status], None]]:
    last: float | None = None
    was_waiting = False

    def show(status: _Status) -> None:
        nonlocal last, was_waiting
        if last is None:
            line = status.opening
        elif time.monotonic() - last >= _SECONDS_BETWEEN_LINES or (status.waiting and not was_waiting):
            line = f"{status.name}: {'; '.join(filter(None, [status.counts, status.trouble, status.cost]))}."
            line += f" {status.waiting}" if status.waiting else ""
        else:
            return
        last, was_waiting = time.monotonic(), bool(status.waiting)
        with suppress(OSError):
            note(line)

    yield show


@contextmanager
def _bar() -> Iterator[Callable[[_Status], None]]:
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

    def show(status: _Status) -> None:
        waiting.plain = status.waiting or ""
        with suppress(OSError):
            if not progress.task_ids:
                progress.add_task(status.name, total=status.total, completed=status.done, trouble="", cost="")
                progress.start()
            progress.update(
                progress.task_ids[0], completed=status.done, trouble=status.trouble, cost=status.cost, refresh=True
            )

    try:
        yield show
    finally:
        if progress.task_ids:
            with suppress(OSError):
                progress.stop()
