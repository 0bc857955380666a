"""Renders a run's summary: its status, progress and baseline, and each target's metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.text import Text

from evaltrail.domain.results.figures import left_out_in_words
from evaltrail.domain.stats.histogram import Histogram
from evaltrail.domain.text.wording import counted, listed, runs_in_words
from evaltrail.engine import Baseline, Ranking, RunView, SliceSearch
from evaltrail.engine.frontend import (
    against_baseline,
    baseline_remarks,
    membership_in_words,
    sentence,
    slice_wording,
    stopping_remarks,
)
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.tui.rendering import marks
from evaltrail.tui.rendering.decision_chart import decision_chart
from evaltrail.tui.rendering.metrics import MetricTable, classification_lines, heading
from evaltrail.tui.rendering.progress import DOT, format_clock, seconds_taken, stage_bars
from evaltrail.tui.rendering.ranking import RankingTable

Shows = Literal["rates", "metrics", "all"]
"""How much a summary shows: only pass rates, the metric tables too, or also the run's times and settings."""
_WARNINGS_IN_BRIEF = 2
_SLICES_IN_BRIEF = 2
_CHART_ROWS: dict[Shows, int] = {"rates": 2, "metrics": 4, "all": 8}


@dataclass(frozen=True)
class RunSummary:
    run: RunView
    histograms: Mapping[str, Mapping[str, Histogram]] = field(default_factory=dict)
    shows: Shows = "all"
    now: float = field(default_factory=time.time)
    ranking: Ranking | None = None
    searches: Mapping[str, SliceSearch] = field(default_factory=dict)
    """Each target's search for slices that got worse than the baseline."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run = self.run
        trials = (f"{run.scored:,} of " if run.status == "decided" else "") + counted(run.trials, "trial")
        head = [marks.status(run), marks.gate(run), marks.chosen(run) or Text(trials)]
        if run.resumed:
            head.append(Text("resumed"))
        elif taken := seconds_taken(run, self.now):
            head.append(Text(format_clock(taken)))
        if run.spent:
            head.append(Text(f"cost {run.spent}"))
        if run.imported:
            head.append(Text("imported", "magenta"))
        if run.parent:
            head.append(Text(f"rescores run {run.parent}"))
        yield DOT.join(head)
        if run.left_out:
            yield Text(f"Left out: {left_out_in_words(run.left_out)}.", "yellow")
        warnings = run.warnings[:_WARNINGS_IN_BRIEF] if self.shows == "rates" else run.warnings
        for warning in warnings:
            yield literal(f"Warning: {warning[:1000]}", "yellow")
        if hidden := len(run.warnings) - len(warnings):
            yield Text(f"The metric tables come with {counted(hidden, 'more warning')}.", "yellow")
        if run.reason:
            yield literal(run.reason[:1000])
        if run.waiting:
            yield Text(run.waiting, "yellow")
        if run.resumable and not run.has_verdict:
            yield Text("Press c to resume it, under the settings that it began with.", "dim")
        if run.output and run.output.error:
            yield marks.outcome_mark("error") + literal(f" {run.output.sentence[:1000]} Press a to try again.")
        if not run.has_verdict:
            yield from stage_bars(run, self.now, options.max_width)
        ranked = self.ranking and self.ranking.pairs
        if self.ranking and (ranked or self.shows == "all" or self.ranking.metric):
            yield RankingTable(self.ranking)
        if run.baseline:
            yield from _baseline(run, run.baseline, self.searches, whole=self.shows != "rates")
            yield from _stopping(run, options.max_width, rows=_CHART_ROWS[self.shows])
        # A ranking shows the pass rates already, so a short summary then adds only the targets that have errors.
        for target in [each for each in run.targets if each.errors or not ranked or self.shows != "rates"]:
            if self.shows == "rates":
                yield from heading(target, options.max_width)
                yield from classification_lines(target) if run.status == "completed" else ()
            else:
                yield Text()
                yield MetricTable(target, self.histograms.get(target.name, {}), final=run.has_verdict)
        if self.shows != "all":
            return
        yield Text()
        for label, value in _facts(run).items():
            if value:
                yield Text.assemble((f"{label:<9}", "dim"), one_line(value, options.max_width - 9))


def _baseline(
    run: RunView, baseline: Baseline, searches: Mapping[str, SliceSearch], *, whole: bool
) -> Iterator[Text | Padding]:
    """Yield lines that compare each of a run's targets with its baseline, in full if `whole` or else in brief."""
    lines = {each.target: each for each in against_baseline(run)}
    counts = ""
    evidence = run.until_decided.evidence if run.until_decided and not baseline.verdicts else {}
    if not whole and len(lines) > 1 and not evidence:
        found = {name: baseline.verdicts.get(name) for name in lines}
        verdicts = Counter(each.verdict if each and each.paired else "not compared" for each in found.values())
        counts = "".join(f" · {count} {verdict}" for verdict, count in verdicts.items())
        failing = [name for name, verdict in found.items() if verdict and verdict.fails]
        lines = {name: lines[name] for name in failing[:1]}
    if not whole and baseline.passed_over:
        counts += f" · passed over {runs_in_words(sorted(baseline.passed_over))}"
    key = " · C compares" if baseline.run and run.regressions else ""
    yield Text.assemble(f"Baseline: {baseline.title}{counts}", (key, "dim"))
    if whole:
        yield from (Text(remark, "yellow") for remark in baseline_remarks(baseline))
    for target, title, words, notes in lines.values():
        verdict = baseline.verdicts.get(target)
        outcome = "unscored" if not verdict else "failed" if verdict.fails or verdict.unmet else "passed"
        if (early := evidence.get(target)) and early.decision:
            fails = early.decision == "worse" or early.unmet
            outcome = "failed" if fails else "passed" if early.settled else "pending"
        changes = verdict and not whole and membership_in_words(verdict)
        yield marks.outcome_mark(outcome) + literal(f" {title}: {words}{f'; {changes}' if changes else ''}")
        if whole:
            details = [literal(sentence(note), "dim") for note in notes]
            details += [literal(each, "red") for each in slice_wording.worse_than_baseline(searches.get(target))]
            yield from (Padding.indent(each, 2) for each in details)
    if not whole and (worse := [slice_wording.slice_label(each) for own in searches.values() for each in own.worse]):
        labels = [one_line(label, 40) for label in dict.fromkeys(worse)]
        yield Text(f"▼ Slices that got worse: {listed(labels, _SLICES_IN_BRIEF)}", "red")


