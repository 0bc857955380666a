"""Divides a run with `--until-decided` into rounds of cases, and counts each finished round as evidence."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import partial

from evaltrail.domain.events.runs import OWNERS, EvidenceCounted, RunEnded, RunStarted
from evaltrail.domain.results.stopping_rule import ChangeTest, PassRateTest, StoppingRule, round_bounds
from evaltrail.domain.results.verdicts import Result, combine_results
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.stats.sampling import sample
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring, RuleResults
from evaltrail.engine.analysis.comparing.pairing import Outcomes, read_results
from evaltrail.engine.analysis.comparing.sides import Side, sides_of
from evaltrail.engine.analysis.comparing.target_change import target_change
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.decision_wording import missed_pass_rate
from evaltrail.engine.runner.baseline.choosing import baseline_sides, planned_pairing
from evaltrail.engine.runner.baseline.gate import by_baseline, least_pass_rate, least_pass_rate_met, must_pass_failures
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, comparing, runs


class Rounds:
    """Cases are given by their places in the run. A round counts only once it ends, so no slow call is left out."""

    def __init__(self, project: Project, run: RunStarted) -> None:
        self._project, self._run, log = project, run, project.log
        chosen = [
            (each.id, each.name, each.must_pass) for each in cases.chosen(log, run.suite, run.cases, run.position)
        ]
        self.ids = [id for id, _, _ in chosen]
        self._matchings: dict[Log, dict[str, CaseMatching]] = {}
        first = {place for place, (_, _, must_pass) in enumerate(chosen) if must_pass}
        for matching in () if run.accept_changes else self._planned().values():
            baseline, places = matching.values.sides[0], matching.pairing.first.places
            theirs = set(comparing.must_pass_places(log, baseline.run, baseline.target.id))
            first |= {place for index, place in matching.pairs if places[index] in theirs}
        others = [place for place in range(len(chosen)) if place not in first]
        self._must_pass = first
        # Names decide, since they are the same in every clone of a project, and ids are not.
        self._drawn = sample(others, len(others), run.seed or 0, lambda place: chosen[place][1])
        record = runs.existing(log, run.stream)
        self._sides = sides_of(log, record)
        self._cases_at_once = max((record.resumed or run).concurrency // (len(run.targets) * run.iterations), 1)
        self._counted: list[int] = []
        self._rules = self._new_rules()

    def __iter__(self) -> Iterator[list[int]]:
        """Yield the cases of each round. The first has the `must_pass` cases, if there are any."""
        if self._must_pass:
            yield sorted(self._must_pass)
        yield from (self._drawn[start:end] for start, end in round_bounds(len(self._drawn), self._cases_at_once))

    def is_last(self, places: Sequence[int]) -> bool:
        return len(self._counted) + len(places) == len(self.ids)

    def scorings(self, places: Sequence[int]) -> Iterator[CrossScoring]:
        """Yield the scoring of these finished cases for each compared target. It reads on the thread that iterates."""
        log, wanted = self._project.log, set(places)
        for planned in self._planned().values():
            results = read_results(log, planned.values.sides[1])
            for place, outcomes in zip(results.places, results.outcomes, strict=True):
                planned.pairing.second.outcomes[place] = outcomes
            matching = copy(planned)
            matching.pairs = [pair for pair in planned.pairs if pair[1] in wanted]
            yield CrossScoring(log, matching)

    def forget(self) -> list[int]:
        """Drop the evidence because earlier outcomes have changed, and return the cases that must be counted again."""
        counted, self._counted, self._rules = self._counted, [], self._new_rules()
        return counted

    def count(self, places: Sequence[int]) -> None:
        self._counted += places
        log, scorings = self._project.log, {each.sides[1].target.id: each for each in self.scorings(places)}
        for side in self._sides:
            results, scoring = read_results(log, side), scorings.get(side.target.id)
            outcomes = dict(zip(results.places, results.worst_outcomes(), strict=True))
            paired = {b: (a, found) for found, pairs in (scoring.results() if scoring else ()) for a, b in pairs}
            rule = self._rules[side.target.id]
            for place in places:
                if rule.settled:
                    break
                rule.pass_rate.add(outcomes[place], outcomes[place], drawn=(drawn := place not in self._must_pass))
                if scoring and place in paired:
                    index, found = paired[place]
                    _add_comparison(rule, found, scoring.matching.pairing.first.outcomes[index], drawn=drawn)
                if drawn:
                    rule.look()

    def events(self) -> tuple[EvidenceCounted, RunEnded | None]:
        """Return the evidence so far and, if it settles every target, the event that ends the run."""
        is_decided = all(rule.settled for rule in self._rules.values())
        unmet = self._unmet() if is_decided else {}
        found = {id: replace(rule.evidence(), unmet=len(unmet.get(id, ()))) for id, rule in self._rules.items()}
        counted = EvidenceCounted(self._run.stream, {id: asdict(each) for id, each in found.items()})
        return counted, RunEnded(self._run.stream, "decided", now(), unmet=unmet or None) if is_decided else None

    def _unmet(self) -> dict[str, list[str]]:
        """Describe how each target is shown to miss the baseline's gate, unless the run's own gate reports it."""
        found = {}
        for scoring in () if self._run.accept_changes else self.scorings(sorted(self._must_pass)):
            id = scoring.sides[1].target.id
            own, theirs = self._rules[id].pass_rate, self._rules[id].baseline_pass_rate
            clauses = []
            if theirs and theirs.is_met() is False and not (own.least == theirs.least and own.is_met() is False):
                clauses.append(missed_pass_rate(theirs.least))
            clauses += must_pass_failures(self._project.log, scoring, partial(target_change, self._project, scoring))
            if clauses:
                found[id] = list(map(by_baseline, clauses))
        return found

    def _planned(self) -> dict[str, CaseMatching]:
        """Return how all the run's cases match the baseline's, by target id. Each thread has its own connection."""
        if (log := self._project.log) not in self._matchings:
            self._matchings[log] = {
                side.target.id: CaseMatching(log, self._project.root, planned_pairing(log, baseline, side, self.ids))
                for baseline, side in baseline_sides(log, self._run)
            }
        return self._matchings[log]

    def _new_rules(self) -> dict[str, StoppingRule]:
        return {side.target.id: self._new_rule(side) for side in self._sides}

    def _new_rule(self, side: Side) -> StoppingRule:
        pass_rate = PassRateTest(least_pass_rate(side.suite.gate), drawable=len(self._drawn))
        if not (matching := self._planned().get(side.target.id)):
            return StoppingRule({}, pass_rate, None, None)
        before, accepted = matching.pairing.first.worst_outcomes(), self._run.accept_changes
        drawable = [before[index] for index, place in matching.pairs if place not in self._must_pass]
        margin, removed = (self._run.margin or 0) / 100, 0 if accepted else matching.count_passed(matching.removed)
        changes = {
            owner: ChangeTest(margin, drawable=len(drawable) - drawable.count("unscored"), removed=removed)
            for owner in OWNERS[1 if accepted else 0 :]
        }
        theirs = None
        if not accepted and (least := least_pass_rate_met(self._project.log, matching.values.sides[0])):
            theirs, paired = PassRateTest(least, drawable=len(drawable)), {index for index, _ in matching.pairs}
            gone = set(matching.removed)
            for index, outcome in enumerate(before):
                if index not in paired:
                    theirs.add(_at_worst(outcome) if index in gone else outcome, outcome, drawn=False)
        return StoppingRule(changes, pass_rate, theirs, matching.selection())


def _add_comparison(rule: StoppingRule, found: RuleResults, before: Outcomes, *, drawn: bool) -> None:
    for owner, test in rule.changes.items():
        test.add(found[OWNERS.index(owner)], drawn=drawn)
    if rule.baseline_pass_rate:
        # The iterations that only the baseline has keep its results.
        _, new = found.first
        result = combine_results([*new, *filter(None, before[len(new) :])])
        was = worst(filter(None, before))
        is_unchecked = result == "unknown" or (combine_results(new) == "unscored" and was != "unscored")
        best: Result = "passed" if result == "unknown" else result
        rule.baseline_pass_rate.add("failed" if is_unchecked else result, best, drawn=drawn)


def _at_worst(outcome: Outcome) -> Outcome:
    return "failed" if outcome == "passed" else outcome
