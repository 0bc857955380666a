"""Scores both sides' outputs under each side's rules, from stored scores and built-in evaluators alone."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.fingerprints import same_code
from evaltrail.domain.results.verdicts import CaseResults, Result, combine_results
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.conversations import scope_of_turn, turns_path
from evaltrail.domain.suite.paths import Scope
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching, Pair
from evaltrail.engine.analysis.comparing.check_rules import CheckRules
from evaltrail.engine.analysis.comparing.paired_trials import PairedTrial, paired_trials
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule, applied_rules, read_alike
from evaltrail.engine.analysis.comparing.rules import Rule, values_at
from evaltrail.engine.analysis.comparing.same_outputs import same_output_groups
from evaltrail.engine.analysis.comparing.scores import (
    Rescorings,
    Score,
    same_output,
    scope_with_output,
    stored_check_result,
    stored_score,
)
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, reusable

Scores: TypeAlias = tuple[Score | None, Score | None]
"""One evaluator's scores of the first side's output and of the second's. A missing score is None."""
_GROUPED_AT_ONCE = 10_000
_NO_METRICS = Score({})
_SKIPPED = Score({}, "skipped")


class RuleResults(NamedTuple):
    """A case's results under the first side's rules, and under the second's."""

    first: CaseResults
    second: CaseResults