def _stopping(run: RunView, width: int, *, rows: int) -> Iterator[Text]:
    """Yield the chart of a run that stops once decided, for the target whose interval reaches lowest."""
    if (stopping := run.until_decided) and stopping.intervals and run.status != "completed":
        name = min(stopping.intervals, key=lambda name: stopping.intervals[name][-1][1])
        if len(run.targets) > 1:
            yield literal(one_line(f"The interval for {name}:", width), "dim")
        yield from decision_chart(stopping.intervals[name], stopping.margin, width, rows)
    key = " Press c to run the rest." if run.status == "decided" and run.resumable else ""
    yield from (Text.assemble(remark, (key, "dim")) for remark in stopping_remarks(run))


def _facts(run: RunView) -> dict[str, str | None]:
    return {
        "started": local_time(run.started),
        "ended": run.finished and local_time(run.finished),
        "data": ", ".join(run.data_files),
        "added to": run.output.place if run.output and run.output.status == "added" else None,
        "settings": f"{counted(run.iterations, 'iteration')}, {counted(run.concurrency, 'call')} at once",
        "seed": str(run.until_decided.seed) if run.until_decided else None,
        "origin": run.imported.words if run.imported else None,
        "commit": run.commit and run.commit[:10],
        "tags": ", ".join(f"{name}={value}" for name, value in run.tags.items()),
    }
