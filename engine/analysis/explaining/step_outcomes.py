"""Finds each case's outcome as two runs' differences are applied in turn: objectives, evaluators, cases, target."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.explaining.counterfactuals import (
    EvaluatorReads,
    ScoreRequest,
    TrialFacts,
    counterfactual_of,
    evaluator_outcomes,
    needed_scores,
)
from evaltrail.domain.results.explaining.decomposition import CaseSteps, Counterfactual
from evaltrail.domain.results.explaining.relevant_settings import CHECKS, unmoved_outcomes
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.transforms import has_code
from evaltrail.domain.suite.checks import as_evaluator
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import Json, loads, same_in_order
from evaltrail.engine.analysis.comparing.pairing import Outcomes, Pairing, pair_cases, shared_outcomes
from evaltrail.engine.analysis.comparing.rules import rule_of
from evaltrail.engine.analysis.comparing.same_outputs import same_output_groups
from evaltrail.engine.analysis.comparing.scores import same_output
from evaltrail.engine.analysis.explaining.counterfactual_scores import CounterfactualScorer, TrialToScore
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining

Pair: TypeAlias = tuple[int, int]
"""A case's index in each side's results, or `ABSENT` on a side that lacks the case."""
Gap: TypeAlias = Literal["unscored", "erased", "evaluator and case", "case and target", "user"]
"""Why a changed outcome can't be given one cause: an old output lacks a score or was erased, or two things changed."""
ABSENT = -1
_TRIALS_AT_ONCE = 1000
_OutcomeReader: TypeAlias = Callable[[str | None], tuple[Outcome, ...]]
_Values: TypeAlias = tuple[str | None, str | None]


