"""Decides when the cases seen so far settle a target's comparison with its baseline, and its gate.

A decision has to hold whatever the unknown outcomes are. If they leave it open, the run goes on to the usual verdict.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from evaltrail.domain.events.runs import Owner
from evaltrail.domain.results.decisions import Decision, Evidence
from evaltrail.domain.results.verdicts import CaseResults, Result, outages_as_errors, shift_of
from evaltrail.domain.stats.betting import lower_bound, shown_above, shown_below, upper_bound
from evaltrail.domain.stats.selection import CaseSelection

_ROUNDING = 1e-9
_GROWTH = 20
"""A round has at least a twentieth of the cases before it, so that a long run seldom waits for a slowest call."""


def round_bounds(cases: int, at_once: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each round, as indexes into the random order."""
    done = 0
    while done < cases:
        start, done = done, min(done + max(at_once, done // _GROWTH), cases)
        yield start, done


def _scaled(change: float) -> float:
    """Map a change, which is from -1 to 1, to the range from 0 to 1 that the tests work on."""
    return (change + 1) / 2


class ChangeTest:
    """Tests the change in the pass rate under one run's rules.

    Removed and `must_pass` cases are not drawn at random, so they are no evidence. They can only stand in the way of a
    decision, which must hold both for the drawn cases and for the whole suite.
    """

    def __init__(self, margin: float, *, drawable: int, removed: int) -> None:
        """`drawable` cases can be compared, and `removed` more passed in the baseline but are gone."""
        self._margin, self._drawable, self._removed = margin, drawable, removed
        self._best: Counter[float] = Counter()
        self._worst: Counter[float] = Counter()
        self._known: Counter[int] = Counter()
        self._unknown = self._must_pass_changed = 0
        self._fixed_cases, self._fixed_worst, self._fixed_best = removed, -removed, 0
        """The number of cases that are not drawn, and the sum of their changes at worst and at best."""

    def add(self, results: CaseResults, *, drawn: bool = True) -> None:
        plain, erring = shift_of(results), shift_of(outages_as_errors(results))
        # A case without an outcome must not count as unchanged, since many of them would fake a narrow interval.
        if not (erring.passed or erring.unchecked):
            return
        if not drawn:
            self._fixed_cases += 1
            self._fixed_worst += erring.worst
            self._fixed_best += plain.best
            self._must_pass_changed += bool(erring.worst or plain.best)
            return
        self._worst[_scaled(erring.worst)] += 1
        if plain.passed or plain.unchecked:
            self._best[_scaled(plain.best)] += 1
        if plain.passed:
            self._known[plain.best] += 1
        self._unknown += plain.unchecked or plain != erring

    def is_worse(self, selection: CaseSelection) -> bool:
        is_below = shown_below(self._best, _scaled(min(0, self._for_drawn(0, self._fixed_best))))
        return is_below and not selection.biases("worse", self._best[_scaled(-1)], self._best[_scaled(1)])

    def is_within_margin(self) -> bool:
        return shown_above(self._worst, _scaled(max(-self._margin, self._for_drawn(-self._margin, self._fixed_worst))))

    def with_figures(self, evidence: Evidence) -> Evidence:
        paired, regressed, improved = self._known.total(), self._known[-1], self._known[1]
        low, high = 2 * lower_bound(self._worst) - 1, 2 * upper_bound(self._best) - 1
        return replace(
            evidence,
            paired=paired,
            regressed=regressed,
            improved=improved,
            unknown=self._unknown,
            removed=self._removed,
            must_pass_changed=self._must_pass_changed,
            delta=(improved - regressed) / paired if paired else None,
            low=min(low, self._for_whole(low, self._fixed_worst)),
            high=max(high, self._for_whole(high, self._fixed_best)),
        )

    def _for_whole(self, change: float, fixed: int) -> float:
        """Return the whole suite's change, if the drawable cases change by this much."""
        return (change * self._drawable + fixed) / (self._drawable + self._fixed_cases or 1)

    def _for_drawn(self, change: float, fixed: int) -> float:
        """Return the change of the drawable cases at which the whole suite changes by this much."""
        return (change * (self._drawable + self._fixed_cases) - fixed) / (self._drawable or 1)


class PassRateTest:
    """Tests whether a run of all the cases would have a pass rate of at least `least`."""

    def __init__(self, least: float, *, drawable: int) -> None:
        self.least, self._drawable = least, drawable
        self._drawn: tuple[Counter[float], Counter[float]] = Counter(), Counter()
        self._fixed = [0.0, 0.0]
        """How far the cases that are not drawn are above the minimum, in all, at worst and at best."""

    def add(self, worst: Result, best: Result, *, drawn: bool) -> None:
        for at, result in enumerate((worst, best)):
            # An unscored case is in neither part of the rate, so it moves it neither above nor below the minimum.
            value = self.least if result == "unscored" else float(result == "passed")
            if drawn:
                self._drawn[at][value] += 1
            else:
                self._fixed[at] += value - self.least

    def is_met(self) -> bool | None:
        """Return True or False if that is certain by now or shown by the drawn cases, and None otherwise."""
        worst, best = self._drawn
        needed = [self.least * self._drawable - fixed for fixed in self._fixed]
        sums = [sum(value * count for value, count in counts.items()) for counts in self._drawn]
        if sums[0] >= needed[0]:
            return True
        if sums[1] + self._drawable - best.total() < needed[1] - _ROUNDING:
            return False
        if self._drawable and shown_above(worst, needed[0] / self._drawable):
            return True
        return False if self._drawable and shown_below(best, needed[1] / self._drawable) else None


class StoppingRule:
    """Holds one target's tests. The caller adds each drawn case to them in the drawn order, and then calls `look`."""

    def __init__(
        self,
        changes: Mapping[Owner, ChangeTest],
        pass_rate: PassRateTest,
        baseline_pass_rate: PassRateTest | None,
        selection: CaseSelection | None,
    ) -> None:
        self.changes, self.pass_rate, self.baseline_pass_rate = changes, pass_rate, baseline_pass_rate
        self._selection = selection
        self._cases = 0
        self.settled = False

    def look(self) -> None:
        self._cases += 1
        decision, rates = self._decision(), filter(None, [self.pass_rate, self.baseline_pass_rate])
        # A worse target fails the gate whatever its pass rate is.
        self.settled = decision == "worse" or (
            decision != "undecided" and all(each.is_met() is not None for each in rates)
        )

    def evidence(self) -> Evidence:
        """Return the evidence, with the figures of the rules that show the target to be worse, or else the lowest."""
        plain = Evidence(self._cases, self.settled, self.pass_rate.is_met(), self._decision())
        found = {owner: test.with_figures(plain) for owner, test in self.changes.items()}
        if not found:
            return plain
        owner = min(self._worse() or found, key=lambda owner: found[owner].low or 0)
        return replace(found[owner], rules=owner if len(set(found.values())) > 1 else None)

    def _worse(self) -> list[Owner]:
        return [owner for owner, test in self.changes.items() if self._selection and test.is_worse(self._selection)]

    def _decision(self) -> Decision | None:
        if not self.changes:
            return None
        if self._worse():
            return "worse"
        return "within_margin" if all(test.is_within_margin() for test in self.changes.values()) else "undecided"
