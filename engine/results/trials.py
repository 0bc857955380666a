"""Lists, filters and reads the trials of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.stats.histogram import Histogram, histogram
from evaltrail.domain.suite.model import Suite, named
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.trial_view import TrialDetail, TrialView, detail_trial, trial_viewer
from evaltrail.eventstore.queries import cases, prunings, suites, trials
from evaltrail.eventstore.queries.trials import Selection, TrialKey


@dataclass(frozen=True)
class TrialFilter:
    target: str | None = None
    case: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    text: str = ""
    """Found in the case's name, the output, an error or a note."""


_ALL = TrialFilter()


_PAGE = 1000


class TrialReader:
    def __init__(self, project: Project) -> None:
        self._project = project

    def _select(self, run: RunRef, only: TrialFilter, *, failures_first: bool = True) -> tuple[Suite, Selection]:
        log = self._project.log
        started = find_run(log, run).started
        suite = suites.of_run(log, started)
        chosen = [target for target in suite.targets if target.id in started.targets]
        target = None if only.target is None else named(chosen, only.target, f"target in run {started.number}").id
        case = None if only.case is None else cases.named(log, suite.id, only.case, started.position).id
        for outcome in only.outcomes:
            if outcome not in OUTCOMES:
                raise unknown("outcome", outcome, OUTCOMES)
        return suite, Selection(started, target, only.outcomes, case, only.text, failures_first)

    def list(self, run: RunRef, only: TrialFilter = _ALL) -> Iterator[TrialView]:
        """All of them in the cases' order, read as they are asked for."""
        suite, selection = self._select(run, only, failures_first=False)
        return map(trial_viewer(suite), trials.every(self._project.log, selection))

    def count(self, run: RunRef, only: TrialFilter = _ALL) -> int:
        return trials.count(self._project.log, self._select(run, only)[1])

    def page(self, run: RunRef, offset: int, limit: int, only: TrialFilter = _ALL) -> tuple[TrialView, ...]:
        """Failures first, then errors."""
        suite, selection = self._select(run, only)
        return tuple(map(trial_viewer(suite), trials.page(self._project.log, selection, offset, limit)))

    def failures_first(self, run: RunRef, only: TrialFilter, limit: int) -> Iterator[TrialView]:
        """In `page`'s order, read as they are asked for."""
        for offset in range(0, limit, _PAGE):
            yield from self.page(run, offset, min(_PAGE, limit - offset), only)

    def keys(self, run: RunRef, only: TrialFilter = _ALL) -> tuple[TrialKey, ...]:
        """In the order of `page`. With `at`, a search for text is paid for once, and not for each page."""
        return tuple(trials.keys(self._project.log, self._select(run, only)[1]))

    def at(self, run: RunRef, keys: Sequence[TrialKey]) -> tuple[TrialView, ...]:
        suite, selection = self._select(run, _ALL)
        return tuple(map(trial_viewer(suite), trials.by_keys(self._project.log, selection.run, keys)))

    def index_of(self, run: RunRef, key: TrialKey, only: TrialFilter = _ALL) -> int | None:
        """Where a trial stands among those that `page` lists."""
        return trials.index_of(self._project.log, self._select(run, only)[1], key)

    def get(self, run: RunRef, key: TrialKey) -> TrialDetail:
        log, (suite, selection) = self._project.log, self._select(run, _ALL)
        if not (record := trials.one(log, selection.run, key)):
            raise Refused(f"Run {selection.run.number} has no such trial.")
        id = record.executed.case
        case = cases.by_ids(log, suite.id, [id], selection.run.position)[id]
        return detail_trial(suite, case, record, lost_trace=prunings.lost_trace(log, record.executed.stream))

    def histograms(self, run: RunRef) -> dict[str, dict[str, Histogram]]:
        """Of the numeric metrics, by target and then `<evaluator>.<metric>`. It reads every trial's scores."""
        log, (suite, selection) = self._project.log, self._select(run, _ALL)
        found: dict[str, dict[str, Histogram]] = {}
        for target in (target for target in suite.targets if target.id in selection.run.targets):
            values: dict[str, dict[float, int]] = {}
            for evaluator in (evaluator for evaluator in suite.evaluators if evaluator.scores(target.id)):
                declared = evaluator_kind(evaluator.kind).metrics
                if not declared or not all(metric.boolean for metric in declared):
                    for metric, value, count in trials.metric_values(log, selection.run, target.id, evaluator.id):
                        values.setdefault(f"{evaluator.name}.{metric}", {})[value] = count
            found[target.name] = {name: histogram(counts) for name, counts in values.items()}
        return found
