"""From an evaluator's settings and one trial's values to an Evaluation."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from types import MappingProxyType

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.evaluation import Evaluation, Outcome
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.parameters import read_present
from evaltrail.domain.scoring.evaluators.patterns import extract
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.scoring.kinds import validation_message
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.requests import CallFailed, Request
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.objectives import Metric, Objective
from evaltrail.domain.suite.paths import Missing, Path, Scope, parse_path
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import ObjectSet, Value

MAX_NOTE = 4000

# That nobody counted says nothing about the output, so it is an error and no failure.
_UNMEASURED = {
    "trace.latency": "The latency is unknown: the target made no call.",
    "trace.cost": "The cost is unknown: the model has no price on its connection, or the reply states no usage.",
    "trace.input_tokens": "The input tokens are unknown: the reply does not count them.",
    "trace.output_tokens": "The output tokens are unknown: the reply does not count them.",
}

_set = object.__setattr__


def check_evaluator(evaluator: Evaluator) -> None:
    """Refuse settings that can't work, whatever the cases hold."""
    shared = Settings.of(evaluator, None, {})
    # What the shared settings lack, each target may bring. Which targets exist is not known here; a Scorer knows.
    if not evaluator.per_target or any(target not in evaluator.per_target for target in evaluator.targets or ()):
        shared.check_complete()
    for target in evaluator.per_target:
        with within(field=f"per_target.{target}"):
            Settings.of(evaluator, target, {}).check_complete()
    if evaluator.when:
        with within(field="when"):
            parse_path(evaluator.when)
    Objectives(evaluator).check()


def objective_of(evaluator: Evaluator, metric: str, boolean: bool) -> Objective | None:
    """The explicit objective; else true for a boolean; else the kind's direction, if it declares the metric."""
    return Objectives(evaluator).of(metric, boolean)


def outcome_of(evaluator: Evaluator, metrics: Mapping[str, Metric], unusable: bool) -> tuple[Outcome, list[str]]:
    """The outcome of stored metrics, and those that missed. No metrics at all, as after a skip, decide nothing."""
    return Objectives(evaluator).apply(metrics, unusable)[:2]


def metric_names(evaluator: Evaluator) -> list[str] | None:
    """None where the user's code decides."""
    metrics = evaluator_kind(evaluator.kind).metrics
    return None if metrics is None else [metric.name for metric in metrics]


