"""Scores one trial with one evaluator: reads its inputs, validates them, calls the kind and applies the objectives."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import cast

from pydantic import ValidationError

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.code import context_of
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluator_code import code_of
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.classification import Classifier
from evaltrail.domain.scoring.evaluators.code import CodeEvaluator
from evaltrail.domain.scoring.evaluators.parameters import read_present
from evaltrail.domain.scoring.evaluators.patterns import extract
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import WrongValue, first_problem
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.plugin_scores import checked_score
from evaltrail.domain.scoring.predictions import Prediction
from evaltrail.domain.scoring.requests import AbortRun, CallFailed, Request
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.scoring.transforms import as_json_text, read_steps
from evaltrail.domain.spans.agent_messages import TURN_ON_CONTENT
from evaltrail.domain.suite.checks import turn_of
from evaltrail.domain.suite.conversations import scope_of_turn
from evaltrail.domain.suite.missing import Missing, NotUnderstood
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.text.jsontext import Json, dumps, valid_text
from evaltrail.domain.text.secrets import Secrets, marker
from evaltrail.domain.values.typed import ObjectSet, Value, decode, encode, files_in, quoted

MAX_NOTE = 4000

# A missing measurement says nothing about the output, so it makes the trial an error rather than a failure.
_UNMEASURED = {
    "trace.latency": "The latency is unknown: the target made no call, or the machine slept during it.",
    "trace.first_token": "The time to the first token is unknown: no text was streamed, or the machine slept.",
    "trace.cost": "The cost is unknown: the model has no price on its connection, or the reply states no usage.",
    "trace.input_tokens": "The input tokens are unknown: the reply does not count them.",
    "trace.output_tokens": "The output tokens are unknown: the reply does not count them.",
    "trace.documents": "The documents are unknown: the trace has no retrieval span and no result of a tool. "
    "Map them from the output, or skip such trials with `when: trace.documents`.",
    "trace.document_ids": "The ids of the documents are unknown: the trace has no retrieval span. "
    "If they are in the output, map `actual` to them.",
}
_FRAMES = (
    "The output is a stream's frames or binary data, and not text.",
    "If it is a stream, give the target the option `stream`, such as {text: choices.0.delta.content}.",
)


def check_evaluator(evaluator: Evaluator) -> None:
    """Raise Refused if an evaluator's settings can't work, whatever the cases hold."""
    shared = Settings.of(evaluator, None, {})
    # Per-target settings may supply what the shared ones lack. The suite's targets are not known here, so a target
    # that lacks a parameter is refused later, by its Scorer.
    if not evaluator.per_target or any(target not in evaluator.per_target for target in evaluator.targets or ()):
        shared.check_complete()
    for target in evaluator.per_target:
        with within(field=f"per_target.{target}"):
            Settings.of(evaluator, target, {}).check_complete()
    if evaluator.when:
        with within(field="when"):
            parse_path(evaluator.when)
    read_steps(evaluator.transform)
    Objectives(evaluator).check()


def metric_names(evaluator: Evaluator) -> list[str] | None:
    """Return the names of the metrics that the evaluator's kind declares, or None if they aren't known before a run."""
    metrics = stored_evaluator_kind(evaluator.kind).metrics
    return None if metrics is None else [metric.name for metric in metrics]


class Scorer:
    """One evaluator, ready to score one target's trials.

    The constructor refuses bad settings. After that, any exception but AbortRun becomes the trial's error.
    """

    def __init__(self, evaluator: Evaluator, target: str, implied: Mapping[str, Path] = MappingProxyType({})) -> None:
        settings = Settings.of(evaluator, target, implied)
        settings.check_complete()
        kind = self._kind = settings.kind
        self.evaluator = evaluator
        self.options = settings.options
        self.reads = settings.reads
        self.implied = implied
        self.code = code_of(evaluator, target)
        self.paths = [*self.reads.values(), *self.code.paths.values()]
        """The paths of the inputs, and those that the evaluator's code reads through `context`."""
        self.transforms_by_code = bool(self.code.transform and self.code.transform.calls)
        self.needs_io = kind.needs_io or self.transforms_by_code
        self.paid = kind.paid
        self.classifies = kind is Classifier
        self.may_be_slow = not self.needs_io and (kind.may_be_slow or bool(evaluator.extract))
        for name in evaluator.extract:
            if name not in self.reads and name not in self.options:
                raise unknown("input", name, self.reads, field=f"extract.{name}")
        self._transformed = _transformed_input(self.reads) if self.code.transform else None
        self.objectives = Objectives(evaluator)
        self._when = parse_path(evaluator.when) if evaluator.when else None
        self._turn = turn_of(evaluator.id)
        self._fixed = settings.extracted
        # Expected values come first, so that a bad output doesn't hide a broken case.
        self._read_order = sorted(self.reads, key=lambda name: _is_output(name, self.reads[name]))
        self._placeholders = set() if kind.takes_extra else self.reads.keys() - kind.parameters().keys()

    def check_cases(self, cases: Callable[[], Iterable[tuple[str, Scope]]]) -> None:
        """Before a run, raise Refused if the cases that this evaluator applies to can't be scored together."""
        when = self._when if self._when and self._when.root == "case" else None

        def values_of(name: str) -> Iterator[tuple[str, Value]]:
            if (path := self.reads.get(name)) and path.root == "case" and name != self._transformed:
                for place, scope in cases():
                    with suppress(Missing, Refused, ValueError):
                        if when is None or applies(when, scope):
                            yield place, self._read_extracted(name, scope)

        self._kind.check_cases(values_of)

    def evaluate(self, scope: Scope, transformed: Value = None) -> Evaluation:
        """Score one trial with a kind that makes no call. `transformed` is what the code of its transform returned."""
        inputs: dict[str, Value] = {}
        try:
            built = self._build(scope, inputs, transformed)
            if isinstance(built, Evaluation):
                return self._with_no_label(built, scope)
            metrics, reason = checked_score(built) if self._kind.plugin else built.score()
            outcome, missed, problem = self.objectives.apply(metrics, unusable=False)
            if missed:
                reason = reason or self.objectives.describe_misses(metrics, missed)
            elif metrics.get("match"):
                reason = None
            notes = {"reason": _truncate(reason)} if reason else {}
        except AbortRun:
            raise
        except Exception as error:
            return self._with_no_label(_error_evaluation(error, inputs), scope)
        prediction = cast(Classifier, built).prediction() if self.classifies else None
        return Evaluation(outcome, metrics, notes, missed, problem, inputs=inputs, prediction=prediction)

    def _with_no_label(self, evaluation: Evaluation, scope: Scope) -> Evaluation:
        if self.classifies and not evaluation.skipped:
            evaluation.prediction = self.prediction_without_label(scope, erred=evaluation.outcome == "error")
        return evaluation

    def prediction_without_label(self, scope: Scope, *, erred: bool) -> Prediction | None:
        """Return a `classification` of a trial that gave no label, or None if `when` skips its case."""
        with suppress(Missing, Refused, ValueError):  # The case has no usable expected label.
            if self._when and self._when.root == "case" and not applies(self._when, scope):
                return None
            read = {"expected": self._read_extracted("expected", scope)} if "expected" in self.reads else {}
            return Classifier.validate_partly(self._fixed | read, pending=["actual"]).without_label(erred=erred)
        return Prediction(erred=erred)

    def _read_extracted(self, name: str, scope: Scope) -> Value:
        value = self.reads[name].read(scope)
        return extract(pattern, value) if (pattern := self.evaluator.extract.get(name)) else value

    def converse(self, scope: Scope) -> Generator[Request, Value, Evaluation]:
        """Score one trial, yielding a request for each model or function call. Send its answer, or throw CallFailed."""
        if not self.needs_io:
            return self.evaluate(scope)
        inputs: dict[str, Value] = {}
        try:
            transformed = yield from self.transform(scope)
            if self._kind.needs_io:
                evaluation = yield from self._ask(scope, inputs, transformed)
            else:
                evaluation = self.evaluate(scope, transformed)
        except AbortRun:
            raise
        except Exception as error:
            return self._with_no_label(_error_evaluation(error, inputs), scope)
        # Only code can make this value again. A judge's request holds it already.
        if transformed is not None and evaluation.outcome == "failed" and not self.paid:
            evaluation.notes["transform"] = f"the transform gave {quoted(transformed, MAX_NOTE // 2)}"
        return evaluation

    def transform(self, scope: Scope) -> Generator[Request, Value, Value]:
        """Run the code of the evaluator's transform, and return its result, or None if there is nothing to run."""
        if not (self.transforms_by_code and (seen := self._applicable(scope))):
            return None
        assert self.code.transform and self._transformed
        try:
            value = self.reads[self._transformed].read(seen)
        except Missing:  # Reading the inputs reports it.
            return None
        return (yield from self.code.transform.apply(value, seen, self._text_sent(seen)))

    def _ask(self, scope: Scope, inputs: dict[str, Value], transformed: Value) -> Generator[Request, Value, Evaluation]:
        built = self._build(scope, inputs, transformed)
        if isinstance(built, Evaluation):
            return built
        if isinstance(built, CodeEvaluator) and self.code.own:
            seen = scope_of_turn(scope, self._turn) if self._turn else scope
            evaluation = yield from built.converse_in(context_of(self.code.own.code, seen))
        else:
            evaluation = yield from built.converse()
        evaluation.inputs = inputs
        return self._apply_objectives(evaluation)

    def may_apply(self, scope: Scope) -> bool:
        """False if the evaluator's `when` condition reads a value of the case that is empty, false or invalid."""
        with suppress(Refused):
            return not self._when or self._when.root != "case" or applies(self._when, scope)
        return False

    def masked_input(self, scope: Scope) -> str | None:
        """Return the name of a masked secret that this evaluator needs to see."""
        with suppress(Refused):  # Scoring reports that the turn is missing.
            return self._masked_input(scope_of_turn(scope, self._turn) if self._turn else scope)
        return None

    def _masked_input(self, scope: Scope) -> str | None:
        if not self.may_apply(scope):
            return None
        for path in [*self.paths, *filter(None, [self._when])]:
            if path.root == "case":
                continue
            try:
                value = path.read(scope)
            except Missing:  # Masking may have changed a key, or broken the JSON that the path leads into.
                value = Path(path.root).read(scope)
            text = dumps(encode(value))
            if name := next((name for name in scope.masked if marker(name) in text), None):
                return name
        return None

    def read(self, scope: Scope, transformed: Value = None) -> dict[str, Value] | None:
        """Return the evaluator's input values for a trial, or None if the trial is skipped or an input is invalid."""
        inputs: dict[str, Value] = {}
        with suppress(Exception):  # `converse` meets the same exception, and reports it
            if not isinstance(self._build(scope, inputs, transformed), Evaluation):
                return inputs
        return None

    def reapply_objectives(self, metrics: dict[str, Metric], notes: dict[str, str], earlier: Objectives) -> Evaluation:
        """Apply this evaluator's objectives to stored metrics, which were first scored under the `earlier` ones."""
        _, missed, _ = earlier.apply(metrics, unusable=False)
        if notes == {"reason": _truncate(earlier.describe_misses(metrics, missed))}:
            notes = {}  # That note was about the earlier objectives, and did not come from the judge.
        return self._apply_objectives(Evaluation(metrics=metrics, notes=notes))

    def _apply_objectives(self, evaluation: Evaluation) -> Evaluation:
        metrics, notes = evaluation.metrics, evaluation.notes
        outcome, missed, problem = self.objectives.apply(metrics, unusable=False)
        if missed and not notes and "reason" not in metrics:
            notes = {"reason": self.objectives.describe_misses(metrics, missed)}
        notes = {name: _truncate(note) for name, note in notes.items()}
        return replace(evaluation, outcome=outcome, missed=missed, error=problem, notes=notes)

    def _applicable(self, scope: Scope) -> Scope | None:
        """Return a trial's scope as the evaluator sees it, or None if `when` skips the trial. Raises Refused."""
        if self._turn:
            scope = scope_of_turn(scope, self._turn)
        # A condition on the output would find nothing in frames, and so would skip the trial.
        is_frames = scope.is_frames and not self._kind.reads_raw_output
        if is_frames and self._when and self._when.root == "output":
            raise Refused(*_FRAMES)
        if scope.masked and (name := self._masked_input(scope)):
            message = f"The stored output has {marker(name)} in place of a value that can't be restored."
            raise Refused(message, "Give the variable the value that it had in that run, or start a new run.")
        if self._when and not applies(self._when, scope):
            return None
        if is_frames and not self.transforms_by_code and any(map(_is_from_reply, self.reads.values())):
            raise Refused(*_FRAMES)
        return scope

    def _build(self, trial: Scope, inputs: dict[str, Value], transformed: Value) -> EvaluatorKind | Evaluation:
        """Return the kind, validated with this trial's values, or the Evaluation of a skip or an invalid value.

        The values that were read are added to `inputs`.
        """
        if not (scope := self._applicable(trial)):
            return Evaluation(skipped=True)
        values = self._fixed.copy()
        try:
            for name in self._read_order:
                try:
                    inputs[name] = self.reads[name].read(scope)
                    if scope.output_text is not None and self._reads_as_text(name):
                        inputs[name] = scope.output_text
                    if name == self._transformed:
                        inputs[name] = self._after_transform(inputs[name], scope, transformed)
                    if pattern := self.evaluator.extract.get(name):
                        inputs[name] = extract(pattern, inputs[name])
                    values[name] = _read_placeholder(inputs[name]) if name in self._placeholders else inputs[name]
                except (Missing, ValueError) as error:
                    # An invalid value that was read earlier is reported in preference to this one.
                    self._kind.validate_partly(values, pending=self.reads.keys() - values.keys())
                    return self._invalid_input(name, error, scope, inputs)
            if scope.secrets and self.paid:
                self._mask_for_judge(values, inputs, Secrets(scope.secrets))
            return self._kind.model_validate(values)
        except ValidationError as error:
            invalid, cause = first_problem(error, self._read_order)
            if invalid is None or invalid not in self.reads:
                raise Refused(f"The values can't be scored: {cause}.") from None
            return self._invalid_input(invalid, cause, scope, inputs)

    def _after_transform(self, value: Value, scope: Scope, transformed: Value) -> Value:
        if not self.transforms_by_code:
            return self._text_sent(scope) or as_json_text(value)
        if transformed is None:
            raise Refused("The transform has not been applied.")
        return transformed

    def _text_sent(self, scope: Scope) -> str | None:
        """Return the plain text that the transformed input was parsed from, if there is any."""
        return scope.output_text if self.reads[self._transformed or ""] == Path("output") else None

    def _mask_for_judge(self, values: dict[str, Value], inputs: dict[str, Value], secrets: Secrets) -> None:
        """Mask the output's secrets in all that a judge is shown. A reference would otherwise seem to differ."""
        for name in values.keys() - self._kind.unmappable:
            # A pattern or a transform may have left only a part of a secret.
            is_part = name in self.evaluator.extract or name == self._transformed
            values[name] = _masked(values[name], secrets.mask_message if is_part else secrets.mask)
        inputs.update({name: values[name] for name in inputs})

    def _reads_as_text(self, name: str) -> bool:
        """True if an input is the whole output, and takes text. Most kinds parse that text if they need a value."""
        takes_text = not (self._kind.strict_types or self._kind.reads_raw_output) or name in self.evaluator.extract
        return takes_text and self.reads[name] == Path("output")

    def _invalid_input(self, name: str, cause: Exception, scope: Scope, inputs: dict[str, Value]) -> Evaluation:
        """Return the Evaluation for an invalid input. A bad output fails; a bad case or missing measurement errors."""
        path = self.reads[name]
        why = str(cause) if isinstance(cause, Missing) else f"{path.display(scope.columns)}: {cause}"
        if isinstance(cause, NotUnderstood):
            return _error_evaluation(Refused(str(cause)), inputs)
        if str(path) == "trace.cost" and (gap := scope.trace.get("gaps", {}).get("cost")):
            return _error_evaluation(Refused(f"The cost is unknown. {gap}"), inputs)
        if str(path) == "trace.messages" and "spans" in scope.trace and inputs.get(name) == []:
            return _error_evaluation(Refused("The spans record no messages.", TURN_ON_CONTENT), inputs)
        if unmeasured := _UNMEASURED.get(str(path)):
            return _error_evaluation(Refused(unmeasured), inputs)
        if not _is_output(name, path):
            what, hint = "fill the template" if name == str(path) else f"read {name!r}", None
            if isinstance(cause, WrongValue) and cause.is_missing:
                hint = "Fill it in, or skip such cases with `when`."
            elif isinstance(cause, WrongValue) and cause.needs_text and not path.steps:
                hint = "Retype the column as string." if type(inputs[name]) in (int, float) else None
            return _error_evaluation(Refused(f"Can't {what} from {why.removesuffix('.')}.", hint), inputs)
        metrics: dict[str, Metric] = {key: False for key, metric in self.objectives.declared.items() if metric.boolean}
        metrics |= {"match": False} if self.code.own else {}
        outcome, missed, _ = self.objectives.apply(metrics, unusable=True)
        return Evaluation(outcome, metrics, {"reason": _truncate(why)}, missed, unusable=True, inputs=inputs)