class CrossScoring:
    """Scores both sides' outputs of every paired case, under the first side's rules and under the second's."""

    def __init__(self, log: Log, matching: CaseMatching) -> None:
        self._log, self.matching, self.sides = log, matching, matching.values.sides
        self.rules = applied_rules(log, self.sides, matching.values.columns)
        every = [*self.rules[0], *self.rules[1]]
        # A rule is "measured" if the other side's run stored the same measurement of its own outputs.
        measured = {r for r in every if r.equivalent and r.equivalent.prompt_version == r.own.prompt_version}
        self._measured = [[each for each in rules if each in measured] for rules in self.rules]
        self._unmeasured = [[each for each in rules if each not in measured] for rules in self.rules]
        self._by_scores: dict[Hashable, tuple[Result, Result]] = {}
        self._checks = CheckRules(log, self.sides)
        self._has_checks = any(side.suite.check_groups for side in self.sides)
        retyped = self._has_checks and not all(read_alike(*pair) for pair in matching.values.columns)
        same_turns = matching.values.same_path(*(turns_path(side.target) for side in self.sides))
        self._same_checks = same_turns and not (retyped or any(self._checks.changed_settings()))
        """True if the checks of an unedited case are the same rules on both sides, so their stored results stand."""
        self._same_metrics = self._same_checks and not any(self._unmeasured)
        """True if both runs' evaluators compute the same metrics for every unedited case. Objectives may differ."""
        self._same_rules = self._same_metrics and all(
            each.equivalent and each.equivalent.has_objectives_of(each.own) for each in every
        )
        self._rescorings = [Rescorings(log, side) for side in self.sides]
        self.differing = False
        """True if an evaluator or a check has no identical one on the other side. Iterating `results` sets it."""
        self.remeasured: set[str] = set()
        """The names of the second side's evaluators whose metrics, not just objectives, may differ from the first's."""
        self.lacking: set[str] = set()
        """The names of the evaluators whose missing score left a result unknown. `results` fills both sets."""

    def results(self) -> Iterator[tuple[RuleResults, list[Pair]]]:
        """Yield each group of paired cases that score alike, as (results under each side's rules, the cases)."""
        for chunk in chunks(self.matching.pairs, _GROUPED_AT_ONCE):
            groups = {pairs[0]: pairs for pairs in self._group_alike(chunk)}
            for pair, trials in self.trials(list(groups)):
                first, second = (self._case_results(trials, owner) for owner in (0, 1))
                yield RuleResults(first, second), groups[pair]

    def _group_alike(self, pairs: Sequence[Pair]) -> Iterable[list[Pair]]:
        """Group the paired cases that are sure to have the same results, so that only one per group is scored."""
        # Grouping is worth 31% of `run compare` on 50,000 cases.
        if not self._same_metrics:
            return self._group_same_outputs(pairs)
        old, new = self.matching.pairing.results
        were = are = [""] * len(pairs)
        if not self._same_rules:
            were, are = (
                comparing.case_scores(self._log, side.run, side.target.id, self.matching.pairing.places(at, pairs))
                for at, side in enumerate(self.sides)
            )
        groups: defaultdict[Hashable, list[Pair]] = defaultdict(list)
        for pair, was, now in zip(pairs, were, are, strict=True):
            before, after = old.outcomes[pair[0]], new.outcomes[pair[1]]
            # An error may be an outage, which only its own trial can tell.
            alone = "error" in before or "error" in after or pair in self.matching.edited
            groups[pair if alone else (before, after, was, now)].append(pair)
        return groups.values()

    def _group_same_outputs(self, pairs: Sequence[Pair]) -> Iterable[list[Pair]]:
        firsts = {}
        if self._same_checks and all(rule.scores_same_outputs_alike for rules in self._unmeasured for rule in rules):
            unedited = [pair for pair in pairs if pair not in self.matching.edited]
            firsts = same_output_groups(self._log, self.matching.pairing, unedited)
        groups: defaultdict[Pair, list[Pair]] = defaultdict(list)
        for pair in pairs:
            groups[firsts.get(pair, pair)].append(pair)
        return groups.values()

    def _case_results(self, trials: Sequence[PairedTrial], owner: int) -> CaseResults:
        found = [self._trial_results(trial, owner) for trial in trials]
        return tuple(old for old, _ in found), tuple(new for _, new in found)

    def _trial_results(self, trial: PairedTrial, owner: int) -> tuple[Result, Result]:
        key = owner, trial.stored[0].scores, trial.stored[1].scores
        if trial.edited or None in key or not self._same_checks:
            return self.apply(trial, self.rules_for(trial, owner))
        # The measured rules' results depend only on the stored scores, which many trials share.
        # This cache is worth 27% of `run compare` on 100,000 cases.
        if not (known := self._by_scores.get(key)):
            if len(self._by_scores) > _GROUPED_AT_ONCE:
                self._by_scores.clear()
            known = self._by_scores[key] = self.apply(trial, self._measured[owner])
        if not self._unmeasured[owner]:
            return known
        old, new = self.apply(trial, self._unmeasured[owner])
        return combine_results((old, known[0])), combine_results((new, known[1]))

    def apply(self, trial: PairedTrial, rules: Sequence[AppliedRule]) -> tuple[Result, Result]:
        """Return the result of the first side's output and of the second's, under some of one side's rules."""
        scores = [self.scores(trial, rule) for rule in rules]
        results = self.results_under(trial, rules, scores)
        for side in (0, 1):
            if results[side] == "unknown":
                lacking = (rule.own for rule, both in zip(rules, scores, strict=True) if both[side] is None)
                self.lacking |= {rule.name for rule in lacking if not rule.test_code}  # Nothing can get a test's.
        return results

    def rules_for(self, trial: PairedTrial, owner: int) -> list[AppliedRule]:
        """Return one side's evaluators, and its checks of the trial's case if those may differ between the sides."""
        return [*self.rules[owner], *self.checks_for(trial, owner)]

    def checks_for(self, trial: PairedTrial, owner: int) -> list[AppliedRule]:
        old, new = trial.cases
        if not (self._may_differ(trial) and old and new):
            return []
        trial.checks = trial.checks or self._checks.of((old, new))
        return trial.checks[owner]

    def _may_differ(self, trial: PairedTrial) -> bool:
        """True if the checks of a trial's case may be other rules on one side than on the other."""
        return self._has_checks and (trial.edited or not self._same_checks)

    def _unapplied_checks(self, trial: PairedTrial, side: int) -> Result:
        """Return an output's result by the checks that `rules_for` leaves out."""
        if not self._may_differ(trial):
            return stored_check_result(trial.stored[side]) if self._has_checks else "unscored"
        # The checks of a redacted case can't be applied again.
        is_lost = not all(trial.cases) and any(stored_check_result(each) != "unscored" for each in trial.stored)
        return "unknown" if is_lost else "unscored"

    def needing_scores(self) -> list[Pair]:
        """Return the paired cases in which an output may lack a score under the other side's rules."""
        pairs = self.matching.pairs
        return [pair for pair in pairs if pair in self.matching.edited] if self._same_metrics else pairs

    def trials(self, pairs: Sequence[Pair]) -> Iterator[tuple[Pair, list[PairedTrial]]]:
        """Yield each pair of cases with its trials for the iterations that both sides scored."""
        return paired_trials(self._log, self.matching, pairs, all_in_full=not self._same_metrics)

    def results_under(
        self, trial: PairedTrial, rules: Sequence[AppliedRule], scores: Sequence[Scores]
    ) -> tuple[Result, Result]:
        """Combine the evaluators' `scores` into a result for the first side's output and one for the second's."""

        def result(side: int) -> Result:
            if trial.stored[side].scores is None:
                return "outage" if reusable.execution_at(self._log, trial.stored[side].position)[0].outage else "error"
            given = ((rule.own, both[side]) for rule, both in zip(rules, scores, strict=True))
            results = [score.result(rule) if score else "unknown" for rule, score in given]
            return combine_results([*results, self._unapplied_checks(trial, side)])

        return result(0), result(1)

    def scores(self, trial: PairedTrial, rule: AppliedRule) -> Scores:
        """Return one evaluator's score of each side's output. Scores from different judge prompts are never paired."""
        found = self.candidates(trial, rule)
        versions = {score.prompt_version for score in found[0]} & {score.prompt_version for score in found[1]}
        if found[0] and found[1]:
            newest = max(score.prompt_version or 0 for score in (*found[0], *found[1])) or None
            version = max(versions, key=lambda each: each or 0, default=newest)
            found = [[score for score in own if score.prompt_version == version] for own in found]
        first, second = (own[0] if own else None for own in found)
        lacking = any(trial.stored[side].scores is not None and not found[side] for side in (0, 1))
        return (_NO_METRICS, _NO_METRICS) if lacking and not rule.own.affects_verdict else (first, second)

    def candidates(self, trial: PairedTrial, rule: AppliedRule) -> list[list[Score]]:
        """Return, for each side's output, the usable scores that one evaluator gives it, the preferred one first."""
        own, other, case = rule.owner, 1 - rule.owner, trial.cases[rule.owner]
        equivalent = self.equivalent(trial, rule)
        if not equivalent and case and rule.own.skips(case):
            return [[_SKIPPED], [_SKIPPED]]
        if not equivalent or not equivalent.has_objectives_of(rule.own):
            self.differing = True
        # Taking a check away changes its group's metrics too.
        counts = rule.owner == 1 or is_check(rule.own.id)
        if counts and (not equivalent or equivalent.prompt_version != rule.own.prompt_version):
            self.remeasured.add(rule.own.name)
        found: list[list[Score]] = [[], []]
        found[own] += filter(None, [stored_score(trial.stored[own], rule.own)])
        found[other] += filter(None, [stored_score(trial.stored[other], equivalent)] if equivalent else [])
        if rule.own.test_code or (equivalent and equivalent.prompt_version == rule.own.prompt_version):
            return found
        if self._same_output(trial, rule):
            return [found[0] + found[1], found[1] + found[0]]
        for side in (0, 1):
            if trial.stored[side].scores is not None and (rule.own.needs_io or not found[side]):
                found[side] += self._further_scores(trial, rule, equivalent, side)
        return found

    def equivalent(self, trial: PairedTrial, rule: AppliedRule) -> Rule | None:
        """Return the other side's evaluator that has the same code and measures the same for this case, if any."""
        if rule.equivalent and not trial.edited:
            return rule.equivalent
        ours, theirs = trial.cases[rule.owner], trial.cases[1 - rule.owner]
        if not (ours and theirs):
            return None
        for other in rule.equals:
            unseen_edit = trial.edited and other.reads_unknown_columns and rule.own.reads_unknown_columns
            same_values = not unseen_edit and other.case_values_read(theirs) == rule.moved.case_values_read(ours)
            if same_values and _same_code(trial, rule, other):
                return other
        return None

    def scope(self, trial: PairedTrial, rule: AppliedRule, side: int) -> Scope | None:
        """Return `side`'s output with the case's values from the evaluator's own run, or None if either is missing."""
        case, stored = trial.cases[rule.owner], trial.stored[side]
        return case and scope_with_output(
            self._log, case, self.sides[side], stored.position, stored.output, rule.for_side(side)
        )

    def lenders(self, trial: PairedTrial) -> set[str]:
        """Return the ids of any other cases whose results were reused for either side's output of this trial."""
        executions = (reusable.execution_at(self._log, stored.position)[0] for stored in trial.stored)
        return {id for executed in executions for id in executed.lenders or ()}

    def _same_output(self, trial: PairedTrial, rule: AppliedRule) -> bool:
        """True if the two sides' outputs are known to be equal in everything that the evaluator reads."""
        old, new = trial.stored
        if old.scores is None or new.scores is None:
            return False
        equal = old.origin == new.origin or (not rule.own.reads_trace and same_output(self._log, old, new))
        if equal and rule.moved is rule.own:
            return True
        if not rule.own.needs_io or rule.own.reads_unknown_columns:
            return False  # A built-in evaluator is simply applied.
        if rule.own.evaluator.extract != rule.moved.evaluator.extract:
            return False
        turn = rule.own.turn
        read = [
            values_at(iter(rule.for_side(side).output_paths.values()), scope_of_turn(scope, turn) if turn else scope)
            for side in (0, 1)
            if (scope := self.scope(trial, rule, side))
        ]
        return len(read) == 2 and read[0] == read[1]

    def _further_scores(self, trial: PairedTrial, rule: AppliedRule, other: Rule | None, side: int) -> Iterator[Score]:
        """Yield an evaluator's scores of one output: computed if built in, else from baseline gates or rescorings."""
        applied, case = rule.for_side(side), trial.cases[rule.owner]
        if not applied.needs_io:
            if applied.scorer and (scope := self.scope(trial, rule, side)):
                try:
                    yield Score.of(applied.scorer.evaluate(scope))
                except (KeyError, Refused):  # A bundle's path may name a column that its suite lacks.
                    return
            return
        yield from trial.crossed.get((rule.owner, side, applied.id), ())
        if other:
            yield from trial.crossed.get((1 - rule.owner, side, other.id), ())
        if case:
            id = self.matching.pairing.results[side].ids[trial.pair[side]]
            yield from self._rescorings[side].scores(applied, case, id, trial.iteration, trial.stored[side].origin)


def _same_code(trial: PairedTrial, rule: AppliedRule, other: Rule) -> bool:
    ours, theirs = stored_score(trial.stored[rule.owner], rule.own), stored_score(trial.stored[1 - rule.owner], other)
    if ours and theirs and ours.fingerprint and theirs.fingerprint:
        return same_code(ours.fingerprint, theirs.fingerprint)
    return rule.own.has_only_code_of(other)
