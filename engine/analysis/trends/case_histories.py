"""Reads cases' outcomes over a suite's runs, and finds the cases that are always failing, newly failing or flaky."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial

from evaltrail.domain.errors import unknown
from evaltrail.domain.results.case_history import STRIP_LENGTH, CaseHistory, CaseOutcome, Pattern, pattern_of
from evaltrail.domain.scoring.evaluation import OUTCOMES, worst
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.analysis.trends.run_kinds import calling_run, why_not_whole
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, trends
from evaltrail.eventstore.queries.runs import RunRecord
from evaltrail.eventstore.queries.trends import CaseTrial

_CASES_AT_ONCE = 10_000


class TargetHistory:
    """The outcomes of a suite's cases on one target, in the project's own runs."""

    def __init__(self, log: Log, suite: str, target: str, name: str, begun_by: int | None) -> None:
        self._log, self._suite, self.target, self.name, self._begun_by = log, suite, target, name, begun_by
        self._same_setup = cache(self._has_same_setup)
        self._places: dict[str, int] = {}
        """Each case's index in the last full run in which it was found. The next run likely has it there too."""

    def every_run(self) -> Iterator[RunRecord]:
        """Yield the target's runs, newest first."""
        for number in trends.runs_of_target(self._log, self._suite, self.target, self._begun_by):
            if record := runs.by_number(self._log, number):
                yield record

    @cached_property
    def _recent(self) -> dict[int, RunRecord]:
        """The runs that strips cover, by number: the newest ones, back to where every strip is full."""
        found, whole = {}, 0
        for record in self.every_run():
            found[record.started.number] = record
            whole += not (record.started.parent or why_not_whole(self._log, record))
            if whole == STRIP_LENGTH:
                break
        return found

    def histories(self, ids: Collection[str]) -> dict[str, CaseHistory]:
        revisions = trends.revision_positions(self._log, ids)
        outcomes = self.outcomes(revisions, list(self._recent.values()), STRIP_LENGTH)
        return {
            id: CaseHistory(self.name, tuple(own), pattern_of(own, partial(self._unchanged, revisions[id])))
            for id, own in outcomes.items()
        }

    def matching(self, pattern: Pattern) -> set[str]:
        """Return the ids of the cases that have a pattern. Only those with a failure can, so no other is read."""
        failing: dict[str, int] = {}
        for record in reversed(self._recent.values()):
            failing |= (own := trends.failing_cases(self._log, record.started, self.target))
            self._places |= {} if record.started.cases else own
        histories = (each for chunk in chunks(failing, _CASES_AT_ONCE) for each in self.histories(chunk).items())
        return {id for id, history in histories if history.pattern == pattern}

    def outcomes(
        self, revisions: Mapping[str, Sequence[int]], newest_first: Sequence[RunRecord], most: int | None
    ) -> dict[str, list[CaseOutcome]]:
        """Return each case's last `most` outcomes in these runs, oldest first. `revisions` has the cases to read."""
        found: dict[str, list[CaseOutcome]] = {id: [] for id in revisions}
        made = {record.started.number: calling_run(self._log, record).started.number for record in newest_first}
        for record in newest_first:
            run = record.started
            # A rescoring may yet turn out to be of older outputs, so a strip is full only when it starts without one.
            wanted = [
                id
                for id in (found.keys() & run.cases if run.cases else found)
                if revisions[id][0] <= run.position
                and not (most and len(own := found[id]) >= most and made[own[-1].run] == own[-1].run)
            ]
            likely = {id: None if run.cases else self._places.get(id) for id in wanted}
            trials: defaultdict[str, list[CaseTrial]] = defaultdict(list)
            for trial in trends.trials_of_cases(self._log, run, self.target, likely) if likely else ():
                trials[trial.case].append(trial)
            for id, own_trials in trials.items():
                if not run.cases:
                    self._places[id] = own_trials[0].place
                if outcome := _outcome(run.number, run.iterations, own_trials):
                    found[id].append(outcome)
        return {id: _without_older_outputs(own[::-1], made)[-(most or 0) :] for id, own in found.items()}

    def _unchanged(self, revisions: Sequence[int], first: int, second: int) -> bool:
        old, new = (bisect_right(revisions, self._recent[run].started.position) for run in (first, second))
        return old == new and self._same_setup(first, second)

    def _has_same_setup(self, first: int, second: int) -> bool:
        from evaltrail.engine.analysis.trends.suite_changes import same_setup  # The kinds are slow to import.

        return same_setup(self._log, self._recent[first], self._recent[second], self.target)


def target_histories(log: Log, suite: Suite, target: str | None, begun_by: int | None) -> list[TargetHistory]:
    """Return the history of each of a suite's targets, or of the one with this name."""
    chosen = [each for each in suite.targets if target in (None, each.name)]
    if target is not None and not chosen:
        raise unknown("target", target, [each.name for each in suite.targets])
    return [TargetHistory(log, suite.id, each.id, each.name, begun_by) for each in chosen]


def _outcome(run: int, iterations: int, trials: Sequence[CaseTrial]) -> CaseOutcome | None:
    """Return a case's outcome in a run, or None unless all its iterations are scored."""
    outcomes = [OUTCOMES[trial.rank] for trial in trials if trial.rank < len(OUTCOMES)]
    if len(outcomes) < iterations:
        return None
    outcome = outcomes[0] if iterations == 1 else worst(outcomes)
    if outcome in ("passed", "unscored"):
        return CaseOutcome(run, outcome)
    outage = outcome == "error" and all(trial.outage for trial in trials if OUTCOMES[trial.rank] == "error")
    return CaseOutcome(run, outcome, "passed" in outcomes, outage)


def _without_older_outputs(outcomes: Sequence[CaseOutcome], made: Mapping[int, int]) -> list[CaseOutcome]:
    """Drop each rescoring of outputs that are older than those of the outcome before it."""
    kept: list[CaseOutcome] = []
    for outcome in outcomes:
        if not kept or made[outcome.run] >= made[kept[-1].run]:
            kept.append(outcome)
    return kept
