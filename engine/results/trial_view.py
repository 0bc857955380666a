"""Builds `TrialView`, a trial's row in a list, and `TrialDetail`, which adds each evaluator's result and the trace."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Literal, TypeVar

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.exchanges import unpack_calls
from evaltrail.domain.events.reviews import Verdict
from evaltrail.domain.events.runs import TrialExecuted, TrialJudged, TrialScored
from evaltrail.domain.history.redacted_cases import ERASED, PRUNED
from evaltrail.domain.results.figures import rounded
from evaltrail.domain.results.spending import sum_usages
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.scoring.evaluators.patterns import extract
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.scoring.transforms import as_json_text, has_code
from evaltrail.domain.suite.checks import evaluator_name, is_check, turn_of
from evaltrail.domain.suite.conversations import scope_of_turn
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Evaluator, Suite, Target
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.suite.paths import Scope, parse_path
from evaltrail.domain.suite.trace_fields import with_messages
from evaltrail.domain.text.frames import is_data_stream, is_json_lines, is_sse
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode, plain
from evaltrail.engine.project.ids import to_seconds
from evaltrail.engine.results.case_view import CaseView
from evaltrail.eventstore.queries.labels import LabelRecord
from evaltrail.eventstore.queries.trials import TrialKey, TrialRecord

T = TypeVar("T")
_ERASURES = {
    "redacted": "The case was redacted: only its scores are left.",
    "pruned": "The output, notes and traces were pruned.",
    None: "The traces were pruned.",
}


@dataclass(frozen=True)
class Label:
    """A person's own pass or fail for an output, with who gave it, when and why."""

    verdict: Verdict
    reason: str | None
    actor: str
    time: str
    operation: int
    run: int
    """The number of the run in which the label was given, which may be another run that shares this output."""


@dataclass(frozen=True)
class TrialView:
    """One case on one target in one iteration. Metrics and notes have keys of the form `<evaluator>.<name>`."""

    key: TrialKey
    case: str
    target: str
    iteration: int
    outcome: Outcome | None
    """The trial's outcome, or None until it is scored."""
    output: Value
    error: str | None
    evaluator_errors: dict[str, str]
    metrics: dict[str, Metric]
    notes: dict[str, str]
    missed: list[str]
    latency: float | None
    usage: dict[str, Json]
    reason: str
    """A short account of why the trial failed or erred. It is empty otherwise."""
    judge_usage: dict[str, Json] = field(default_factory=dict)
    """The total usage of the trial's judges. `usage` covers only the target."""
    erased: Literal["redacted", "pruned"] | None = None
    """Why the trial's text was erased, if it was. Its output or error then reads `(erased)` or `(pruned)`."""
    execution: str = ""
    origin: str | None = None
    """If the output was reused from an earlier run, the id of the execution that called the target."""
    reused_scores: list[str] = field(default_factory=list)
    """The names of the judges whose scores were reused from an earlier run."""
    label: Label | None = None
    first_token: float | None = None
    """The seconds until the first piece of the output arrived, if the target streamed it."""
    user_usage: dict[str, Json] = field(default_factory=dict)
    """The usage of a conversation's simulated user."""
    user_erred: bool = False
    """True if `error` is the simulated user's, and not the target's."""

    def as_json(self) -> Json:
        fields = vars(self) | {"label": self.label and asdict(self.label)}
        return {name: plain(value) for name, value in fields.items() if name != "key"}


@dataclass(frozen=True)
class Check:
    """One evaluator's result for a trial. Only a judge has `usage`, `prompt_version` and `reused`."""

    evaluator: str
    kind: str
    outcome: Outcome
    skipped: bool
    inputs: dict[str, Value]
    """The evaluator's inputs and any `expected` option or check's main option, as `extract` patterns left them."""
    metrics: dict[str, Metric]
    objectives: dict[str, str]
    missed: list[str]
    notes: dict[str, str]
    error: str | None
    trace: dict[str, Json]
    usage: dict[str, Json] = field(default_factory=dict)
    prompt_version: int | None = None
    reused: bool = False
    near_misses: dict[str, str] = field(default_factory=dict)
    """The digits to show for each metric that missed its objective, but would seem to meet it once rounded."""
    turn: int | None = None
    """For a check on one turn of a conversation, the number of that turn, from 1."""


@dataclass(frozen=True)
class TrialDetail:
    """A trial in full, with its case as the run saw it and each evaluator's result."""

    trial: TrialView
    case: CaseView
    checks: list[Check]
    trace: dict[str, Json]
    """The target's trace, with keys such as `messages`, `tool_calls`, `calls` (requests and replies) and `printed`."""
    erasure: str | None = None
    """A sentence that says which parts of the trial were redacted or pruned, if any were."""


