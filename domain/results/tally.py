"""Keeps one target's running totals in one run, so that a summary never has to read the trials."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from evaltrail.domain.events.runs import Lapse
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.stats.latencies import Latencies
from evaltrail.domain.suite.checks import group_of
from evaltrail.domain.suite.objectives import Metric

# Sums are fixed-point integers in units of 2**-100, so they are exact. The result doesn't depend on the order in which
# trials finish, or on a case being subtracted and added again with one more iteration.
_BITS = 100
_ONE = 1 << _BITS

Payer: TypeAlias = Literal["usage", "judge_usage", "user_usage"]
"""The field of a `Tally` that some tokens and cost are added to."""


def _fixed(number: float) -> int:
    return int(math.ldexp(number, _BITS))


class FinishedTrial(NamedTuple):
    """The fields of a scored trial that are needed to update a target's running totals."""

    outcome: Outcome
    erred: bool
    """True if the trial has no output, because the target's call or its simulated user failed."""
    metrics: dict[str, dict[str, Metric]]
    lapses: dict[str, Lapse]
    user_erred: bool = False


@dataclass(slots=True)
class Moments:
    count: int = 0
    booleans: int = 0
    total: int = 0
    squares: int = 0

    @property
    def mean(self) -> float | None:
        return self.total / (self.count << _BITS) if self.count else None

    @property
    def variance(self) -> float:
        pairs = self.count * (self.count - 1)
        return (self.count * self.squares - self.total**2) / (pairs << 2 * _BITS) if pairs else 0.0


@dataclass(slots=True)
class CaseTally:
    """The totals of one case's finished trials on one target, so that adding a trial doesn't read the others."""

    outcomes: dict[Outcome, int] = field(default_factory=dict)
    erred: int = 0
    """The number of trials that have no output."""
    user_erred: int = 0
    evaluations: dict[str, dict[str, int]] = field(default_factory=dict)
    """How often each evaluator `scored` a trial with an output, or had each lapse, by its id or its group's."""
    erred_evaluations: dict[str, dict[str, int]] = field(default_factory=dict)
    """The same for the trials that have no output."""
    metrics: dict[str, dict[str, Moments]] = field(default_factory=dict)
    """The sums of each metric, without `squares`. Several checks of one group count as several iterations do."""

    @classmethod
    def from_text(cls, stored: str) -> "CaseTally":
        return msgspec.json.decode(stored, type=cls)

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()

    def count_trial(self, trial: FinishedTrial, sign: int = 1) -> None:
        """Add a trial or, if `sign` is -1, subtract one that was added."""
        self.outcomes[trial.outcome] = self.outcomes.get(trial.outcome, 0) + sign
        self.erred += sign * trial.erred
        self.user_erred += sign * trial.user_erred
        evaluations = self.erred_evaluations if trial.erred else self.evaluations
        for id, result in [*trial.lapses.items(), *((id, "scored") for id in trial.metrics)]:
            counts = evaluations.setdefault(group_of(id), {})
            counts[result] = counts.get(result, 0) + sign
        for id, values in trial.metrics.items():
            metrics = self.metrics.setdefault(group_of(id), {})
            for name, value in values.items():
                sums = metrics.get(name) or metrics.setdefault(name, Moments())
                sums.count += sign
                sums.booleans += sign * isinstance(value, bool)
                sums.total += sign * _fixed(value)

    def lapses(self) -> Iterator[tuple[str, Lapse]]:
        """Yield each evaluator's worst lapse. An evaluator that scored any trial has not skipped the case."""
        # An evaluator's errors include all cases without an output. A group of checks has only those of its own cases.
        for evaluator, counts in (self.erred_evaluations if self.erred else self.evaluations).items():
            if counts.get("error"):
                yield evaluator, "error"
            elif counts.get("unusable"):
                yield evaluator, "unusable"
            elif counts.get("skipped") and not counts.get("scored"):
                yield evaluator, "skipped"