class Scorer:
    """One evaluator on one target. Building it refuses bad settings; after that, bad data never raises."""

    def __init__(self, evaluator: Evaluator, target: str, implied: Mapping[str, Path] = MappingProxyType({})) -> None:
        settings = Settings.of(evaluator, target, implied)
        settings.check_complete()
        kind = self._kind = settings.kind
        self.evaluator = evaluator
        self.options = settings.options
        self.reads = settings.reads
        self.needs_io = kind.needs_io
        self.paid = kind.paid
        for name in evaluator.extract:
            if name not in self.reads and name not in self.options:
                raise unknown("input", name, self.reads, field=f"extract.{name}")
        self._objectives = Objectives(evaluator)
        self._when = parse_path(evaluator.when) if evaluator.when else None
        fields = {field.alias or key: key for key, field in kind.model_fields.items()}
        self._fixed = {fields.get(name, name): value for name, value in settings.fixed.items()}
        self._fields = frozenset(fields.values())
        self._has_extra = kind.takes_extra or not self.reads.keys() <= fields.keys()
        steps = [
            (name, fields.get(name, name), path, evaluator.extract.get(name), self._reader(name))
            for name, path in self.reads.items()
        ]
        # Expectations come first, so that a bad output doesn't hide a broken case.
        self._steps = sorted(steps, key=lambda step: _is_output(step[0], step[2]))

    def check_cases(self, cases: Callable[[], Iterable[tuple[str, Scope]]]) -> None:
        """Lets the kind refuse the cases as a whole. It sees none that `when` skips, or whose value can't be read."""
        when = self._when if self._when and self._when.root == "case" else None

        def values_of(name: str) -> Iterator[tuple[str, Value]]:
            if (path := self.reads.get(name)) and path.root == "case":
                for place, scope in cases():
                    with suppress(Missing, Refused):
                        if when is None or applies(when, scope):
                            yield place, path.read(scope)

        self._kind.check_cases(values_of)

    def evaluate(self, scope: Scope) -> Evaluation:
        inputs: dict[str, Value] = {}
        try:
            filled = self._fill(scope, inputs)
            if type(filled) is Evaluation:
                return filled
            metrics, reason = filled.score()  # type: ignore[union-attr]
        except (Refused, ArithmeticError, RecursionError, ValueError) as error:
            return _erred(error, inputs)
        outcome, missed, fault = self._objectives.apply(metrics, False)
        if missed:
            reason = reason or self._shortfall(metrics, missed)
        elif metrics.get("match"):
            reason = None
        notes = {"reason": _bounded(reason)} if reason else {}
        return Evaluation(outcome, metrics, notes, missed, fault, False, False, inputs)

    def converse(self, scope: Scope) -> Generator[Request, Value, Evaluation]:
        """Yields requests. The caller sends each answer in, or throws CallFailed in."""
        if not self.needs_io:
            return self.evaluate(scope)
        inputs: dict[str, Value] = {}
        try:
            filled = self._fill(scope, inputs)
            if isinstance(filled, Evaluation):
                return filled
            made = yield from filled.converse()
        except (CallFailed, Refused, ArithmeticError, RecursionError, ValueError) as error:
            return _erred(error, inputs)
        made.inputs = inputs
        return self._decided(made)

    def may_apply(self, scope: Scope) -> bool:
        """Before there is an output: false where the case alone has it skipped."""
        with suppress(Refused):
            return not self._when or self._when.root != "case" or applies(self._when, scope)
        return False

    def read(self, scope: Scope) -> dict[str, Value] | None:
        """The inputs that `converse` would work on. None where they settle it before any request."""
        inputs: dict[str, Value] = {}
        with suppress(Refused, ArithmeticError, RecursionError, ValueError):
            if not isinstance(self._fill(scope, inputs), Evaluation):
                return inputs
        return None

    def reapply_objectives(self, metrics: dict[str, Metric], notes: Mapping[str, str]) -> Evaluation:
        """An earlier result of `converse` under these objectives. A note on a missed one is written anew."""
        starts = tuple(_found(name, value) for name, value in metrics.items())
        kept = {name: note for name, note in notes.items() if name != "reason" or not note.startswith(starts)}
        return self._decided(Evaluation(metrics=metrics, notes=kept))

    def _decided(self, made: Evaluation) -> Evaluation:
        made.outcome, made.missed, made.error = self._objectives.apply(made.metrics, False)
        if made.missed and not made.notes and "reason" not in made.metrics:
            made.notes = {"reason": self._shortfall(made.metrics, made.missed)}
        made.notes = {name: _bounded(note) for name, note in made.notes.items()}
        return made

    def _reader(self, name: str) -> Callable[[Value], Value]:
        if name in self._kind.parameters():
            return self._kind.reader(name)
        return (lambda value: value) if self._kind.takes_extra else _read_placeholder

    def _fill(self, scope: Scope, inputs: dict[str, Value]) -> EvaluatorKind | Evaluation:
        """The kind, holding this trial's values; or the Evaluation, where they already settle it."""
        if self._when and not applies(self._when, scope):
            return Evaluation(skipped=True)
        values = self._fixed.copy()
        for name, key, path, pattern, read in self._steps:
            try:
                value = inputs[name] = path.read(scope)
                if pattern:
                    value = inputs[name] = extract(pattern, value)
                values[key] = read(value)
            except Missing as missing:
                return self._misread(name, path, str(missing), inputs)
            except ValueError as error:
                return self._misread(name, path, f"{path.display(scope.columns)}: {validation_message(error)}", inputs)
        # Every value is validated by now, and even `model_construct` costs more than most kinds' scoring.
        filled = object.__new__(self._kind)
        if self._has_extra:
            extra = {name: values.pop(name) for name in list(values) if name not in self._fields}
            _set(filled, "__pydantic_extra__", extra)
        _set(filled, "__dict__", values)
        return filled

    def _misread(self, name: str, path: Path, why: str, inputs: dict[str, Value]) -> Evaluation:
        if unmeasured := _UNMEASURED.get(str(path)):
            return _erred(Refused(unmeasured), inputs)
        if not _is_output(name, path):
            what = "fill the template" if name == str(path) else f"read {name!r}"
            empty = path.root == "case" and why.endswith("has no value")
            hint = "Fill it in, or skip such cases with `when`." if empty else None
            if not path.steps and type(inputs.get(name)) in (int, float) and "is not text" in why:
                hint = "Retype the column as string."
            return _erred(Refused(f"Can't {what} from {why.removesuffix('.')}.", hint), inputs)
        metrics: dict[str, Metric] = {key: False for key, metric in self._objectives.declared.items() if metric.boolean}
        outcome, missed, _ = self._objectives.apply(metrics, True)
        return Evaluation(outcome, metrics, {"reason": _bounded(why)}, missed, unusable=True, inputs=inputs)

    def _shortfall(self, metrics: Mapping[str, Metric], missed: list[str]) -> str:
        def clause(name: str, value: Metric) -> str:
            return f"{_found(name, value)}{self._objectives.of(name, isinstance(value, bool))}"

        return "; ".join(clause(name, metrics[name]) for name in missed)


def _found(name: str, value: Metric) -> str:
    shown = str(value).lower() if isinstance(value, int) else f"{value:.6g}"
    return f"{name} is {shown}, and should be "


def _read_placeholder(value: Value) -> Value:
    # A prompt with a hole in it must not be sent.
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty")
    return read_present(value)


def _is_output(name: str, path: Path) -> bool:
    return name == "actual" or path.root != "case"


def applies(when: Path, scope: Scope) -> bool:
    """Whether an evaluator with this `when` scores the trial. Raises Refused if the column can't be read."""
    try:
        if when.column:
            scope.value(when.column)
    except Missing as missing:
        raise Refused(f"Can't read `when` from {missing}") from None
    try:
        value = when.read(scope)
    except Missing:
        return False
    if isinstance(value, str):
        return value.strip().lower() not in ("", "false")
    if isinstance(value, ObjectSet):
        return bool(value.objects)
    return value is not None and value is not False and value not in ([], {})


def _erred(error: Exception, inputs: dict[str, Value]) -> Evaluation:
    ours = isinstance(error, Refused | CallFailed)
    message = str(error) if ours else f"The values can't be scored ({type(error).__name__}: {error})."
    return Evaluation("error", error=_bounded(message) or "The call failed.", inputs=inputs)


def _bounded(text: str) -> str:
    return valid_text(text if len(text) <= MAX_NOTE else text[: MAX_NOTE - 1] + "…")
