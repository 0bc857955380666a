"""Checks that a run still meets the gate conditions and `must_pass` cases that its baseline met.

The conditions are checked against the run's outputs under the baseline's rules, on the baseline's cases. So a harder
suite may set a lower `min_pass_rate`. A case that the run lacks, or that can't be scored, keeps the baseline's result.
If the target may have changed, a `min_pass_rate`, pass^k or pass@k is also checked with removed and unscorable cases
counted as failed.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from evaltrail.domain.results.class_gate import thresholds
from evaltrail.domain.results.classification import StoredFigures
from evaltrail.domain.results.summary import summarize
from evaltrail.domain.results.tally import FinishedTrial, Tally
from evaltrail.domain.results.verdicts import Result, combine_results
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.suite.measures import is_measure, k_of
from evaltrail.domain.suite.model import Gate, Suite
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.paired_trials import PairedTrial
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.runner.baseline.class_thresholds import missed_class_thresholds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, runs


def unmet_conditions(
    log: Log, inputs: VerdictInputs, unchecked: int, figures: Mapping[str, StoredFigures]
) -> list[str]:
    """Describe each gate condition that the baseline met and the run misses, unless the run's own gate reports it.

    `figures` are those of the run's own `classification` evaluators.
    """
    baseline, run = inputs.scoring.sides
    theirs, ours = (runs.tallies(log, side.run)[side.target.id] for side in (baseline, run))
    met = [gate for gate in _single_conditions(baseline.suite) if not _failures(baseline, gate, theirs)]
    own = summarize(run.suite, run.target, ours, figures=figures).gate_failures
    failures = []
    if may_differ := unchecked or not _is_same_test(inputs):
        of_classes = missed_class_thresholds(log, inputs.scoring, at_worst=bool(unchecked))
        failures += [each for each in of_classes if each not in own]
    if met and may_differ:
        found = _WhatIfTotals(log, inputs, ours)
        for gate in met:
            gate = _per_call(gate, theirs.finished) if ours.finished > theirs.finished else gate
            missed = _failures(baseline, gate, found.attempts if _is_on_attempts(gate) else found.tally)
            failures += [each for each in missed if each not in own]
            at_worst = [] if missed else list(found.failures_at_worst(gate))
            # `unchecked` has only cases that passed as a whole, but any attempt that passed adds to pass^k and pass@k.
            if at_worst and (unchecked or (_is_on_attempts(gate) and inputs.target_change)):
                failures += at_worst
    return list(map(by_baseline, (*failures, *must_pass_failures(log, inputs.scoring, lambda: inputs.target_change))))


def by_baseline(failure: str) -> str:
    return f"by the baseline's gate and rules, {failure}"


def least_pass_rate(gate: Gate) -> float:
    """Return the lowest pass rate that a gate without thresholds on metrics allows. By default, no case may fail."""
    return 1.0 if gate.min_pass_rate is None else gate.min_pass_rate


def least_pass_rate_met(log: Log, baseline: Side) -> float | None:
    """Return the `least_pass_rate` of a baseline's gate, or None if the baseline itself missed it."""
    gate, tally = baseline.suite.gate, runs.tallies(log, baseline.run)[baseline.target.id]
    return None if _failures(baseline, Gate(gate.min_pass_rate), tally) else least_pass_rate(gate)


def _single_conditions(suite: Suite) -> Iterator[Gate]:
    """Yield a gate for each condition that a run's totals can decide, which those on classification figures can't."""
    gate = suite.gate
    of_classes = {f"{each.id}.{metric}" for each in suite.evaluators for metric in thresholds(gate, each)}
    if gate.min_pass_rate is not None or not gate.metrics:
        yield Gate(gate.min_pass_rate)
    yield from (Gate(metrics={name: objective}) for name, objective in gate.metrics.items() if name not in of_classes)


def _failures(side: Side, gate: Gate, tally: Tally) -> tuple[str, ...]:
    return summarize(replace(side.suite, gate=gate), side.target, replace(tally, must_pass_missed=0)).gate_failures


def _is_on_attempts(gate: Gate) -> bool:
    return any(map(k_of, gate.metrics))


