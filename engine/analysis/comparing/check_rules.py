"""Prepares one case's checks to score both sides' outputs, and tells whether unedited checks are the same rules."""

from collections.abc import Sequence
from functools import cached_property

from evaltrail.domain.results.explaining.relevant_settings import CHECKS, RelevantSettings, check_defaults, differing
from evaltrail.domain.results.fingerprints import same_code
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluators.assertions import Assertions
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.comparing.case_values import CaseScope
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule, OutputShapes
from evaltrail.engine.analysis.comparing.rules import Rule, decides, rule_of
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing


class CheckRules:
    """The checks of two sides' cases."""

    def __init__(self, log: Log, sides: tuple[Side, Side]) -> None:
        self._log, self._sides, self._shapes = log, sides, OutputShapes(log, sides)
        self._uses = [[use for group in side.suite.check_groups for use in group.uses] for side in sides]
        self._versions = [{use["kind"]: use["prompt_version"] for use in uses} for uses in self._uses]
        self._answers = tuple(parse_path(side.target.answer or "output") for side in sides)
        two_targets = sides[0].suite.id == sides[1].suite.id and sides[0].target.id != sides[1].target.id
        self._answer_moved = all(self._uses) and (two_targets or self._shapes.is_move(*self._answers))
        """True if the sides' answers are at different paths only because their outputs have different structures."""

    def changed_settings(self) -> tuple[RelevantSettings, RelevantSettings]:
        """Return each side's value of the settings that make a check another rule although its case wasn't edited."""
        if not all(self._uses):
            return {}, {}
        before, after = (self._settings(side) for side in (0, 1))
        # Only one side's checks use such a connection or kind, so the cases that have them were edited or added.
        shared = {place[:4] for place in before} & {place[:4] for place in after}
        places = [place for place in differing(before, after) if place[2] == "options" or place[:4] in shared]
        old, new = ({place: side[place] for place in places if place in side} for side in (before, after))
        codes = [self._fingerprints(side) for side in self._sides]
        if all(codes) and not all(_is_among(codes[side], codes[1 - side]) for side in (0, 1)):
            old["evaluators", CHECKS, "code"], new["evaluators", CHECKS, "code"] = (" ".join(each) for each in codes)
        return old, new

    def _settings(self, index: int) -> RelevantSettings:
        side, owner = self._sides[index], ("evaluators", CHECKS)
        judged = all(any(stored_evaluator_kind(use["kind"]).paid for use in uses) for uses in self._uses)
        used = {use["options"].get("connection") for use in self._uses[index]}
        found = {
            place: value
            for place, value in check_defaults(side.suite, side.target.id).items()
            if {"options": judged, "answer": not self._answer_moved}.get(place[2], place[3:4] and place[3] in used)
        }
        return found | {(*owner, "prompt", kind): version for kind, version in self._versions[index].items()}

    def _fingerprints(self, side: Side) -> list[str]:
        if not side.run.check_reads:
            return []
        found = comparing.fingerprints(self._log, side.run, side.target.id)
        return sorted({code for each in found for id, code in each.items() if is_check(id)})

    @cached_property
    def _code_by_check(self) -> list[dict[str, list[str]]]:
        """For each side, the distinct fingerprints of the code that scored it, by check id."""
        sides = (comparing.fingerprints(self._log, side.run, side.target.id) for side in self._sides)
        return [
            {id: sorted({each[id] for each in found if id in each}) for id in set[str]().union(*found)}
            for found in sides
        ]

    def of(self, cases: tuple[CaseScope, CaseScope]) -> tuple[list[AppliedRule], list[AppliedRule]]:
        """Return each side's checks of one case, prepared to score both sides' outputs."""
        rules = [self._rules(side, cases[side].checks) for side in (0, 1)]
        first, second = ([self._applied(owner, rule, rules[1 - owner]) for rule in rules[owner]] for owner in (0, 1))
        return first, second

    def _rules(self, index: int, checks: Sequence[dict[str, Json]]) -> list[Rule]:
        side = self._sides[index]
        rules = [rule_of(side, check) for check in check_evaluators(side.suite, checks)]
        code = next((rule.evaluator.options.get("code") for rule in rules if rule.kind is Assertions), None)
        for rule in rules:
            rule.test_code = code
            rule.prompt_version = self._versions[index].get(rule.evaluator.kind)
            if rule.may_be_plugin:
                rule.fingerprints = self._code_by_check[index].get(rule.id, [])
            booleans = {metric.name: metric.boolean for metric in rule.kind.metrics or ()}
            rule.affects_verdict = not booleans or decides(rule, booleans)
        return rules

    def _applied(self, owner: int, rule: Rule, theirs: Sequence[Rule]) -> AppliedRule:
        moves: dict[str, Path] = {}
        if rule.test_code:
            pass  # It scores no other output than its own test's.
        elif self._answer_moved and rule.paths.get("actual") == self._answers[owner] != self._answers[1 - owner]:
            moves["actual"] = self._answers[1 - owner]
        elif other := next((each for each in theirs if each.id == rule.id and each.kind is rule.kind), None):
            moves = self._shapes.moves(*((other, rule) if owner else (rule, other)), towards=1 - owner)
        moved = rule.with_paths(moves) if moves else rule
        equals = [other for other in theirs if other.signature == moved.signature]
        equals.sort(key=lambda other: (not other.has_objectives_of(rule), other.id != rule.id))
        # Without an `equivalent`, each trial decides which of the equals read the same values and ran the same code.
        return AppliedRule(owner, rule, moved, equals, equivalent=None)


def _is_among(codes: Sequence[str], others: Sequence[str]) -> bool:
    return all(any(same_code(code, other) for other in others) for code in codes)
