"""Scores the first run's outputs with the second run's evaluators, without calling a model or the user's code."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from evaltrail.domain.results.explaining.counterfactuals import ScoreRequest
from evaltrail.domain.results.explaining.relevant_settings import CHECKS
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import loads
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching, Pair
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.pairing import Pairing
from evaltrail.engine.analysis.comparing.rules import Rule
from evaltrail.engine.analysis.comparing.scores import Rescorings, Score, cross_scores, scope_with_output
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.explaining import Execution


class TrialToScore(NamedTuple):
    """One of the first run's trials, to be scored by the second run's evaluators."""

    pair: Pair
    case: str
    iteration: int
    execution: Execution
    partner: Execution
    """The second run's execution for the same case and iteration."""
    values: tuple[str | None, str | None]
    """The case's values in the first run and in the second, each as JSON, or None where they were erased."""
    edited: frozenset[str]


class CounterfactualScorer:
    def __init__(self, log: Log, changes: SettingChanges, pairing: Pairing) -> None:
        self._log, self._changes, self._pairing = log, changes, pairing
        self._rescorings = Rescorings(log, changes.first)
        columns = changes.second.suite.columns_by_id()
        self._columns = {"second": columns, "first": dict(columns)}
        earlier = changes.first.suite.columns_by_id()
        for name in changes.retyped:
            old, new = changes.columns[name]
            self._columns["first"][new] = replace(earlier[old], id=new, name=name)

    def outcome(self, trial: TrialToScore, request: ScoreRequest) -> Outcome | None:
        """Return the outcome that a second-run evaluator gives a first-run trial, or None if it can't be known."""
        index, whose = request
        if index == len(self._changes.rules[1]):
            return self._by_checks(trial, whose)
        rule = self._changes.rules[1][index].moved
        if (case := self._case(trial, whose)) is None:
            return None
        if not rule.needs_io and rule.scorer:
            position, output = trial.execution.position, trial.execution.output
            if scope := scope_with_output(self._log, case, self._changes.first, position, output, rule):
                return rule.scorer.evaluate(scope).outcome
        if rule.skips(case):
            return "unscored"
        as_in_second = whose == "second" or trial.edited.isdisjoint(self._changes.evaluator_reads[index].columns)
        for score in self._stored(trial, rule, case, as_in_second):
            if (result := score.result(rule)) not in ("outage", "unknown"):
                return result
        return None

    @cached_property
    def _scoring(self) -> CrossScoring:
        assert self._log.file
        return CrossScoring(self._log, CaseMatching(self._log, self._log.file.parents[1], self._pairing))

    def _by_checks(self, trial: TrialToScore, whose: str) -> Outcome | None:
        """Return the outcome that the second run's checks of a case give a first-run trial, as a verdict finds it."""
        assert self._changes.check_reads
        if whose == "first" and not trial.edited.isdisjoint(self._changes.check_reads.columns):
            return None  # No run has the case's old checks with the suite's new defaults.
        [(_, trials)] = self._scoring.trials([trial.pair])
        paired = next(each for each in trials if each.iteration == trial.iteration)
        if CHECKS in trial.edited and not paired.edited:
            return None  # A verdict takes it for another case, and so has no such scores.
        result = self._scoring.apply(paired, self._scoring.checks_for(paired, 1))[0]
        return None if result in ("outage", "unknown") else result

    def _case(self, trial: TrialToScore, whose: str) -> Scope | None:
        old, new = trial.values
        if old is None or new is None:
            return None
        values = loads(new)
        if whose == "first" and trial.edited:
            were = loads(old)
            columns = (self._changes.columns[name] for name in trial.edited - {CHECKS})
            values |= {now: were.get(was) for was, now in columns}
        return Scope(self._columns[whose], values)

    def _stored(self, trial: TrialToScore, rule: Rule, case: Scope, as_in_second: bool) -> Iterator[Score]:
        """Yield a second-run evaluator's stored scores of a first-run trial: a baseline gate's, then rescorings'."""
        old, new, sides = trial.execution, trial.partner, (self._changes.first, self._changes.second)
        crossed = cross_scores(self._log, sides, [old.stream, new.stream]) if as_in_second else {}
        found = [
            *crossed.get((old.id, new.id), {}).get((1, 0, rule.id), ()),
            *self._rescorings.scores(rule, case, trial.case, trial.iteration, old.origin),
        ]
        return (score for score in found if score.prompt_version == rule.prompt_version)