def _per_call(gate: Gate, trials: int) -> Gate:
    """Turn a gate's limit on total cost into one on mean cost per trial, since a run with more cases costs more."""
    if not isinstance(total := gate.metrics.get("cost.total"), dict):
        return gate
    return Gate(metrics={"cost.mean": {bound: limit / trials for bound, limit in total.items()}})


def _is_same_test(inputs: VerdictInputs) -> bool:
    """True if both runs have the same cases, gate and rules, so that the run's own gate has checked everything."""
    matching, (baseline, run) = inputs.matching, inputs.scoring.sides
    same_cases = not (matching.removed or matching.added or any(matching.left_out))
    same_floor = baseline.suite.gate.min_pass_rate == run.suite.gate.min_pass_rate
    same_gate = same_floor and _named_conditions(baseline) == _named_conditions(run)
    same_rules = not inputs.scoring.differing and all(
        rule.equivalent and rule.equivalent.evaluator.name == rule.own.evaluator.name
        for rule in inputs.scoring.rules[0]
    )
    return same_cases and same_gate and same_rules


def _named_conditions(side: Side) -> dict[tuple[str, str], Json]:
    names, keys = side.suite.names(), ((*key.partition(".")[::2], key) for key in side.suite.gate.metrics)
    return {(id if is_measure(key) else names[id], metric): side.suite.gate.metrics[key] for id, metric, key in keys}


class _WhatIfTotals:
    """Totals a run's results as if it had its baseline's cases and rules. Latency and cost stay the run's own."""

    def __init__(self, log: Log, inputs: VerdictInputs, ours: Tally) -> None:
        self._scoring, self._baseline = inputs.scoring, inputs.scoring.sides[0]
        self.tally = replace(ours, finished=0, outcomes={}, attempts={}, target_errors=0, lapses={}, metrics={})
        self.attempts = Tally()
        """The outcomes for pass^k and pass@k. A case that the run has gets none of the baseline's extra iterations."""
        self._attempts_at_worst = Tally()
        self._removed = set(inputs.matching.removed)
        self._unscored: Counter[str] = Counter()
        """The number of trials that each evaluator could not score, by evaluator id."""
        self._unchecked_passes = inputs.matching.count_passed(inputs.matching.removed)
        """The number of removed or unscorable cases that count as passed only because the baseline passed them."""
        self._turned_off = 0
        """The number of cases that passed in the baseline, but to whose new output no baseline objective applies."""
        partners = dict(inputs.matching.pairs)
        for chunk in chunks(range(len(inputs.matching.pairing.first.ids))):
            self._count(log, chunk, partners)

    def failures_at_worst(self, gate: Gate) -> Iterator[str]:
        if gate.min_pass_rate is not None:
            outcomes = Counter(self.tally.outcomes)
            outcomes.update(passed=-self._unchecked_passes, failed=self._unchecked_passes + self._turned_off)
            for failure in _failures(self._baseline, gate, replace(self.tally, outcomes=outcomes)):
                yield f"with the unchecked cases taken as failed, {failure}"
        if _is_on_attempts(gate):
            for failure in _failures(self._baseline, gate, self._attempts_at_worst):
                yield f"with the unchecked cases taken as failed, {failure}"
        for id, _, metric in (key.partition(".") for key in gate.metrics):
            if count := self._unscored[id]:
                yield f"{self._baseline.suite.names()[id]}.{metric} could not be checked on {counted(count, 'output')}"

    def _count(self, log: Log, indexes: Sequence[int], partners: Mapping[int, int]) -> None:
        scoring, results = self._scoring, self._scoring.matching.pairing.first
        places = [results.places[index] for index in indexes]
        stored = comparing.stored_trials(log, self._baseline.run, self._baseline.target.id, places, outputs=False)
        paired = {a: trials for (a, _), trials in scoring.trials([(a, partners[a]) for a in indexes if a in partners])}
        for index, place in zip(indexes, places, strict=True):
            finished, now = {}, []
            for at, outcome in enumerate(results.outcomes[index], 1):
                if outcome:
                    metrics, lapses, *_ = loads(stored[place, at].scores or "[{},{}]")
                    finished[at] = FinishedTrial(outcome, stored[place, at].scores is None, metrics, lapses or {})
            passed = combine_results(each.outcome for each in finished.values()) == "passed"
            before = {at: each.outcome for at, each in finished.items()}
            for trial in paired.get(index, ()):
                result, finished[trial.iteration] = self._rescored(trial, finished[trial.iteration])
                now.append(result)
            self._unchecked_passes += passed and combine_results(now) == "unknown"
            self._turned_off += passed and bool(now) and combine_results(now) == "unscored"
            self.tally.count_case(list(finished.values()), must_pass=False)
            iterations = [trial.iteration for trial in paired.get(index, ())]
            outcomes = [finished[at].outcome for at in iterations or finished]
            self.attempts.count_case(_as_trials(outcomes), must_pass=False)
            if iterations:
                outcomes = [_at_worst(result, before[at]) for at, result in zip(iterations, now, strict=True)]
            elif index in self._removed:
                outcomes = [_at_worst("unknown", outcome) for outcome in outcomes]
            self._attempts_at_worst.count_case(_as_trials(outcomes), must_pass=False)

    def _rescored(self, trial: PairedTrial, before: FinishedTrial) -> tuple[Result, FinishedTrial]:
        if trial.stored[1].scores is None:
            return "error", FinishedTrial("error", erred=True, metrics={}, lapses={})
        rules = self._scoring.rules_for(trial, 0)
        scores = [self._scoring.scores(trial, rule) for rule in rules]
        metrics, lapses = dict(before.metrics), dict(before.lapses)
        for id, (_, score) in zip((rule.own.id for rule in rules), scores, strict=True):
            if score is None:
                self._unscored[id] += 1
            else:
                metrics[id] = score.metrics
                lapses = {key: lapse for key, lapse in (lapses | {id: score.lapse}).items() if lapse}
        result = self._scoring.results_under(trial, rules, scores)[1]
        outcome = before.outcome if result == "unknown" else "error" if result == "outage" else result
        return result, FinishedTrial(outcome, erred=False, metrics=metrics, lapses=lapses)


