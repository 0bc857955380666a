"""Has the judges and Python evaluators of a run and of its baseline score each other's outputs, for the verdict."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.exchanges import pack_calls
from evaltrail.domain.events.runs import OWNERS, RunStarted, TrialCrossScored, lapse_of
from evaltrail.domain.results.fingerprints import join_digests, same_code
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.suite.paths import Scope
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.paired_trials import PairedTrial
from evaltrail.engine.analysis.comparing.pairing import pair_cases
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule
from evaltrail.engine.analysis.comparing.rules import Rule
from evaltrail.engine.analysis.comparing.scores import stored_score
from evaltrail.engine.calls.scorers import OpenScorer, open_scorer
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import baseline_sides
from evaltrail.engine.runner.baseline.evaluators import has_all_code, runnable
from evaltrail.engine.runner.pipeline.outbox import Outbox, Work
from evaltrail.engine.runner.pipeline.stop_signal import StopSignal


class MissingScore(NamedTuple):
    scoring: CrossScoring
    trial: PairedTrial
    rule: AppliedRule
    side: int
    """The side whose output lacks the score: 0 for the baseline, and 1 for the run."""
    scope: Scope


def baseline_scorings(project: Project, run: RunStarted) -> Iterator[CrossScoring]:
    """Yield the scoring of each compared target of a run. The log is read on the thread that iterates."""
    log = project.log
    for baseline, side in baseline_sides(log, run):
        yield CrossScoring(log, CaseMatching(log, project.root, pair_cases(log, baseline, side)))


def missing_scores(run: RunStarted, scorings: Iterable[CrossScoring]) -> Iterator[MissingScore]:
    """Yield each score that the baseline verdict still lacks and that needs a call to a judge or the user's code."""
    owners = (1,) if run.accept_changes else (1, 0)
    for scoring in scorings:
        rules = (rule.own for owner in owners for rule in scoring.rules[owner])
        has_checks = any(side.suite.check_groups for side in scoring.sides)
        if has_checks or any(rule.needs_io and rule.affects_verdict for rule in rules):
            for _, trials in scoring.trials(scoring.needing_scores()):
                for trial in trials:
                    yield from _missing_in(scoring, trial, owners)


def _missing_in(scoring: CrossScoring, trial: PairedTrial, owners: tuple[int, ...]) -> Iterator[MissingScore]:
    asked: set[tuple[Rule, int]] = set()
    for rules in (scoring.rules_for(trial, owner) for owner in owners):
        scores = [scoring.scores(trial, rule) for rule in rules]
        results = scoring.results_under(trial, rules, scores)
        for rule, both in zip(rules, scores, strict=True):
            # Once an output has failed, only a mean in the baseline's gate still needs its other scores.
            wanted = [side for side in (0, 1) if results[side] == "unknown" or (rule.own.gated and not rule.owner)]
            if not rule.own.needs_io or rule.own.test_code or all(both[side] for side in wanted):
                continue
            equivalent, found = scoring.equivalent(trial, rule), scoring.candidates(trial, rule)
            for side in (0, 1):
                current = any(score.prompt_version == rule.own.kind.prompt_version for score in found[side])
                done = (equivalent, side) in asked
                if not (current or done) and trial.stored[side].scores and (scope := scoring.scope(trial, rule, side)):
                    asked.add((rule.own, side))
                    yield MissingScore(scoring, trial, rule, side, scope)


class BaselineScoring:
    """Runs judges and Python evaluators for the scores that a baseline verdict lacks, after the run's own trials."""

    def __init__(
        self, run: RunStarted, scorings: Iterable[CrossScoring], services: Services, outbox: Outbox, stop: StopSignal
    ) -> None:
        self._run, self._services, self._outbox, self._stop = run, services, outbox, stop
        self._missing = missing_scores(run, scorings)
        self._scorers: dict[Rule, asyncio.Task[OpenScorer | None]] = {}
        self.finished = False
        """True once every obtainable score has been queued for writing to the log."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            workers = [tasks.create_task(self._score_missing()) for _ in range(self._services.concurrency)]
        self.finished = all(worker.result() for worker in workers)

    async def _score_missing(self) -> bool:
        """Compute missing scores one at a time until none is left. Return False if the run stopped first."""
        with self._stop.catching_abort():
            for missing in self._missing:
                if scorer := await self._scorer_for(missing):
                    async with self._outbox.permit(Work.COSTLY) as events:
                        if self._stop.requested:
                            return False
                        events.append(await self._score(scorer, missing))
            return True
        return False

    async def _scorer_for(self, missing: MissingScore) -> OpenScorer | None:
        """Return the scorer for a missing score, or None if the evaluator can't be run or its code has changed."""
        rule = missing.rule.for_side(missing.side)
        opening = self._scorers.get(rule) or asyncio.create_task(self._open(rule, is_baseline=missing.rule.owner == 0))
        if not is_check(rule.id):  # A check is one case's, so keeping its scorer would only use up memory.
            self._scorers[rule] = opening
        if not (scorer := await opening) or not scorer.fingerprint:
            return scorer
        code, own = join_digests(scorer.fingerprint, scorer.definitions), missing.trial.stored[missing.rule.owner]
        score = stored_score(own, rule)
        unchanged = same_code(code, score.fingerprint) if score and score.fingerprint else rule.has_code(code)
        return scorer if unchanged else None

    async def _open(self, rule: Rule, *, is_baseline: bool) -> OpenScorer | None:
        evaluator = runnable(rule, self._services.suite) if is_baseline else rule.evaluator
        if evaluator is None or (is_baseline and not has_all_code(self._services, rule)):
            return None
        try:
            return await open_scorer(evaluator, rule.side.target.id, self._services, columns=rule.side.suite.columns)
        except Refused:  # The cases that it would have scored are then counted as unchecked.
            return None

    async def _score(self, scorer: OpenScorer, missing: MissingScore) -> TrialCrossScored:
        scoring, trial, rule, side, scope = missing
        scored = await scorer.score(scope)
        evaluation, (theirs, ours), pairing = scored.evaluation, trial.stored, scoring.matching.pairing
        case = pairing.second.ids[trial.pair[1]]
        lenders = {pairing.first.ids[trial.pair[0]], *scoring.lenders(trial)} - {origin_id(case)}
        return TrialCrossScored(
            ours.stream,
            self._run.stream,
            case,
            ours.execution,
            against=theirs.execution,
            rules=OWNERS[rule.owner],
            output=OWNERS[side],
            evaluator=rule.own.id,
            metrics=evaluation.metrics,
            lapse=lapse_of(evaluation),
            usage=scored.usage or None,
            prompt_version=scorer.prompt_version,
            asked=scored.asked or None,
            notes=evaluation.notes or None,
            error=evaluation.error,
            calls=(pack_calls(scored.calls) if scored.asked else scored.calls) or None,
            lenders=sorted(lenders) or None,
        )