def trial_viewer(suite: Suite) -> Callable[[TrialRecord], TrialView]:
    return partial(_view_trial, suite.names())


def _why_missed(scored: TrialScored, evaluator: str, missed: list[str]) -> str:
    """Say why an evaluator failed a trial, using its notes and the names of metrics that missed their objectives."""
    notes = "; ".join((scored.notes or {}).get(evaluator, {}).values())
    metrics = scored.metrics.get(evaluator, {})
    numbers = [name for name in missed if not isinstance(metrics.get(name, False), bool)]
    # The log doesn't record which metrics a note is about, and judges and users' code write notes too. So only the
    # text can tell. A wrong guess repeats or omits a metric's name here, and never changes an outcome.
    unsaid = [name for name in numbers if f"{name} is " not in notes] if notes else missed
    return "; ".join(filter(None, [f"missed {', '.join(unsaid)}" if unsaid else "", notes]))


def _view_trial(names: Mapping[str, str], record: TrialRecord) -> TrialView:
    executed, scored, name_of = record.executed, record.scored, partial(evaluator_name, names)

    def flat(by_evaluator: Mapping[str, Mapping[str, T]] | None) -> dict[str, T]:
        return {
            f"{name_of(id)}.{name}": value for id, own in (by_evaluator or {}).items() for name, value in own.items()
        }

    errors = {name_of(id): text for id, text in (scored.errors or {}).items()} if scored else {}
    # An execution whose content was not erased has at least one of these fields.
    gone = executed.inputs_digest is None and executed.error is None and executed.output is None
    stand_in = ERASED if record.case_name == ERASED or record.lender_redacted else PRUNED
    if gone and scored and not executed.erred:
        errors = {name_of(id): stand_in for id, lapse in (scored.lapses or {}).items() if lapse == "error"}
    error = executed.error or (stand_in if executed.erred else None)
    missed = (scored.missed or {}) if scored else {}
    notes = (scored.notes or {}) if scored else {}
    reasons = [f"{name_of(id)}: {_why_missed(scored, id, own)}" for id, own in missed.items()] if scored else []
    return TrialView(
        key=record.key,
        case=record.case_name,
        target=names[executed.target],
        iteration=executed.iteration,
        outcome=scored.outcome if scored else None,
        output=stand_in if gone and not error else decode(executed.output),
        error=error,
        evaluator_errors=errors,
        metrics=flat(scored.metrics) if scored else {},
        notes=flat(notes),
        missed=[f"{name_of(id)}.{metric}" for id, own in missed.items() for metric in own],
        latency=executed.latency,
        usage=executed.usage or {},
        reason=error or " · ".join([*reasons, *(f"{name}: {text}" for name, text in errors.items())]),
        judge_usage=sum_usages([each.usage for each in record.judged if each.usage]) if record.judged else {},
        erased=None if not gone else "redacted" if stand_in == ERASED else "pruned",
        execution=executed.execution,
        origin=executed.origin,
        reused_scores=[name_of(each.evaluator) for each in record.judged if each.origin],
        label=record.label and _label(record.label),
        first_token=executed.first_token,
        user_usage=executed.user_usage or {},
        user_erred=bool(executed.user_erred),
    )


def _label(record: LabelRecord) -> Label | None:
    if record.outdated or not (event := record.event).verdict:
        return None
    return Label(event.verdict, event.reason, event.actor, to_seconds(record.time), record.operation, record.run)


def fill_scope(scope: Scope, target: Target, executed: TrialExecuted) -> Scope:
    """Add an execution's output and trace to `scope`, the values that evaluators read through paths."""
    scope.output, scope.masked = decode(executed.output), tuple(executed.masked or ())
    scope.trace = {**(executed.exchange or {}), **(executed.usage or executed.origin_usage or {})}
    if executed.latency is not None:
        scope.trace["latency"] = executed.latency
    if executed.first_token is not None:
        scope.trace["first_token"] = executed.first_token
    scope.output_text = executed.output_text
    scope.is_frames = executed.form == "frames" if executed.form else _looks_like_frames(target, executed.output)
    if target.messages and not target.conversation:
        with suppress(Missing):  # An evaluator that reads the messages will report that they are missing.
            scope.trace = with_messages(scope.trace, parse_path(target.messages).read(scope))
    return scope