def _transformed_input(reads: Mapping[str, Path]) -> str:
    """Return the input that a transform changes. A function or a template may call the output `output`."""
    if name := next((name for name in ("actual", "output") if name in reads), None):
        return name
    hint = "Map `actual` to the value to transform, or take the transform out."
    raise Refused("It has a transform, but reads neither `actual` nor `output`.", hint, field="transform")


def _masked(value: Value, mask: Callable[[Json], Json]) -> Value:
    """Apply `mask` to a value, but not to its files, whose paths must still work."""
    if not files_in(value):
        return decode(mask(encode(value)))
    if isinstance(value, dict):
        return {key: _masked(item, mask) for key, item in value.items()}
    return [_masked(item, mask) for item in value] if isinstance(value, list) else value


def _read_placeholder(value: Value) -> Value:
    # A prompt with a hole in it must not be sent.
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty")
    return read_present(value)


def _is_from_reply(path: Path) -> bool:
    return path.root == "output" or (path.root == "trace" and path.steps[:1] in [("messages",), ("tool_calls",)])


def _is_output(name: str, path: Path) -> bool:
    return name == "actual" or path.root != "case"


def applies(when: Path, scope: Scope) -> bool:
    """True if an evaluator should run, because the value at its `when` path exists and is neither empty nor false."""
    try:
        if when.column:
            scope.value(when.column)
    except Missing as missing:
        raise Refused(f"Can't read `when` from {missing}") from None
    try:
        value = when.read(scope)
    except NotUnderstood as error:
        raise Refused(str(error)) from None
    except Missing:
        return False
    if isinstance(value, str):
        return value.strip().lower() not in ("", "false")
    if isinstance(value, ObjectSet):
        return bool(value.objects)
    return value is not None and value is not False and value not in ([], {})


def _error_evaluation(error: Exception, inputs: dict[str, Value]) -> Evaluation:
    ours = isinstance(error, Refused | CallFailed)
    message = str(error) if ours else f"The values can't be scored ({type(error).__name__}: {error})."
    return Evaluation("error", error=_truncate(message) or "The call failed.", inputs=inputs)


def _truncate(text: str) -> str:
    return valid_text(text if len(text) <= MAX_NOTE else text[: MAX_NOTE - 1] + "…")
