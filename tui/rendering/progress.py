"""Renders a run's progress: bars, elapsed time and estimated time left."""

from datetime import datetime

from rich.text import Text

from evaltrail.domain.results.figures import duration, percent
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView
from evaltrail.tui.rendering import marks

DOT = Text(" · ", "dim")


def bar(done: float, total: float, width: int) -> Text:
    """Return a progress bar. It rounds down, so it is full only when all is done."""
    filled = int(done * width / total) if total else 0
    return Text.assemble(("█" * filled, "cyan"), ("░" * (width - filled), "dim"))


def seconds_taken(run: RunView, now: float) -> float | None:
    """Return how many seconds a run has run since its start or last resume, or None if its process was killed."""
    if not run.finished and run.status != "running":
        return None
    end = datetime.fromisoformat(run.finished).timestamp() if run.finished else now
    return max(0.0, end - datetime.fromisoformat(run.resumed or run.started).timestamp())


def seconds_left(run: RunView, now: float) -> float | None:
    """Estimate a running run's remaining seconds from its pace so far. Return None if it is too early to tell."""
    taken = seconds_taken(run, now)
    if run.status != "running" or run.scored <= run.kept or taken is None or taken < 2:
        return None
    return taken * (run.trials - run.scored) / (run.scored - run.kept)


def format_clock(seconds: float) -> str:
    return duration(seconds) if seconds >= 60 else f"0:{int(seconds):02}"


def _progress_details(run: RunView, now: float) -> Text:
    """Return a run's pass rate so far, its error count and the time left, on one line."""
    parts = []
    if (rate := marks.pass_rate(run)) is not None:
        parts.append(Text(f"{percent(rate)} {'passing' if run.status == 'running' else 'passed'}"))
    if errors := sum(target.errors for target in run.targets):
        parts.append(marks.outcome_mark("error", counted(errors, "error")))
    if (left := seconds_left(run, now)) is not None:
        parts.append(Text(f"{'at most ' if run.until_decided else ''}{format_clock(max(left, 1))} left"))
    return DOT.join(parts)


def stage_bars(run: RunView, now: float, width: int) -> list[Text]:
    total = f"{run.trials:,}"
    length = max(4, min(40, width - 2 * len(total) - 11))
    lines = [
        Text.assemble((f"{name:<8}", "dim"), bar(done, run.trials, length), f" {done:>{len(total)},}/{total}")
        for name, done in (("execute", run.executed), ("score", run.scored))
    ]
    return [*lines, details] if (details := _progress_details(run, now)) else lines


def progress_line(run: RunView, now: float, width: int) -> Text:
    head, tail = Text(f"run {run.run}", "bold"), _progress_details(run, now)
    if run.status == "completed":
        lost = marks.outcome_mark("error", "not added to the output") if run.output and run.output.error else None
        return Text.assemble(head, "  ", DOT.join(filter(None, [marks.gate(run), lost, marks.chosen(run), tail])))
    count = f"{run.scored:,}/{run.trials:,}"
    if run.status != "running":
        gate = marks.gate(run) if run.has_verdict else None
        return Text.assemble(head, "  ", DOT.join(filter(None, [gate, marks.status(run) + f" at {count}", tail])))
    if run.waiting:
        return Text.assemble(("▶ ", "cyan"), head, f"  {count}  ", (run.waiting, "yellow"))
    # The room for the figures is fixed, so that the bar keeps its length as they change.
    length = max(4, min(24, width - 58 - len(f"{run.trials:,}") * 2))
    return Text.assemble(("▶ ", "cyan"), head, "  ", bar(run.scored, run.trials, length), f" {count}  ", tail)


def progress_note(run: RunView) -> str:
    """Return the status and progress of a run for a page's header, or nothing if the run is completed."""
    return "" if run.status == "completed" else f"{run.status}, {run.scored:,} of {run.trials:,} scored"
