"""Assigns each case's change of outcome to causes, measuring the target under the first side's rules if possible.

`StepOutcomes` changes the rules first and then the target, so it measures the target under the second side's rules.
Running it from the second side back to the first therefore measures the target under the first side's.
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
        self._forward = [(case_moves(steps), pairs) for steps, pairs in forward.cases_by_steps.items()]
        self.cases_by_moves: defaultdict[CaseMoves, list[Pair]] = defaultdict(list)
        self.target_versions = set(forward.target_versions)
        self._fallbacks = 0
        """The number of cases for which the target's effect can be measured only under the second side's rules."""
        expected_edited = any(
            not (forward.has_edited_inputs(pair) and columns <= changes.inputs)
            for pair, columns in forward.edited.items()
        )
        self._rules_differ = bool(changes.places("objectives") or changes.places("evaluators") or expected_edited)
        backward, indexes = self._backward(log, forward) if self._rules_differ else ([], {})
        for moves, pairs in self._forward:
            groups: defaultdict[int | None, list[Pair]] = defaultdict(list)
            for pair in pairs:
                groups[indexes.get(pair)].append(pair)
            for index, own in groups.items():
                chosen = self._choose_direction(moves, None if index is None else backward[index], len(own))
                self.cases_by_moves[chosen] += own

    def with_rules_named(self, cause: Cause) -> Cause:
        """If the two runs' rules differ, note on a `target` or `variation` cause whose rules measured its effect."""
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
        for moves, pairs in self._forward:
            counts[moves] += len(pairs)
        if any(moves.has("unattributed") for moves in counts) or (found := decompose(counts)).merged:
            return None
        return found.shares.get(cause, Fraction())

    def _backward(self, log: Log, forward: StepOutcomes) -> tuple[list[CaseMoves], dict[Pair, int]]:
        """Attribute outcome changes from the second side to the first. Also map each case to its index in them.

        A case whose inputs were edited has no index, since its new output is attributed to the edit.
        """
        changes = SettingChanges(log, self._changes.second, self._changes.first)
        outcomes = StepOutcomes(log, changes, reverse_of=forward)
        self.target_versions |= {(new, old) for old, new in outcomes.target_versions}
        # An objective on a metric that only one side has goes with its evaluator, so the directions may disagree.
        ours = self._changes
        renamed: dict[CauseName, CauseName] = {} if ours.places("objectives") else {"objectives": "evaluators"}
        renamed |= {} if ours.places("evaluators") else {"evaluators": "objectives"}
        indexes = {(a, b): index for index, pairs in enumerate(outcomes.cases_by_steps.values()) for b, a in pairs}
        edited = [pair for pair in forward.edited if forward.has_edited_inputs(pair)]
        edited += [(a, b) for b, a in outcomes.edited if outcomes.has_edited_inputs((b, a))]
        for pair in edited:
            indexes.pop(pair, None)
        return [case_moves(steps).reversed(renamed) for steps in outcomes.cases_by_steps], indexes

    def _choose_direction(self, forward: CaseMoves, backward: CaseMoves | None, cases: int) -> CaseMoves:
        if backward is None or not forward.is_paired:
            return forward
        by_output = any(moves.has(*OUTPUT_CAUSES) for moves in (forward, backward))
        if not backward.has("unattributed") and (by_output or forward.has("unattributed")):
            return backward
        if forward.has("unattributed"):
            return forward
        if backward.has("unattributed"):
            self._fallbacks += cases
            return forward
        return forward.rules_last()
