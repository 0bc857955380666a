"""Each case's route from one side to the other, with the target's step under the first side's rules where possible.

Tracing changes the rules first and then the target, so it measures the target under the second side's rules. Tracing
from the second side back to the first therefore measures it under the first side's.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction

from evaltrail.domain.results.explaining.decomposition import OUTPUT_CAUSES, CaseMoves, case_moves, decompose
from evaltrail.domain.results.explaining.explanation import Cause, CauseName
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.engine.analysis.explaining.step_outcomes import Pair, StepOutcomes
from evaltrail.engine.results.verdict_wording import points
from evaltrail.eventstore.log import Log


class Attribution:
    def __init__(self, log: Log, changes: SettingChanges, forward: StepOutcomes) -> None:
        self._changes = changes
        self._forward = [(case_moves(journey), pairs) for journey, pairs in forward.journeys.items()]
        self.routes: defaultdict[CaseMoves, list[Pair]] = defaultdict(list)
        self.makers = set(forward.makers)
        self._fallbacks = 0
        """The cases for which stored results give the target's step only under the second side's rules."""
        expected_edited = any(
            not (forward.has_edited_inputs(pair) and columns <= changes.inputs)
            for pair, columns in forward.edited.items()
        )
        self._rules_differ = bool(changes.places("objectives") or changes.places("evaluators") or expected_edited)
        backward, indexes = self._backward(log, forward) if self._rules_differ else ([], {})
        for route, pairs in self._forward:
            groups: defaultdict[int | None, list[Pair]] = defaultdict(list)
            for pair in pairs:
                groups[indexes.get(pair)].append(pair)
            for index, own in groups.items():
                self.routes[self._chosen(route, None if index is None else backward[index], len(own))] += own

    def with_rules_named(self, cause: Cause) -> Cause:
        """Say under whose rules the target's share, or variation's, was measured, and what it is under the other's."""
        if not self._rules_differ or cause.cause not in OUTPUT_CAUSES:
            return cause
        first, second = self._changes.first.run.number, self._changes.second.run.number
        other = self._share_under_second(cause.cause)
        other = None if other == cause.share else other
        if not cause.case_count and other is None and not self._fallbacks:
            return cause
        note = f"This is measured under the rules of run {first}."
        if self._fallbacks:
            cases = counted(self._fallbacks, "case")
            note = f"For {cases}, stored results allow this to be measured only under the rules of run {second}."
        if other is not None:
            note += f" Under the rules of run {second} it is {points(float(other))} points."
        return replace(cause, notes=(note, *cause.notes), effect_under_second=None if other is None else float(other))

    def _share_under_second(self, cause: CauseName) -> Fraction | None:
        counts: Counter[CaseMoves] = Counter()
        for route, pairs in self._forward:
            counts[route] += len(pairs)
        if any(route.has("unattributed") for route in counts) or (found := decompose(counts)).merged:
            return None
        return found.shares.get(cause, Fraction())

    def _backward(self, log: Log, forward: StepOutcomes) -> tuple[list[CaseMoves], dict[Pair, int]]:
        """Return the routes that tracing backwards gives, and the index of each case's route among them.

        A case whose inputs were edited has none, since there the edit owns the output that follows.
        """
        changes = SettingChanges(log, self._changes.second, self._changes.first)
        tracing = StepOutcomes(log, changes, forward.pairing.swapped())
        self.makers |= {(new, old) for old, new in tracing.makers}
        # An objective on a metric that only one side has goes with its evaluator, so the directions may disagree.
        ours = self._changes
        renamed: dict[CauseName, CauseName] = {} if ours.places("objectives") else {"objectives": "evaluators"}
        renamed |= {} if ours.places("evaluators") else {"evaluators": "objectives"}
        indexes = {(a, b): index for index, pairs in enumerate(tracing.journeys.values()) for b, a in pairs}
        edited = [pair for pair in forward.edited if forward.has_edited_inputs(pair)]
        edited += [(a, b) for b, a in tracing.edited if tracing.has_edited_inputs((b, a))]
        for pair in edited:
            indexes.pop(pair, None)
        return [case_moves(journey).reversed(renamed) for journey in tracing.journeys], indexes

    def _chosen(self, forward: CaseMoves, backward: CaseMoves | None, cases: int) -> CaseMoves:
        if backward is None or not forward.is_paired:
            return forward
        by_output = any(route.has(*OUTPUT_CAUSES) for route in (forward, backward))
        if not backward.has("unattributed") and (by_output or forward.has("unattributed")):
            return backward
        if forward.has("unattributed"):
            return forward
        if backward.has("unattributed"):
            self._fallbacks += cases
            return forward
        return forward.rules_last()
