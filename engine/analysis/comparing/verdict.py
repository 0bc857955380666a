"""Gathers the evidence for a verdict on two sides, and passes it to the domain's `decide`."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

from evaltrail.domain.results.verdicts import (
    CaseResults,
    Grounds,
    RuleSetComparison,
    SameRules,
    TargetChange,
    decide,
    holds_after_stopping,
    shift_of,
)
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching, Pair
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring, RuleResults
from evaltrail.engine.analysis.comparing.pairing import Pairing
from evaltrail.engine.analysis.comparing.target_change import target_change
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.project.project import Project


class VerdictInputs:
    """The matched cases of two sides, and their results under each side's rules."""

    def __init__(self, project: Project, pairing: Pairing) -> None:
        self._project = project
        self.matching = CaseMatching(project.log, project.root, pairing)
        self.scoring = CrossScoring(project.log, self.matching)
        self._table: Counter[RuleResults] = Counter()
        self.regressions: dict[Pair, int] = {}
        """Maps each case that regressed to the side (0 or 1) whose rules show it, or to 0 if both sides' do."""
        self.results = list(self.scoring.results())
        """The cases that both sides ran, in groups that have the same results."""
        for results, pairs in self.results:
            self._table[results] += len(pairs)
            if owners := [owner for owner in (0, 1) if shift_of(results[owner]).best < 0]:
                self.regressions |= dict.fromkeys(pairs, owners[0])

    @cached_property
    def target_change(self) -> TargetChange | None:
        return target_change(self._project, self.scoring)

    def grounds(self, *, accept_changes: bool = False) -> Grounds:
        """Decide the verdict and return it with its evidence. `accept_changes` ignores the first side's rules."""
        matching, owners = self.matching, (1,) if accept_changes else (0, 1)
        removed = 0 if accept_changes else matching.count_passed(matching.removed)
        first, second = comparisons = [RuleSetComparison(self._results_under(owner), removed) for owner in (0, 1)]
        unscored = sum(n for results, n in self._table.items() if any(shift_of(results[at]).unchecked for at in owners))
        nothing_paired = not any(comparisons[owner].rates.paired for owner in owners) and not accept_changes
        change = self.target_change if removed or unscored or nothing_paired else None
        if accept_changes and self.scoring.sides[1].target.kind == Pytest.kind:
            change = None  # An edited test can never score the old outputs, so its cases could never be accepted.
        basis, doubts = decide([comparisons[at] for at in owners], matching.selection(), at_worst=bool(change))
        favoured = {"worse": 0, "better": 1}.get(basis.verdict)
        if favoured is not None and self.scoring.sides[favoured].record.is_decided and not holds_after_stopping(basis):
            basis, doubts = replace(basis, verdict="inconclusive"), ("stopped",)
        old, new = (
            sum(n for results, n in self._table.items() if any("outage" in results[at][side] for at in owners))
            for side in (0, 1)
        )
        return Grounds(
            same_rules=SameRules(first.rates, second.rates) if self.scoring.differing else None,
            basis=basis,
            doubts=doubts,
            unchecked=removed + unscored if change else 0,
            unchecked_removed=removed if change else 0,
            target_change=change,
            removed=len(matching.removed),
            added=len(matching.added),
            left_out=len(matching.left_out[0]),
            outages=(old, new),
        )

    def _results_under(self, owner: int) -> Counter[CaseResults]:
        table: Counter[CaseResults] = Counter()
        for results, count in self._table.items():
            table[results[owner]] += count
        return table