@dataclass(slots=True)
class Tally:
    executed: int = 0
    finished: int = 0
    """The number of trials that have been scored. `outcomes`, `lapses` and `metrics` count cases instead."""
    outcomes: dict[str, int] = field(default_factory=dict)
    attempts: dict[str, int] = field(default_factory=dict)
    """How many cases with several attempts have each result, written like "3/4" for 3 passes in 4 attempts."""
    target_errors: int = 0
    """The number of cases in which some trial has no output, whether the target or its simulated user failed."""
    user_errors: int = 0
    must_pass_missed: int = 0
    lapses: dict[str, dict[str, int]] = field(default_factory=dict)
    """How many cases each evaluator erred on, skipped or found unusable, by evaluator id and then by reason."""
    metrics: dict[str, dict[str, Moments]] = field(default_factory=dict)
    usage: dict[str, Moments] = field(default_factory=dict)
    """The target's tokens and cost, summed over all attempts because each was paid for."""
    judge_usage: dict[str, Moments] = field(default_factory=dict)
    """The judges' tokens and cost. Each sum's `count` is the number of replies that it covers."""
    user_usage: dict[str, Moments] = field(default_factory=dict)
    """The tokens and cost of a conversation's simulated user."""
    judgings: dict[str, list[int]] = field(default_factory=dict)
    """Maps each judge's id to its totals: [number of trials with token counts, input tokens, output tokens]."""
    silent: int = 0
    """The number of successful calls for which the target reported neither tokens nor cost."""
    latencies: Latencies = field(default_factory=Latencies)
    reused: int = 0
    reused_scores: int = 0
    """The number of judges' scores that were copied from earlier runs. `reused` counts copied outputs."""
    reused_usage: dict[str, Moments] = field(default_factory=dict)
    reused_silent: int = 0
    """The number of reused calls to the target that reported neither tokens nor cost."""

    @classmethod
    def from_text(cls, stored: str) -> "Tally":
        return msgspec.json.decode(stored, type=cls)

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()

    def count_call(self, latency: float | None, usage: dict[str, float] | None) -> None:
        """Count one call to the target. `latency` is None if the call failed."""
        if latency is not None:
            self.latencies.add(latency)
            self.silent += not usage
        if usage:
            self.spend(usage)

    def count_copy(self, latency: float | None, usage: dict[str, float] | None) -> None:
        """Count a call whose output came from an earlier run. That run paid, so the usage goes to `reused_usage`."""
        copied = Tally(usage=self.reused_usage, latencies=self.latencies)
        copied.count_call(latency, usage)
        self.reused_silent += copied.silent

    def count_judging(self, evaluator: str, usage: dict[str, float]) -> None:
        self.spend(usage, "judge_usage")
        if "input_tokens" in usage:
            more = 1, int(usage["input_tokens"]), int(usage.get("output_tokens", 0))
            before = self.judgings.get(group := group_of(evaluator), (0, 0, 0))
            self.judgings[group] = [sum(pair) for pair in zip(before, more, strict=True)]

    def including_reused(self) -> "Tally":
        """Return these totals with reused calls' tokens and cost added, since the gate's cost limits cover them too."""
        usage = {}
        for name in self.usage.keys() | self.reused_usage.keys():
            paid, spared = self.usage.get(name, Moments()), self.reused_usage.get(name, Moments())
            usage[name] = Moments(count=paid.count + spared.count, total=paid.total + spared.total)
        return replace(self, usage=usage, silent=self.silent + self.reused_silent)

    def spend(self, amounts: dict[str, float], payer: Payer = "usage") -> None:
        usage, replies = getattr(self, payer), int(amounts.get("replies", 1))
        for name, amount in (amounts | {"replies": replies}).items():
            sums = usage.get(name) or usage.setdefault(name, Moments())
            sums.count += replies
            sums.total += _fixed(amount)

    def spent(self, payer: Payer = "usage", *, billed: bool = False) -> Spending | None:
        """Return the tokens and cost of the target, its judges or its user. `billed` means that no call is free."""
        usage, silent = getattr(self, payer), self.silent if payer == "usage" else 0
        if not usage and not (billed and silent):
            return None
        names = "replies", "input_tokens", "output_tokens", "cost"
        stated, read, written, cost = (usage.get(name, Moments()) for name in names)
        replies, dollars = stated.count + silent, cost.total / _ONE if cost.count else None
        unpriced = replies - cost.count
        return Spending(
            replies,
            read.total >> _BITS if read.count else None,
            written.total >> _BITS if written.count else None,
            cost=None if unpriced else dollars,
            uncounted=replies - max(read.count, written.count),
            unpriced=unpriced,
            cost_at_least=dollars if unpriced else None,
        )

    def count_case(self, trials: Sequence[FinishedTrial], must_pass: bool, sign: int = 1) -> None:
        """Add one case's finished trials to the totals or, if `sign` is -1, subtract them."""
        if len(trials) == 1 and not (trials[0].erred or trials[0].lapses or "#" in "".join(trials[0].metrics)):
            # Most cases have one such trial, which needs no totals of its own.
            self._count_outcome(trials[0].outcome, 1, must_pass, sign)
            for evaluator, metrics in trials[0].metrics.items():
                for name, value in metrics.items():
                    self._count_metric(evaluator, name, _fixed(value), sign, boolean=type(value) is bool)
            return
        case = CaseTally()
        for trial in trials:
            case.count_trial(trial)
        self.count_case_tally(case, must_pass, sign)

    def count_case_tally(self, case: CaseTally, must_pass: bool, sign: int = 1) -> None:
        """Add one case's totals or, if `sign` is -1, subtract them."""
        if not (finished := sum(case.outcomes.values())):
            return
        self._count_outcome(worst(each for each, count in case.outcomes.items() if count), finished, must_pass, sign)
        if (made := finished - case.outcomes.get("unscored", 0)) > 1:
            result = f"{case.outcomes.get('passed', 0)}/{made}"
            if count := self.attempts.pop(result, 0) + sign:
                self.attempts[result] = count
        if case.erred:
            self.target_errors += sign
            self.user_errors += sign * bool(case.user_erred)
        for evaluator, lapse in case.lapses():
            counts = self.lapses.setdefault(evaluator, {})
            counts[lapse] = counts.get(lapse, 0) + sign
        for evaluator, metrics in case.metrics.items():
            for name, sums in metrics.items():
                if sums.count:
                    mean = sums.total // sums.count
                    self._count_metric(evaluator, name, mean, sign, boolean=sums.booleans == sums.count)

    def cases_by_attempts(self) -> Counter[tuple[int, int]]:
        """Count the cases by (passed attempts, attempts). An attempt is a trial that passed, failed or erred."""
        outcomes = Counter(self.outcomes)
        # The cases with one attempt are the rest of `outcomes`, so a run without iterations keeps no count of its own.
        cases = Counter({(1, 1): outcomes["passed"], (0, 1): outcomes["failed"] + outcomes["error"]})
        for result, count in self.attempts.items():
            passed, made = map(int, result.split("/"))
            cases[passed, made] += count
            cases[int(passed == made), 1] -= count
        return +cases

    def _count_outcome(self, outcome: Outcome, trials: int, must_pass: bool, sign: int) -> None:
        self.finished += sign * trials
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + sign
        self.must_pass_missed += sign * (must_pass and outcome != "passed")

    def _count_metric(self, evaluator: str, name: str, value: int, sign: int, *, boolean: bool) -> None:
        metrics = self.metrics.setdefault(evaluator, {})
        sums = metrics.get(name) or metrics.setdefault(name, Moments())
        sums.count += sign
        sums.booleans += sign * boolean
        sums.total += sign * value
        sums.squares += sign * value * value
