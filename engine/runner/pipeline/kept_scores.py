"""Finds the scores that a rescore keeps, because the output has a masked secret that can't be restored."""

from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.results.fingerprints import join_digests, same_code
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.engine.analysis.comparing.rules import Rule, rules_of
from evaltrail.engine.analysis.comparing.scores import Rescorings, Score
from evaltrail.engine.analysis.comparing.sides import sides_of
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.target_pipeline import Trial
from evaltrail.eventstore.queries import runs

_NOTE = "This score is kept from an earlier run, because the output has a masked value that can't be restored."


class KeptScores:
    def __init__(self, project: Project, run: RunStarted) -> None:
        self._project, self._run = project, run
        self._by_target: dict[str, tuple[Rescorings, dict[str, Rule]]] = {}

    def of(self, trial: Trial, executed: TrialExecuted) -> dict[str, Evaluation]:
        """Return the earlier result of each unchanged evaluator that reads a masked value, by evaluator id."""
        rescorings, rules = self._open(trial.pipeline.target.id)
        scope, kept = trial.pipeline.scope(trial, executed), {}
        case = (self._run.heirs or {}).get(trial.case.id, trial.case.id)
        for opened in trial.pipeline.scorers:
            # A check has no rule here. If it needs the masked value, it gives an error.
            if not (rule := rules.get(opened.scorer.evaluator.id)) or not opened.scorer.masked_input(scope):
                continue
            code = opened.fingerprint and join_digests(opened.fingerprint, opened.definitions)
            for score in rescorings.scores(rule, scope, case, trial.iteration, executed.origin or ""):
                same = not code or (score.fingerprint and same_code(code, score.fingerprint))
                if same and (score.metrics or score.lapse != "error"):
                    kept[rule.id] = _evaluation(score, rule)
                    break
        return kept

    def _open(self, target: str) -> tuple[Rescorings, dict[str, Rule]]:
        if target not in self._by_target:
            log = self._project.log
            record = runs.existing(log, self._run.stream)
            side = next(side for side in sides_of(log, record) if side.target.id == target)
            self._by_target[target] = Rescorings(log, side), {rule.id: rule for rule in rules_of(log, side)}
        return self._by_target[target]


def _evaluation(score: Score, rule: Rule) -> Evaluation:
    if score.lapse == "skipped":
        return Evaluation(skipped=True)
    unusable = score.lapse == "unusable"
    outcome, missed, problem = rule.objectives.apply(score.metrics, unusable=unusable)
    return Evaluation(outcome, score.metrics, {"reason": _NOTE}, missed, problem, unusable=unusable)
