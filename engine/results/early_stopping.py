"""Reads the evidence of a run with `--until-decided`, and gives a decided run its gate."""

from collections.abc import Sequence
from dataclasses import replace

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.decisions import Decision, EarlyStopping, Evidence
from evaltrail.domain.results.figures import is_cost_known
from evaltrail.domain.results.summary import TargetSummary, summarize
from evaltrail.domain.results.tally import Tally
from evaltrail.domain.suite.model import Gate, Suite, Target
from evaltrail.engine.results.decision_wording import decision_in_words, missed_pass_rate
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs


def read_stopping(log: Log, run: RunStarted, suite: Suite) -> EarlyStopping:
    names, latest = suite.names(), {}
    intervals: dict[str, dict[int, tuple[int, float, float]]] = {}
    for counted in runs.evidence(log, run):
        for id, stored in counted.targets.items():
            found = latest[names[id]] = Evidence.from_json(stored)
            if found.cases and found.low is not None and found.high is not None:
                intervals.setdefault(names[id], {})[found.cases] = found.cases, found.low, found.high
    by_name = {name: list(each.values()) for name, each in intervals.items()}
    return EarlyStopping(run.margin or 0, run.seed or 0, latest, by_name)


def with_savings(stopping: EarlyStopping, targets: Sequence[TargetSummary], scored: int, trials: int) -> EarlyStopping:
    stopping = replace(stopping, calls_saved=trials - scored)
    known = sum(each.known_cost for target in targets for each in target.spendings)
    if not (known and scored):
        return stopping
    cost = known * stopping.calls_saved / scored
    return replace(stopping, cost_saved=cost) if is_cost_known(targets) else replace(stopping, cost_saved_at_least=cost)


def decision_of(stopping: EarlyStopping, status: str) -> Decision | None:
    """Return the decision of the whole run, which is that of its worst target. A run that is unfinished has none."""
    if status != "decided":
        return "undecided" if status == "completed" else None
    return "worse" if any(each.decision == "worse" for each in stopping.evidence.values()) else "within_margin"


def decided_failures(suite: Suite, target: Target, tally: Tally, stopping: EarlyStopping) -> list[str]:
    """Say how a target of a decided run fails its own gate and its comparison."""
    evidence, least = stopping.evidence[target.name], suite.gate.min_pass_rate
    # The rate of the cases that were run says nothing certain about a minimum, but any failure breaks the default gate.
    certain = suite if least is None else replace(suite, gate=Gate(min_pass_rate=0))
    failures = list(summarize(certain, target, tally).gate_failures)
    if least is not None and evidence.pass_rate_met is False:
        failures.append(missed_pass_rate(least))
    if evidence.decision == "worse":
        failures.append(decision_in_words(evidence, stopping.margin))
    return failures
