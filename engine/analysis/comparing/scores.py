"""Finds an evaluator's stored scores of an output: in the trial, in a baseline gate's scores, or in a rescoring."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias, cast

from evaltrail.domain.events.runs import Lapse, lapse_of
from evaltrail.domain.results.verdicts import Result
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import loads
from evaltrail.domain.text.secrets import may_be_masked
from evaltrail.domain.values.typed import decode
from evaltrail.engine.analysis.comparing.pairing import read_results
from evaltrail.engine.analysis.comparing.rules import Rule, rules_of
from evaltrail.engine.analysis.comparing.sides import Side, executing_side, sides_of
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.variables import restore_secrets
from evaltrail.engine.results.trial_view import fill_scope
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, explaining, reusable, runs
from evaltrail.eventstore.queries.comparing import StoredTrial


class Score(NamedTuple):
    metrics: dict[str, Metric]
    lapse: Lapse | None = None
    prompt_version: int | None = None
    fingerprint: str | None = None
    outage: bool = False
    """True if a judge was called and gave no usable answer."""

    @classmethod
    def of(cls, made: Evaluation) -> "Score":
        return cls(made.metrics, lapse_of(made))

    def result(self, rule: Rule) -> Result:
        if self.outage:
            return "outage"
        # Metrics beside an error mean that an objective didn't fit them, and another one may.
        if self.lapse == "error" and not self.metrics:
            return "error"
        return rule.objectives.apply(self.metrics, unusable=self.lapse == "unusable")[0]


CrossScores: TypeAlias = dict[tuple[int, int, str], list[Score]]
"""Scores that a baseline gate stored, keyed by (evaluator's side, output's side, evaluator's id). A side is 0 or 1."""


def stored_score(trial: StoredTrial, rule: Rule) -> Score | None:
    """Return the score that an evaluator gave a trial of its own run, or None if the target's call failed."""
    if trial.scores is None:
        return None
    metrics, lapses, fingerprints, judges, _ = (part or {} for part in loads(trial.scores))
    lapse, id = lapses.get(rule.id), rule.id
    outage = lapse == "error" and id in judges and id not in metrics
    return Score(metrics.get(id, {}), lapse, rule.prompt_version, fingerprints.get(id), outage)


def stored_check_result(trial: StoredTrial) -> Result:
    """Return a trial's result by its case's checks alone, as its own run scored them."""
    metrics, lapses, _, judges, outcome = loads(trial.scores or "[{},{},{},{},null]")
    erred = [id for id, lapse in (lapses or {}).items() if lapse == "error" and is_check(id)]
    if outcome == "error" and all(id in (judges or ()) and id not in metrics for id in erred):
        return "outage"
    return cast(Result, outcome or "unscored")


def cross_scores(log: Log, sides: tuple[Side, Side], streams: Sequence[str]) -> dict[tuple[str, str], CrossScores]:
    """Return the scores that each side's evaluators gave for a baseline gate, keyed by the two executions' ids."""
    found: defaultdict[tuple[str, str], CrossScores] = defaultdict(dict)
    gated = next((at for at in (1, 0) if sides[at].run.baseline == sides[1 - at].run.stream), None)
    if gated is None:
        return found
    for fields in comparing.cross_scores(log, streams):
        # A judge that gave no answer has not scored the output.
        if fields.get("lapse") != "error" or fields["metrics"] or not fields.get("asked"):
            side = {"run": gated, "baseline": 1 - gated}
            own, theirs = fields["execution"], fields["against"]
            key = side[fields["rules"]], side[fields["output"]], fields["evaluator"]
            score = Score(fields["metrics"], fields.get("lapse"), fields.get("prompt_version"))
            found[(theirs, own) if gated else (own, theirs)].setdefault(key, []).append(score)
    return found


class _StoredOutput(Protocol):
    @property
    def position(self) -> int: ...

    @property
    def output(self) -> str | None: ...


def same_output(log: Log, one: _StoredOutput, other: _StoredOutput) -> bool:
    """True if two executions are known to have the same output. Two values of one variable are masked alike."""
    if not one.output or one.output != other.output:
        return False
    if not may_be_masked(one.output):
        return True
    first, second = (reusable.execution_at(log, each.position)[0].masked or {} for each in (one, other))
    return first == second and all(first.values())


def scope_with_output(log: Log, case: Scope, side: Side, position: int, output: str | None, rule: Rule) -> Scope | None:
    """Return a case's values plus a stored output and trace, or None if what the evaluator reads is lost.

    It is lost if it was erased, or if it holds a masked secret that the evaluator needs and that can't be restored.
    """
    if output is None:
        return None
    scope = Scope(case.columns, case.values)
    if not (rule.reads_trace or stored_target_kind(side.target.kind).has_reply_forms or may_be_masked(output)):
        scope.output = decode(loads(output)[0])
        return scope
    executed, traceless = reusable.execution_at(log, position)
    if executed.masked and log.file:
        executed, scope.secrets = restore_secrets(executed, Project(log.file.parents[1], search=False).environ())
    fill_scope(scope, side.target, executed)
    if scope.masked and (not rule.scorer or rule.scorer.masked_input(scope)):
        return None
    if rule.turn and rule.turn > len((executed.exchange or {}).get("turns", ())):
        return None
    fields = ("".join(path.steps[:1]) for path in rule.output_paths.values() if path.root == "trace")
    return scope if not traceless or all(field in scope.trace for field in fields) else None


class Rescorings:
    """The other runs that scored the same outputs as one side: the original run and all of its rescorings."""

    def __init__(self, log: Log, side: Side) -> None:
        self._log, self._side = log, side

    @cached_property
    def _runs(self) -> list["_Rescoring"]:
        log, own, found = self._log, self._side, []
        original = executing_side(log, own).run.stream
        for id in [*explaining.rescorings(log, own.run.suite), original]:
            if id != own.run.stream and (record := runs.by_id(log, id)) and not record.deleted:
                sides = (side for side in sides_of(log, record) if side.target.id == own.target.id)
                found += [_Rescoring(log, side) for side in sides if executing_side(log, side).run.stream == original]
        return found

    def scores(self, rule: Rule, values: Scope, case: str, iteration: int, origin: str) -> Iterator[Score]:
        """Yield the scores that other runs gave one output with the same evaluator and case values, newest first."""
        for run in self._runs:
            yield from run.scores(rule, values, case, iteration, origin)


class _Rescoring:
    def __init__(self, log: Log, side: Side) -> None:
        self._log, self._side, self._rules = log, side, rules_of(log, side)

    @cached_property
    def _places(self) -> dict[str, int]:
        results = read_results(self._log, self._side)
        return dict(zip(results.ids, results.places, strict=True))

    def scores(self, rule: Rule, values: Scope, case: str, iteration: int, origin: str) -> Iterator[Score]:
        side = self._side
        equals = [each for each in self._rules if each.signature == rule.signature]
        if not equals or (place := self._places.get(case)) is None:
            return
        trials = comparing.stored_trials(self._log, side.run, side.target.id, [place], outputs=False)
        trial, stored = trials.get((place, iteration)), explaining.case_values(self._log, side.run, [case]).get(case)
        if not (trial and stored) or trial.origin != origin:
            return
        theirs = Scope(side.suite.columns_by_id(), loads(stored))
        for each in equals:
            unseen_edit = each.reads_unknown_columns and theirs.values != values.values
            if not unseen_edit and each.case_values_read(theirs) == rule.case_values_read(values):
                score = stored_score(trial, each)
                if score and not score.outage and rule.has_code(score.fingerprint):
                    yield score