class StepOutcomes:
    """Applies two runs' differences one at a time, and groups the cases by their outcome after each."""

    def __init__(self, log: Log, changes: SettingChanges, reverse_of: "StepOutcomes | None" = None) -> None:
        """`reverse_of` is the same analysis from the second run to the first, whose pairs and groups are reused."""
        self._log, self._changes = log, changes
        first, second = self._sides = changes.first, changes.second
        pairing = reverse_of.pairing.swapped() if reverse_of else pair_cases(log, first, second)
        self.pairing: Pairing = pairing
        self._scorer = CounterfactualScorer(log, changes, pairing)
        self.cases_by_steps: defaultdict[CaseSteps, list[Pair]] = defaultdict(list)
        self.edited: dict[Pair, frozenset[str]] = {}
        self._same_inputs: set[Pair] = set()
        """The cases in which an input column was edited, but the values that the target reads from it are equal."""
        self.gaps: set[Gap] = set()
        self.target_versions: set[tuple[str, str]] = set()
        """The (first run, second run) pairs of the target's settings and code hashes, in the trials that were read."""
        self.revised = pairing.values.revised
        self._were, self._are = _outcome_reader(changes.interim), _outcome_reader(second.evaluators)
        # This cache is worth 24% of `run explain` on 50,000 cases, if an evaluator was added.
        self._counterfactual = cache(_counterfactual)
        self._unmoved = {None, *unmoved_outcomes(changes.places("objectives"), changes.before, changes.after)}
        scorers = [each for each in second.suite.evaluators_and_checks() if each.scores(second.target.id)]
        # Built-in evaluators are deterministic, so if the target changed, it caused every other change of outcome.
        deterministic = not any(stored_evaluator_kind(each.kind).needs_io for each in scorers)
        deterministic &= not (any(has_code(each.transform) for each in scorers) or second.run.check_reads)
        self._all_by_target = deterministic and changes.retargeted(*changes.sample_versions)
        # Only a trial itself says whether its error is the simulated user's.
        self._all_by_target &= not any(side.target.user for side in (first, second))
        self._groups = self._find_groups(reverse_of)
        """Maps a case to its group. The unedited cases of one group have the same steps."""
        self._steps_of_groups: dict[Pair, CaseSteps] = {}
        for index in pairing.only_first:
            self.cases_by_steps[CaseSteps(_case_outcome(pairing.first.outcomes[index]), None)].append((index, ABSENT))
        for index in pairing.only_second:
            self.cases_by_steps[CaseSteps(None, _case_outcome(pairing.second.outcomes[index]))].append((ABSENT, index))
        step = max(_TRIALS_AT_ONCE // max(first.run.iterations, second.run.iterations), 1)
        for start in range(0, len(pairing.pairs), step):
            self._add_cases(pairing.pairs[start : start + step])

    def ids(self, side: int, pairs: Sequence[Pair]) -> list[str]:
        ids = self.pairing.results[side].ids
        return self._sides[side].stored_ids(ids[pair[side]] for pair in pairs)

    def has_edited_inputs(self, pair: Pair) -> bool:
        return pair not in self._same_inputs and not self._changes.inputs.isdisjoint(self.edited.get(pair, ()))

    def _query_args(self, side: int, pairs: Sequence[Pair]) -> tuple[Log, RunStarted, str, list[int]]:
        return self._log, self._sides[side].run, self._sides[side].target.id, self.pairing.places(side, pairs)

    def _find_groups(self, reverse_of: "StepOutcomes | None") -> dict[Pair, Pair]:
        changes = self._changes
        reads_trace = any(each.trace and each.earlier is None for each in changes.evaluator_reads)
        if not changes.places("evaluators") or changes.check_reads or reads_trace:
            return {}
        if reverse_of and reverse_of._groups:
            return {(b, a): group for (a, b), group in reverse_of._groups.items()}
        return same_output_groups(self._log, self.pairing, self.pairing.pairs)

    def _add_cases(self, pairs: Sequence[Pair]) -> None:
        old, new = self.pairing.first.outcomes, self.pairing.second.outcomes
        values, undecided = self._find_edits(pairs), pairs
        if not self._changes.places("evaluators"):
            interim, undecided = self._under_new_objectives(pairs), []
            for pair in pairs:
                were = old[pair[0]]
                steps = _steps_from_outcomes(were, interim.get(pair, were), new[pair[1]], self._all_by_target)
                if steps and pair not in self.edited:
                    self.cases_by_steps[steps].append(pair)
                else:
                    undecided.append(pair)
        groups = {pair: self._groups[pair] for pair in undecided if pair in self._groups and pair not in self.edited}
        samples = {group: pair for pair, group in groups.items() if group not in self._steps_of_groups}
        found = dict(self._read_steps([*samples.values(), *(pair for pair in undecided if pair not in groups)], values))
        self._steps_of_groups |= {group: found[pair] for group, pair in samples.items()}
        for pair in undecided:
            self.cases_by_steps[self._steps_of_groups[groups[pair]] if pair in groups else found[pair]].append(pair)

    def _under_new_objectives(self, pairs: Sequence[Pair]) -> dict[Pair, Outcomes]:
        """Return the first run's outcomes under the second run's objectives, for the cases where they may differ."""
        old, found = self.pairing.first, {}
        # Not reading the scores of the other cases is worth 17% of `run explain` on 50,000 cases.
        pairs = [pair for pair in pairs if not self._unmoved.issuperset(old.outcomes[pair[0]])]
        scores = explaining.scores(*self._query_args(0, pairs)) if pairs else {}
        for pair in pairs:
            place, were = old.places[pair[0]], enumerate(old.outcomes[pair[0]], 1)
            found[pair] = tuple([was and worst(self._were(scores[place, at])) for at, was in were])
        return found

    def _values(self, pairs: Sequence[Pair]) -> dict[Pair, _Values]:
        def read(side: int) -> Iterator[str | None]:
            ids = self.ids(side, pairs)
            return map(explaining.case_values(self._log, self._sides[side].run, ids).get, ids)

        return dict(zip(pairs, zip(read(0), read(1), strict=True), strict=True))

    def _find_edits(self, pairs: Sequence[Pair]) -> dict[Pair, _Values]:
        """Record the edited cases in `edited`, and return the case values that were read to find them."""
        columns, retyped, ids = self._changes.columns, self._changes.retyped, self.pairing.second.ids
        if retyped:
            self.edited |= dict.fromkeys(pairs, retyped)
        if self.revised is not None:
            pairs = [pair for pair in pairs if ids[pair[1]] in self.revised] if self.revised else []
        values = self._values(pairs) if pairs else {}
        checks = self._checks(pairs)
        for pair, (old, new) in values.items():
            if old is None or new is None:  # The case was redacted, so only its revisions show an edit.
                edited = frozenset(() if self.revised is None else columns)
            elif old == new:
                edited = frozenset()
            else:
                were, are = loads(old), loads(new)
                edited = frozenset(
                    [name for name, (a, b) in columns.items() if not same_in_order(were.get(a), are.get(b))]
                )
                if edited & self._changes.inputs and not retyped and self._reads_the_same(were, are):
                    self._same_inputs.add(pair)
            if pair in checks and None not in (old, new) and not self.pairing.values.same_checks(*checks[pair]):
                edited |= {CHECKS}
            if edited:
                self.edited[pair] = edited | retyped
        return values

    def _checks(self, pairs: Sequence[Pair]) -> dict[Pair, tuple[list[Json], list[Json]]]:
        """Return each case's checks on both sides, or nothing if neither run has any."""
        if not self._changes.check_reads:
            return {}

        def read(side: int) -> Iterator[list[Json]]:
            found = self.pairing.values.checks(side, ids := self.ids(side, pairs))
            return (found.get(id, []) for id in ids)

        return dict(zip(pairs, zip(read(0), read(1), strict=True), strict=True))

    def _readers(self, checks: Sequence[Json]) -> tuple[EvaluatorReads, ...]:
        """Return what each evaluator of the second run reads, and then what these checks of one case read."""
        reads, own = self._changes.evaluator_reads, self._changes.check_reads
        rules = (rule_of(self._sides[1], check) for check in map(as_evaluator, checks))
        return (*reads, own._replace(trace=any(rule.reads_trace for rule in rules))) if own else tuple(reads)

    def _reads_the_same(self, were: dict[str, Json], are: dict[str, Json]) -> bool:
        values = self.pairing.values
        old, new = (Scope(side.suite.columns_by_id(), own) for side, own in zip(self._sides, (were, are), strict=True))
        return values.same_inputs(old, new) and values.same_recorded_output(old, new)

    def _read_steps(self, pairs: Sequence[Pair], values: dict[Pair, _Values]) -> Iterator[tuple[Pair, CaseSteps]]:
        changes, old, new, none = self._changes, self.pairing.first, self.pairing.second, frozenset[str]()
        olds, news = (explaining.executions(*self._query_args(side, pairs)) for side in (0, 1))
        old_scores, new_scores = (explaining.scores(*self._query_args(side, pairs)) for side in (0, 1))
        checks, without_checks = self._checks(pairs), self._readers(())
        for pair in pairs:
            readers = self._readers(checks[pair][1]) if checks else without_checks
            were, are, edited = old.outcomes[pair[0]], new.outcomes[pair[1]], self.edited.get(pair, none)
            trial_steps = []
            for at in shared_outcomes(were, are).iterations:
                old_key, new_key = (old.places[pair[0]], at), (new.places[pair[1]], at)
                was, now = olds[old_key], news[new_key]
                self.target_versions.add((was.target_version, now.target_version))
                copied = was.origin == now.origin
                equal = copied or bool(was.erred) or same_output(self._log, was, now)
                facts = TrialFacts(
                    first=were[at - 1] or "unscored",
                    second=are[at - 1] or "unscored",
                    first_erred=bool(was.erred),
                    first_outcomes=self._were(old_scores[old_key]),
                    second_outcomes=self._are(new_scores[new_key]),
                    edited=edited,
                    inputs_edited=self.has_edited_inputs(pair) and (was.inputs_digest or "") != now.inputs_digest,
                    retargeted=not copied and changes.retargeted(was.target_version, now.target_version),
                    same_output=was.erred == now.erred and equal,
                    same_trace=copied,
                )
                answers: tuple[Outcome | None, ...] = ()
                if requests := needed_scores(readers, facts):
                    if pair not in values:
                        values |= self._values(pairs)
                    trial = TrialToScore(pair, old.ids[pair[0]], at, was, now, values[pair], edited)
                    answers = tuple([self._scorer.outcome(trial, request) for request in requests])
                found = self._counterfactual(readers, facts, answers)
                if None in found:
                    self._note_gaps(
                        readers, facts, dict(zip(requests, answers, strict=True)), erased=was.output is None
                    )
                if (was.user_erred or now.user_erred) and facts.first != facts.second:
                    # What the target would have done is unknown, so the change is neither its own nor variation.
                    found = found._replace(target=None)
                    self.gaps.add("user")
                trial_steps.append(found)
            yield pair, CaseSteps(_case_outcome(were), _case_outcome(are), tuple(trial_steps))

    def _note_gaps(
        self,
        readers: Sequence[EvaluatorReads],
        facts: TrialFacts,
        answers: dict[ScoreRequest, Outcome | None],
        *,
        erased: bool,
    ) -> None:
        if facts.inputs_edited and facts.retargeted:
            self.gaps.add("case and target")
        for (index, whose), answer in answers.items():
            if answer is None:
                read = readers[index].columns | self._changes.inputs
                edited = whose == "first" and facts.edited & read
                self.gaps.add("erased" if erased else "evaluator and case" if edited else "unscored")


def _counterfactual(
    readers: tuple[EvaluatorReads, ...], facts: TrialFacts, answers: tuple[Outcome | None, ...]
) -> Counterfactual:
    return counterfactual_of(readers, facts, dict(zip(needed_scores(readers, facts), answers, strict=True)))


def _outcome_reader(evaluators: Sequence[Evaluator]) -> _OutcomeReader:
    # This cache is worth 19% of `run explain` on 50,000 cases, if an evaluator was added.
    return lru_cache(maxsize=4096)(partial(evaluator_outcomes, [(each.id, Objectives(each)) for each in evaluators]))


def _case_outcome(outcomes: Outcomes) -> Outcome:
    return worst(filter(None, outcomes))


@lru_cache(maxsize=4096)  # This cache is worth 24% of `run explain` on 100,000 cases.
def _steps_from_outcomes(were: Outcomes, interim: Outcomes, are: Outcomes, all_by_target: bool) -> CaseSteps | None:
    """Infer an unedited case's outcome after each change between the runs, or None if its trials must be read."""
    trials = [(was, then, now) for was, then, now in zip(were, interim, are, strict=False) if was and then and now]
    if not all_by_target and any(then != now for _, then, now in trials):
        return None
    trial_steps = (Counterfactual(was, then, then, then, now, now) for was, then, now in trials)
    return CaseSteps(_case_outcome(were), _case_outcome(are), tuple(trial_steps))
