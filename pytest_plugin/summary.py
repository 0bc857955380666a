"""Words the part of pytest's terminal summary that is about the runs. It ends with their verdicts."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.results import class_wording
from evaltrail.domain.results.figures import cases_in_words, interval, metric_figures, percent
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView, Workspace
from evaltrail.engine.frontend import SuiteVerdict, against_baseline, baseline_remarks, sentence

_MOST_WARNINGS = 10


class Line(NamedTuple):
    text: str
    style: str = ""
    """The names of pytest's markups, such as `bold red`."""


def summary_lines(
    verdicts: Sequence[SuiteVerdict], root: Path, invoked_in: Path, excused: int, exit_code: int
) -> Iterator[Line]:
    found_here = Workspace(invoked_in).root == root
    command = "evaltrail" if found_here else f"evaltrail -C {shlex.quote(os.path.relpath(root, invoked_in))}"
    for verdict in verdicts:
        if run := verdict.run:
            yield from _results(run)
            yield from _baseline(run)
            yield from (Line(f"  {note}") for note in verdict.notes)
            warnings = [*verdict.warnings, *run.warnings][:_MOST_WARNINGS]
            yield from (Line(f"  Warning: {warning}", "yellow") for warning in warnings)
            yield Line(f"  Every trial:   {command} run results {run.run}", "light")
            if run.baseline and run.baseline.run and run.baseline.verdicts:
                yield Line(f"  Case by case:  {command} run compare {run.baseline.run} {run.run}", "light")
                yield Line(f"  Why it moved:  {command} run explain {run.baseline.run} {run.run}", "light")
            yield Line("")
    if excused and not exit_code:
        yield Line(f"The gate allows {counted(excused, 'failure')} above, so pytest exits with 0.")
    elif exit_code and not any(verdict.fails for verdict in verdicts):
        yield Line("pytest fails for a reason that no gate decides, such as another test or an error in a teardown.")
    yield from map(_verdict, verdicts)


def _results(run: RunView) -> Iterator[Line]:
    yield Line(f"Run {run.run} of {run.suite}", "bold")
    for target in run.targets:
        counts = cases_in_words(target)
        if target.pass_rate is not None:
            bounds = interval(target.low, target.high, as_percent=True)
            counts = f"{percent(target.pass_rate)} pass (95% interval {bounds}) · {counts}"
        yield Line(f"  {target.name}: {counts}" if len(run.targets) > 1 else f"  {counts}")
        width = max(map(len, target.metrics), default=0)
        for name, metric in target.metrics.items():
            if metric.scored:
                figures = metric_figures(metric)
                yield Line(f"    {name:{width}}  {figures['mean']} ({figures['95% interval']}) of {figures['scored']}")
        for name, found in target.classification.items():
            yield Line(f"    {name}: {class_wording.overall_in_words(found)}")
            yield from (Line(f"      {note}") for note in class_wording.notes(found))
    if run.spent:
        yield Line(f"  Cost: {run.spent}")


def _baseline(run: RunView) -> Iterator[Line]:
    if not run.baseline:
        return
    for _, title, words, notes in against_baseline(run):
        whose = f", {title}" if len(run.targets) > 1 else ""
        yield Line(f"  Against {run.baseline.title}{whose}: {words}.")
        # A run of tests can't be resumed, so that advice is left out.
        kept = (note.partition("; `evaltrail run resume")[0] for note in notes)
        yield from (Line(f"    {_for_pytest(sentence(note))}") for note in kept if "run resume" not in note)
    is_tests = "assertions.match" in run.targets[0].metrics
    if is_tests and any(each.unchecked > each.unchecked_removed for each in run.baseline.verdicts.values()):
        yield Line("    A test can't be compared if it was edited or skipped, or has another judge or plug-in.")
    yield from (Line(f"    {_for_pytest(remark)}", "yellow") for remark in baseline_remarks(run.baseline))


def _for_pytest(text: str) -> str:
    return text.replace("--accept-changes", "--evaltrail-accept-changes")


def _verdict(verdict: SuiteVerdict) -> Line:
    run, name = verdict.run, verdict.suite
    if verdict.problem or not run:
        return Line(f"No verdict for {name}. {verdict.problem}", "bold red")
    if run.status != "completed":
        return Line(f"No verdict for {name}, whose run did not finish. {run.reason or ''}".rstrip(), "bold red")
    if run.output and run.output.error:
        return Line(f"Failed: run {run.run} of {name} is kept. {run.output.sentence}", "bold red")
    if run.passed is None:
        return Line(f"No verdict for {name}. {run.unscored_sentence}", "bold yellow")
    if run.passed:
        accepted = ", with changes accepted" if run.accepts_changes else ""
        if verdict.lacks_baseline:
            return Line(f"Passed: the gate of {name} holds, but it had no baseline to compare with.", "bold yellow")
        return Line(f"Passed: the gate of {name} holds{accepted}.", "bold green")
    if not verdict.fails:
        compared = ", and it had no baseline to compare with" if verdict.lacks_baseline else ""
        return Line(f"Passed: the only failures of {name} were expected (xfail){compared}.", "bold yellow")
    several = len(run.targets) > 1
    failures = (f"{each.name}: {why}" if several else why for each in run.targets for why in each.gate_failures)
    return Line(f"Failed: the gate of {name} fails: {_for_pytest('; '.join(failures))}.", "bold red")
