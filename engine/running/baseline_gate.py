"""The baseline's gate is a rule too: a run must meet each condition and `must_pass` that the baseline met.

The conditions are held against the run's outputs under the baseline's rules, on the baseline's cases. So a harder
test can come with a lower floor. A case that the run lacks, or that can't be scored, keeps the baseline's result.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from evaltrail.domain.jsontext import Json, loads
from evaltrail.domain.measures import MEASURES
from evaltrail.domain.suite import Gate
from evaltrail.domain.summary import summarize
from evaltrail.domain.tally import Finished, Tally
from evaltrail.domain.verdicts import Result, combined
from evaltrail.domain.wording import counted
from evaltrail.engine.chunking import chunks
from evaltrail.engine.comparing.cross_scoring import CrossScoring, PairedTrial
from evaltrail.engine.comparing.judging import Judging
from evaltrail.engine.comparing.sides import Side
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, runs


def unmet_conditions(log: Log, judging: Judging) -> list[str]:
    """A clause for each, leaving out what the run's own gate reports already."""
    baseline, run = judging.scoring.sides
    theirs, ours = (runs.tallies(log, side.run)[side.target.id] for side in (baseline, run))
    met = [gate for gate in _single_conditions(baseline.suite.gate) if not _failures(baseline, gate, theirs)]
    failures = []
    if met and not _is_same_test(judging):
        tally = _under_baseline_rules(log, judging.scoring, ours)
        more_trials = ours.finished > theirs.finished
        gates = (_per_call(gate, theirs.finished) if more_trials else gate for gate in met)
        own = summarize(run.suite, run.target, ours).gate_failures
        failures = [each for gate in gates for each in _failures(baseline, gate, tally) if each not in own]
    return [f"by the baseline's gate and rules, {each}" for each in (*failures, *_must_pass_failures(log, judging))]


def _single_conditions(gate: Gate) -> Iterator[Gate]:
    if gate.min_pass_rate is not None or not gate.metrics:
        yield Gate(gate.min_pass_rate)
    yield from (Gate(metrics={name: objective}) for name, objective in gate.metrics.items())


def _failures(side: Side, gate: Gate, tally: Tally) -> tuple[str, ...]:
    return summarize(replace(side.suite, gate=gate), side.target, replace(tally, must_pass_missed=0)).gate_failures


def _per_call(gate: Gate, trials: int) -> Gate:
    """More cases cost more, so a limit on the total becomes one on each call."""
    if not isinstance(total := gate.metrics.get("cost.total"), dict):
        return gate
    return Gate(metrics={"cost.mean": {bound: limit / trials for bound, limit in total.items()}})


def _is_same_test(judging: Judging) -> bool:
    """If it is, the run's own gate has checked all the conditions."""
    matching, (baseline, run) = judging.matching, judging.scoring.sides
    same_cases = not (matching.removed or matching.added or any(matching.left_out))
    same_gate = baseline.suite.gate.min_pass_rate == run.suite.gate.min_pass_rate and _named(baseline) == _named(run)
    same_rules = not judging.scoring.differing and all(
        rule.twin and rule.twin.evaluator.name == rule.own.evaluator.name for rule in judging.scoring.rules[0]
    )
    return same_cases and same_gate and same_rules


def _named(side: Side) -> dict[tuple[str, str], Json]:
    names, keys = side.suite.names(), ((*key.partition(".")[::2], key) for key in side.suite.gate.metrics)
    return {(id if key in MEASURES else names[id], metric): side.suite.gate.metrics[key] for id, metric, key in keys}


def _under_baseline_rules(log: Log, scoring: CrossScoring, ours: Tally) -> Tally:
    """The baseline's cases with this run's results, and this run's latencies and costs."""
    baseline, results, partners = scoring.sides[0], scoring.matching.pairing.first, dict(scoring.matching.pairs)
    tally = replace(ours, finished=0, outcomes={}, target_errors=0, lapses={}, metrics={})
    for chunk in chunks(range(len(results.ids))):
        places = [results.places[index] for index in chunk]
        stored = comparing.stored_trials(log, baseline.run, baseline.target.id, places, outputs=False)
        paired = {a: trials for (a, _), trials in scoring.trials([(a, partners[a]) for a in chunk if a in partners])}
        for index, place in zip(chunk, places, strict=True):
            finished = {}
            for at, outcome in enumerate(results.outcomes[index], 1):
                if outcome:
                    metrics, lapses, *_ = loads(stored[place, at].scores or "[{},{}]")
                    finished[at] = Finished(outcome, stored[place, at].scores is None, metrics, lapses or {})
            for trial in paired.get(index, ()):
                finished[trial.iteration] = _rescored(scoring, trial, finished[trial.iteration])
            tally.count_case(list(finished.values()), must_pass=False)
    return tally


def _rescored(scoring: CrossScoring, trial: PairedTrial, before: Finished) -> Finished:
    if trial.stored[1].scores is None:
        return Finished("error", True, {}, {})
    rules = scoring.rules[0]
    scores = [scoring.scores(trial, rule) for rule in rules]
    metrics, lapses = dict(before.metrics), dict(before.lapses)
    for rule, (_, score) in zip(rules, scores, strict=True):
        if score:
            metrics[rule.own.id] = score.metrics
            lapses = {id: lapse for id, lapse in (lapses | {rule.own.id: score.lapse}).items() if lapse}
    result = scoring.results_under(trial, rules, scores)[1]
    return Finished(
        before.outcome if result == "unknown" else "error" if result == "outage" else result, False, metrics, lapses
    )


def _must_pass_failures(log: Log, judging: Judging) -> Iterator[str]:
    matching, (baseline, _) = judging.matching, judging.scoring.sides
    places, results = set(comparing.must_pass_places(log, baseline.run, baseline.target.id)), matching.pairing.first
    met = {index for index, place in enumerate(results.places) if place in places and matching.passing([index])}
    now = _results(judging, met)
    unchecked = len(met.intersection(matching.removed)) + list(now.values()).count("unknown")
    if missed := sum(result not in ("passed", "unknown") for result in now.values()):
        yield f"{counted(missed, 'must-pass case')} did not pass"
    if unchecked and judging.target_change:
        yield f"{counted(unchecked, 'must-pass case')} could not be checked, being removed or without a score"


def _results(judging: Judging, indexes: Collection[int]) -> Mapping[int, Result]:
    """Of these cases of the baseline, under its rules. A case that fails the run's own `must_pass` is left out."""
    scoring, found = judging.scoring, {}
    rules, outcomes = scoring.rules[0], judging.matching.pairing.second.outcomes
    for (a, b), trials in scoring.trials([pair for pair in judging.matching.pairs if pair[0] in indexes]):
        if not trials[0].stored[1].must_pass or combined(filter(None, outcomes[b])) == "passed":
            each = (
                scoring.results_under(trial, rules, [scoring.scores(trial, rule) for rule in rules]) for trial in trials
            )
            found[a] = combined(result for _, result in each)
    return found
