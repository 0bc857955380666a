"""Defines `Report`, the consistent snapshot of one run that every export format is given to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.stats.histogram import Histogram
from evaltrail.domain.suite.model import Suite, named
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.results.run_view import RunView, view_run
from evaltrail.engine.results.trial_view import TrialView, trial_viewer
from evaltrail.engine.results.trials import TrialReader
from evaltrail.eventstore.queries import cases, suites, trials
from evaltrail.eventstore.queries.trials import TrialSelection

_CHUNK = 100


class Entry(NamedTuple):
    """A trial, with its case as it was when the run started."""

    trial: TrialView
    case: CaseView


@dataclass(frozen=True)
class Report:
    project: Project
    started: RunStarted
    run: RunView
    suite: Suite
    """The suite as it was when the run started."""
    baseline: RunRef | None = None
    """A run to compare this one with, in place of its own baseline."""

    def entries(self, target: str | None = None, outcomes: tuple[Outcome, ...] = ()) -> Iterator[Entry]:
        """Lazily yield the run's executed trials in case order, optionally filtered by target and outcome."""
        log, view = self.project.log, trial_viewer(self.suite)
        records = trials.every(log, self._select(target, outcomes))
        for chunk in chunks(records, _CHUNK):
            found = cases.by_ids(log, self.suite.id, {each.executed.case for each in chunk}, self.started.position)
            viewed = {id: CaseView.of(self.suite, case) for id, case in found.items()}
            yield from (Entry(view(each), viewed[each.executed.case]) for each in chunk)

    def count(self, target: str | None = None, outcomes: tuple[Outcome, ...] = ()) -> int:
        return trials.count(self.project.log, self._select(target, outcomes))

    def seconds(self, target: str | None = None) -> float:
        """Return the summed latency of the run's trials on `target`, or on all targets if that is None."""
        return trials.seconds(self.project.log, self._select(target, ()))

    def histograms(self) -> dict[str, dict[str, Histogram]]:
        """Return a histogram of each numeric metric, by target name and then metric name."""
        return TrialReader(self.project).histograms(self.run.id)

    def _select(self, target: str | None, outcomes: tuple[Outcome, ...]) -> TrialSelection:
        return TrialSelection(self.started, target and named(self.suite.targets, target, "target").id, outcomes)


@contextmanager
def open_report(project: Project, run: RunRef, baseline: RunRef | None = None) -> Iterator[Report]:
    """Open a report in one read transaction, so that its summary and trials agree even while the run goes on.

    This thread can't write to the log until the block ends.
    """
    log = project.log
    id = find_run(log, run).started.stream
    # Check first: a run that ends after the transaction began has no end event in it, and would look interrupted.
    running = is_running(project, id)
    with log.reading():
        record = find_run(log, id)
        view, started = view_run(project, record), record.started
        if running and record.ended is None:
            view = replace(view, status="running")
        yield Report(project, started, view, suites.of_run(log, started), baseline)
