"""Lists, filters and reads the trials of a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.stats.histogram import Histogram, histogram
from evaltrail.domain.suite.checks import group_of
from evaltrail.domain.suite.model import Evaluator, Suite, named
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.classification import trials_in_cell
from evaltrail.engine.results.conditions import bind_conditions
from evaltrail.engine.results.trial_view import TrialDetail, TrialView, detail_trial, trial_viewer
from evaltrail.eventstore.queries import cases, prunings, suites, trials
from evaltrail.eventstore.queries.trials import TrialKey, TrialSelection


@dataclass(frozen=True)
class TrialFilter:
    """Selects a run's trials. `text` is looked for in the case's name and values, the output, errors and notes."""

    target: str | None = None
    case: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    text: str = ""
    where: tuple[str, ...] = ()
    """Conditions that the trial's case must all meet, such as `category=billing`, on the values that the run saw."""
    expected: str | None = None
    predicted: str | None = None
    """With `expected`, a cell of a confusion matrix. Either alone is a column or a row, and "" is no label."""
    evaluator: str | None = None
    """The `classification` evaluator whose matrix is meant, if the run has several."""


_ALL = TrialFilter()
_PAGE = 1000


class TrialReader:
    def __init__(self, project: Project) -> None:
        self._project = project

    def _select(self, run: RunRef, only: TrialFilter, *, failures_first: bool = True) -> tuple[Suite, TrialSelection]:
        log = self._project.log
        started = find_run(log, run).started
        suite = suites.of_run(log, started)
        chosen = [target for target in suite.targets if target.id in started.targets]
        target = None if only.target is None else named(chosen, only.target, f"target in run {started.number}").id
        case = None if only.case is None else cases.named(log, suite.id, only.case, started.position).id
        for outcome in only.outcomes:
            if outcome not in OUTCOMES:
                raise unknown("outcome", outcome, OUTCOMES)
        among = None
        if where := bind_conditions(log, suite, started.position, only.where):
            among = [*cases.search(log, suite.id, started.position, where=where).values()]
        cell, scored_at = (only.evaluator, only.expected, only.predicted), None
        if cell != (None, None, None):
            scored_at = trials_in_cell(log, suite, started, target, *cell)
        return suite, TrialSelection(started, target, only.outcomes, case, only.text, failures_first, among, scored_at)

    def list(self, run: RunRef, only: TrialFilter = _ALL) -> Iterator[TrialView]:
        """Iterate lazily over a run's trials, in the order of the cases."""
        suite, selection = self._select(run, only, failures_first=False)
        return map(trial_viewer(suite), trials.every(self._project.log, selection))

    def count(self, run: RunRef, only: TrialFilter = _ALL) -> int:
        """Count the run's trials that match the filter."""
        return trials.count(self._project.log, self._select(run, only)[1])

    def page(self, run: RunRef, offset: int, limit: int, only: TrialFilter = _ALL) -> tuple[TrialView, ...]:
        """Return one page of a run's trials, with failures first and errors next."""
        suite, selection = self._select(run, only)
        return tuple(map(trial_viewer(suite), trials.page(self._project.log, selection, offset, limit)))

    def failures_first(self, run: RunRef, only: TrialFilter, limit: int) -> Iterator[TrialView]:
        """Iterate lazily over at most `limit` trials, with failures first and errors next."""
        for offset in range(0, limit, _PAGE):
            yield from self.page(run, offset, min(_PAGE, limit - offset), only)

    def keys(self, run: RunRef, only: TrialFilter = _ALL) -> tuple[TrialKey, ...]:
        """Return the keys of the trials that match the filter, failures first. The `at` method reads trials by key."""
        return tuple(trials.keys(self._project.log, self._select(run, only)[1]))

    def at(self, run: RunRef, keys: Sequence[TrialKey]) -> tuple[TrialView, ...]:
        """Return the trials that have these keys."""
        suite, selection = self._select(run, _ALL)
        return tuple(map(trial_viewer(suite), trials.by_keys(self._project.log, selection.run, keys)))

    def index_of(self, run: RunRef, key: TrialKey, only: TrialFilter = _ALL) -> int | None:
        """Return a trial's index among those that match the filter, failures first, or None if it doesn't match."""
        return trials.index_of(self._project.log, self._select(run, only)[1], key)

    def get(self, run: RunRef, key: TrialKey) -> TrialDetail:
        """Return one trial in full, with its case, each evaluator's result and its trace."""
        log, (suite, selection) = self._project.log, self._select(run, _ALL)
        if not (record := trials.one(log, selection.run, key)):
            raise Refused(f"Run {selection.run.number} has no such trial.")
        id = record.executed.case
        case = cases.by_ids(log, suite.id, [id], selection.run.position)[id]
        return detail_trial(suite, case, record, lost_trace=prunings.lost_trace(log, record.executed.stream))

    def histograms(self, run: RunRef) -> dict[str, dict[str, Histogram]]:
        """Return a histogram of each numeric metric, by target and `<evaluator>.<metric>`. This reads every trial."""
        log, (suite, selection) = self._project.log, self._select(run, _ALL)
        found: dict[str, dict[str, Histogram]] = {}
        for target in (target for target in suite.targets if target.id in selection.run.targets):
            numeric = [each for each in suite.evaluators_and_checks() if each.scores(target.id) and _has_numbers(each)]
            by_id: dict[str, dict[str, Counter[float]]] = {each.id: {} for each in numeric}
            for id, metric, value, count in trials.metric_values(log, selection.run, target.id) if numeric else ():
                by_id.setdefault(group_of(id), {}).setdefault(metric, Counter())[value] += count
            found[target.name] = {
                f"{each.name}.{metric}": histogram(counts)
                for each in numeric
                for metric, counts in by_id[each.id].items()
            }
        return found


def _has_numbers(evaluator: Evaluator) -> bool:
    declared = stored_evaluator_kind(evaluator.kind).metrics
    return not declared or not all(metric.boolean for metric in declared)