def _looks_like_frames(target: Target, output: Json) -> bool:
    """Tell from an output's text whether it is a stream's frames, since older logs don't record a reply's form."""
    if not (isinstance(output, str) and ":" in output):
        return False
    if not (is_sse(output) or is_json_lines(output) or is_data_stream(output)):
        return False
    from evaltrail.engine.calls.targets.registry import stored_target_kind

    return stored_target_kind(target.kind).has_reply_forms


def detail_trial(suite: Suite, case: Case, record: TrialRecord, *, lost_trace: bool = False) -> TrialDetail:
    from evaltrail.engine.editing.turn_checks import trial_checks  # It loads the code that edits suites.

    executed, scored = record.executed, record.scored
    target = next(target for target in suite.targets if target.id == executed.target)
    scope = fill_scope(Scope(suite.columns_by_id(), case.values), target, executed)
    evaluators = [evaluator for evaluator in suite.evaluators if evaluator.scores(target.id)]
    evaluators += check_evaluators(suite, trial_checks(suite, target, case) if suite.check_groups else ())
    judged, checks = {event.evaluator: event for event in record.judged}, []
    if scored and not executed.erred:
        checks = [_check(each, target, scope, scored, judged.get(each.id)) for each in evaluators]
    derived = {name: plain(scope.trace[name]) for name in ("messages", "first_token") if name in scope.trace}
    trial = trial_viewer(suite)(record)
    if trial.erased:
        checks = [replace(check, inputs={}, error=trial.evaluator_errors.get(check.evaluator)) for check in checks]
    erasure = _ERASURES[trial.erased] if trial.erased or lost_trace or executed.traceless else None
    if trial.erased == "redacted" and case.name != ERASED:
        erasure = "It reused results of another case, which was redacted: only its scores are left."
    return TrialDetail(trial, CaseView.of(suite, case), checks, (executed.exchange or {}) | derived, erasure)


def _check(
    evaluator: Evaluator, target: Target, scope: Scope, scored: TrialScored, judged: TrialJudged | None
) -> Check:
    id, settings = evaluator.id, Settings.of(evaluator, target.id, {}, allow_unknown_kind=True)
    # Nothing else in a trial says what one of its case's checks asks for.
    shown = ("expected", settings.kind.main_parameter() if is_check(id) else None)
    inputs = {name: value for name, value in settings.options.items() if name in shown}
    reads = settings.reads
    if settings.kind.default_inputs.get("actual") == "trace":  # The trial shows its trace once, for all evaluators.
        inputs, reads = dict(settings.options), {name: path for name, path in reads.items() if name != "actual"}
    with suppress(Refused):  # The turn is gone if the trace was pruned.
        seen = scope_of_turn(scope, turn) if (turn := turn_of(id)) else scope
        for name, path in reads.items():
            with suppress(Missing):
                inputs[path.display(scope.columns) if name == str(path) and path.column else name] = path.read(seen)
    if evaluator.transform and (name := next((each for each in ("actual", "output") if each in inputs), "")):
        if has_code(evaluator.transform):  # The note `transform` has what the code made of a value that failed.
            inputs[f"{name} before its transform"] = inputs.pop(name)
        else:
            inputs[name] = as_json_text(inputs[name])
    for name in inputs.keys() & evaluator.extract.keys():
        with suppress(ValueError, Refused):  # The check's note or error already reports the failure.
            inputs[name] = extract(evaluator.extract[name], inputs[name])
    metrics, lapse = scored.metrics.get(id, {}), (scored.lapses or {}).get(id)
    rules = Objectives(evaluator)
    outcome, missed, _ = rules.apply(metrics, unusable=lapse == "unusable")
    objectives = {name: rules.of(name, boolean=isinstance(value, bool)) for name, value in metrics.items()}
    calls = judged.calls if judged else None
    return Check(
        evaluator=evaluator.name,
        kind=evaluator.kind,
        outcome="error" if lapse == "error" and outcome != "failed" else outcome,
        skipped=lapse == "skipped",
        inputs=inputs,
        near_misses={
            name: objective.format_miss(value)
            for name, value in metrics.items()
            if name in missed and (objective := objectives[name]) and objective.met(rounded(value))
        },
        metrics=metrics,
        objectives={name: str(objective) for name, objective in objectives.items() if objective and objective.decides},
        missed=missed or (scored.missed or {}).get(id, []),  # only the kind knows what an unusable output missed
        notes=(scored.notes or {}).get(id, {}),
        error=(scored.errors or {}).get(id),
        trace={"calls": unpack_calls(calls)} if calls else (scored.exchanges or {}).get(id, {}),
        usage=(judged.usage if judged else None) or {},
        prompt_version=judged.prompt_version if judged else None,
        reused=bool(judged and judged.origin),
        turn=turn_of(id),
    )