def _at_worst(result: Result, before: Outcome) -> Outcome:
    """Return an attempt's outcome, counting it as failed if the baseline had an outcome for it and the run has none."""
    if result == "unknown" or result == "unscored":
        return "unscored" if before == "unscored" else "failed"
    return "error" if result == "outage" else result


def _as_trials(outcomes: Sequence[Outcome]) -> list[FinishedTrial]:
    return [FinishedTrial(outcome, erred=False, metrics={}, lapses={}) for outcome in outcomes]


def must_pass_failures(log: Log, scoring: CrossScoring, target_change: Callable[[], object]) -> Iterator[str]:
    matching, (baseline, _) = scoring.matching, scoring.sides
    places, results = set(comparing.must_pass_places(log, baseline.run, baseline.target.id)), matching.pairing.first
    met = {index for index, place in enumerate(results.places) if place in places and matching.count_passed([index])}
    now = _results(scoring, met)
    unchecked = len(met.intersection(matching.removed)) + list(now.values()).count("unknown")
    if missed := sum(result not in ("passed", "unknown") for result in now.values()):
        yield f"{counted(missed, 'must-pass case')} did not pass"
    if unchecked and target_change():
        yield f"{counted(unchecked, 'must-pass case')} could not be checked, being removed or without a score"


def _results(scoring: CrossScoring, indexes: Collection[int]) -> Mapping[int, Result]:
    """Score the run's outputs for these cases by the baseline's rules, except its own failed `must_pass` cases."""
    found, outcomes = {}, scoring.matching.pairing.second.outcomes
    for (a, b), trials in scoring.trials([pair for pair in scoring.matching.pairs if pair[0] in indexes]):
        if not trials[0].stored[1].must_pass or combine_results(filter(None, outcomes[b])) == "passed":
            found[a] = combine_results(scoring.apply(trial, scoring.rules_for(trial, 0))[1] for trial in trials)
    return found
