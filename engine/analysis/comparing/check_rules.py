"""Prepares one case's checks to score both sides' outputs, and tells whether unedited checks are the same rules."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from evaltrail.domain.results.explaining.relevant_settings import CHECKS, RelevantSettings, check_defaults, differing
from evaltrail.domain.results.fingerprints import same_code
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluators.assertions import Assertions
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.paths import Path
from evaltrail.domain.text.jsontext import Json, canonical
from evaltrail.engine.analysis.comparing.case_values import CaseScope
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule, OutputShapes
from evaltrail.engine.analysis.comparing.rules import Rule, decides, rule_of
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, trends


class CheckCode:
    """Reads the fingerprints of the code that Python checks ran, for one run or for many in turn.

    Only a case's own trials record the code of its checks, so all trials have to be read. That would take most of a
    trend's time. The cases that showed each fingerprint are therefore tried first in a run with the same functions.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._cases: dict[str, dict[str, str]] = {}
        """For each set of functions and kinds, the id of one case that had each fingerprint."""
        self._known: dict[tuple[int, str], list[str]] = {}

    def of(self, side: Side) -> list[str]:
        if not side.run.check_reads:
            return []
        if (key := (side.run.number, side.target.id)) not in self._known:
            uses = canonical([use for group in side.suite.check_groups for use in group.uses])
            earlier = {} if side.record.resumed else self._cases.get(uses, {})
            found = self._read(side, set(earlier.values())) if earlier else {}
            if not found or len(found) != len(earlier):
                found = self._read(side, None)
            self._cases[uses], self._known[key] = found, sorted(found)
        return self._known[key]

    def _read(self, side: Side, cases: Collection[str] | None) -> dict[str, str]:
        at, places = (self._log, side.run, side.target.id), None
        if cases is not None:
            places = {trial.place for trial in trends.trials_of_cases(*at, dict.fromkeys(cases))}
        found = comparing.fingerprinted_cases(*at, places)
        return {code: case for case, each in found for id, code in each.items() if is_check(id)}


class CheckRules:
    """The checks of two sides' cases."""

    def __init__(self, log: Log, sides: tuple[Side, Side]) -> None:
        self._log, self._sides, self._shapes = log, sides, OutputShapes(log, sides)
        self._uses = [[use for group in side.suite.check_groups for use in group.uses] for side in sides]
        self._versions = [{use["kind"]: use["prompt_version"] for use in uses} for uses in self._uses]

    def changed_settings(self, code: CheckCode | None = None) -> tuple[RelevantSettings, RelevantSettings]:
        """Return each side's value of the settings that make a check another rule although its case wasn't edited."""
        if not all(self._uses):
            return {}, {}
        before, after = (self._settings(side) for side in (0, 1))
        # Only one side's checks use such a connection or kind, so the cases that have them were edited or added.
        shared = {place[:4] for place in before} & {place[:4] for place in after}
        places = [place for place in differing(before, after) if place[2] == "options" or place[:4] in shared]
        old, new = ({place: side[place] for place in places if place in side} for side in (before, after))
        codes = list(map((code or CheckCode(self._log)).of, self._sides))
        if all(codes) and not all(_is_among(codes[side], codes[1 - side]) for side in (0, 1)):
            old["evaluators", CHECKS, "code"], new["evaluators", CHECKS, "code"] = (" ".join(each) for each in codes)
        return old, new

    def _settings(self, index: int) -> RelevantSettings:
        side, owner = self._sides[index], ("evaluators", CHECKS)
        judged = all(any(stored_evaluator_kind(use["kind"]).paid for use in uses) for uses in self._uses)
        used = {use["options"].get("connection") for use in self._uses[index]}
        relevant: set[Place] = {("connection", name) for name in used}
        relevant |= {("options",)} if judged else set()
        relevant |= set() if self._shapes.answer_moved else {("answer",)}
        defaults = check_defaults(side.suite, side.target.id).items()
        found = {place: value for place, value in defaults if place[2:3] in relevant or place[2:4] in relevant}
        return found | {(*owner, "prompt", kind): version for kind, version in self._versions[index].items()}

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
        moves = self._moves(*rules)
        first, second = (
            [self._applied(owner, rule, rules[1 - owner], moves.get(rule, {})) for rule in rules[owner]]
            for owner in (0, 1)
        )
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

    def _moves(self, olds: Sequence[Rule], news: Sequence[Rule]) -> dict[Rule, dict[str, Path]]:
        """Find the checks whose paths were edited to follow the outputs' new structure, and their paths over there.

        A check's id says only how many of its name come before it, so checks are paired by their settings instead.
        """
        olds, news, found = list(olds), list(news), {}
        _take_pairs(olds, news, lambda rule: rule.signature)
        pairs = _take_pairs(olds, news, lambda rule: rule.settings)
        # A check whose options were edited too is known only by being the last one left, and by reading a new field.
        if len(olds) == len(news) == 1 and (olds[0].name, olds[0].kind) == (news[0].name, news[0].kind):
            paths = self._shapes.moves(olds[0], news[0], towards=1).values()
            pairs += [] if any(self._shapes.has(0, path) for path in paths) else [(olds[0], news[0])]
        for old, new in pairs:
            found[old], found[new] = (self._shapes.moves(old, new, towards=side) for side in (1, 0))
        return found

    def _applied(self, owner: int, rule: Rule, theirs: Sequence[Rule], moves: dict[str, Path]) -> AppliedRule:
        # A test's check scores no other output than its own.
        moves = {} if rule.test_code else moves | self._shapes.answer_move(rule, owner)
        moved = rule.with_paths(moves) if moves else rule
        equals = [other for other in theirs if other.signature == moved.signature]
        equals.sort(key=lambda other: (not other.has_objectives_of(rule), other.id != rule.id))
        # Without an `equivalent`, each trial decides which of the equals read the same values and ran the same code.
        return AppliedRule(owner, rule, moved, equals, equivalent=None)


def _take_pairs(olds: list[Rule], news: list[Rule], key: Callable[[Rule], str]) -> list[tuple[Rule, Rule]]:
    """Pair the checks that have the same key, in order, and take them out of both lists."""
    pairs = []
    for old in list(olds):
        if new := next((each for each in news if key(each) == key(old)), None):
            olds.remove(old)
            news.remove(new)
            pairs.append((old, new))
    return pairs


def _is_among(codes: Sequence[str], others: Sequence[str]) -> bool:
    return all(any(same_code(code, other) for other in others) for code in codes)
