"""Estimates the calls to judges that a run's comparison with its baseline may need."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.paired_trials import PairedTrial
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import baseline_sides, planned_pairing
from evaltrail.engine.runner.baseline.evaluators import runnable
from evaltrail.engine.runner.cost.estimate import Forecast
from evaltrail.engine.runner.cost.forecasting import Count, Forecaster, judge_key
from evaltrail.eventstore.queries.comparing import StoredTrial

_SAMPLE = 200
_NOT_RUN = StoredTrial(position=0, stream="", execution="", origin="", must_pass=False, scores=None, output=None)
_AT_MOST = "at most, since an output that equals the baseline's needs no call"


def baseline_forecasts(project: Project, run: RunStarted, forecasters: Mapping[str, Forecaster]) -> Iterator[Forecast]:
    """Estimate the judge calls that comparing a planned run with its baseline would need at most."""
    log = project.log
    for baseline, side in baseline_sides(log, run):
        scoring = CrossScoring(log, CaseMatching(log, project.root, planned_pairing(log, baseline, side)))
        for rule, cases in _cases_to_judge(scoring, (1,) if run.accept_changes else (1, 0)).items():
            evaluator = rule.own.evaluator if rule.owner else runnable(rule.own, side.suite)
            scopes = (both[rule.owner] for both in scoring.matching.scopes(scoring.matching.pairs[:_SAMPLE]))
            count = Count(cases * min(run.iterations, baseline.run.iterations), 0)
            with suppress(Refused):  # The run could not open such a judge either.
                if evaluator:
                    sample = None if rule.owner else list(filter(None, scopes))
                    found = forecasters[side.target.id].of_judge(Scorer(evaluator, side.target.id), count, sample)
                    note = f"{_AT_MOST}; {found.note}"
                    yield replace(found, note=note, for_baseline="own judge" if rule.owner else "baseline's judge")


def _cases_to_judge(scoring: CrossScoring, owners: tuple[int, ...]) -> Counter[AppliedRule]:
    """Count each judge's calls. Those of checks are counted under the first one of the same group and model."""
    counts: Counter[AppliedRule] = Counter()
    firsts: dict[Hashable, AppliedRule] = {}
    evaluators = (each for owner in owners for each in scoring.sides[owner].suite.evaluators_and_checks())
    pairs = scoring.needing_scores() if any(stored_evaluator_kind(each.kind).paid for each in evaluators) else []
    for pair, cases in zip(pairs, scoring.matching.scopes(pairs), strict=True):
        trial = PairedTrial(pair, 1, (_NOT_RUN, _NOT_RUN), pair in scoring.matching.edited, cases)
        rules = (rule for owner in owners for rule in scoring.rules_for(trial, owner))
        for rule in (each for each in rules if each.own.kind.paid and each.own.affects_verdict):
            if (case := cases[rule.owner]) and rule.own.case_values_read(case) is not None:
                today = rule.own.kind.prompt_version
                if equivalent := scoring.equivalent(trial, rule):
                    calls = int(rule.owner == 1 and equivalent.prompt_version != today)
                else:
                    calls = 1 + (rule.own.prompt_version != today)
                counts[firsts.setdefault((rule.owner, judge_key(rule.own.evaluator)), rule)] += calls
    return +counts
