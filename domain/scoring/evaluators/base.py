"""The base class of evaluator kinds, which declare their parameters and metrics and score one trial."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from pydantic import Field

from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.scoring.requests import CallCode, Request
from evaltrail.domain.suite.objectives import Direction, Metric
from evaltrail.domain.values.typed import Value

Score: TypeAlias = tuple[dict[str, Metric], str | None]
"""An evaluator's result for one output: its metrics by name, and an optional explanation of them."""


@dataclass(frozen=True)
class MetricSpec:
    name: str
    boolean: bool = False
    direction: Direction = "maximize"
    low: float | None = None
    high: float | None = None
    always: bool = True
    """False if the evaluator gives this metric only for some data. A run's summary then omits it if no trial has it."""


@dataclass(frozen=True)
class Extra:
    """One of evaltrail's optional dependencies: the extra's name, and the module that it installs."""

    name: str
    module: str


def actual(description: str) -> Any:
    """Declare the field that receives the output to score. Users need not map it, because it has a default path."""
    return Field(default=None, description=description)


class EvaluatorKind(Kind):
    """The base of evaluator kinds. An instance holds one trial's values; raising Refused makes the trial an error."""

    metrics: ClassVar[tuple[MetricSpec, ...] | None] = (MetricSpec("match", boolean=True),)
    """The metrics that the kind gives, or None if the user's code decides them."""
    default_inputs: ClassVar[Mapping[str, str]] = {"actual": "output"}
    trace_inputs: ClassVar[Mapping[str, str]] = {}
    """Maps a parameter to a better default path for the targets whose traces have it. See `defaults.trace_inputs`."""
    default_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Maps a parameter to the column names to try if the user omits it. The first that the suite has is used."""
    likely_columns: ClassVar[Mapping[str, Callable[[str], bool]]] = {}
    """Maps an optional parameter to a test of a column's name. An unused column that passes it draws a warning."""
    unmappable: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be options and can't be inputs, because a case or an output must not choose them."""
    shows_diff: ClassVar[bool] = False
    """True if the kind compares `actual` with `expected` as wholes, so that a word diff explains a failure."""
    strict_types: ClassVar[bool] = False
    """True if a text output never matches an expected list. Other kinds may read that list as alternatives."""
    needs_io: ClassVar[bool] = False
    """True if the kind calls a model or the user's function, and so implements `converse` rather than `score`."""
    may_be_slow: ClassVar[bool] = False
    """True if `score` can take milliseconds on a short text. It then runs apart from the calls that are being timed."""
    paid: ClassVar[bool] = False
    """True if the evaluator kind calls a model. It then has the options `connection` and `model`."""
    embeds: ClassVar[bool] = False
    """True if the kind's `model` is an embedding model rather than a chat model."""
    prompt_version: ClassVar[int | None] = None
    """The version of a judge's prompt. Increase it with any change, since old and new scores are not comparable."""
    reads_raw_output: ClassVar[bool] = False
    """True if the kind gets every output as it is stored, even a stream's frames, because the user's code reads it."""
    needs_extra: ClassVar[Extra | None] = None
    """The optional dependency that `score` imports. A run is refused if it is missing."""
    shorthand: ClassVar[str | None] = None
    """The parameter that a check written as `KIND: VALUE` sets. By default it is the first required one."""
    shorthand_options: ClassVar[bool] = False
    """True if such a check may give a map of options instead, because its main parameter is never such a map."""
    takes_extra: ClassVar[bool] = False
    """True if the kind accepts parameters that it doesn't declare. They arrive in pydantic's `model_extra`."""

    @classmethod
    def main_parameter(cls) -> str | None:
        """Return the parameter that a check written as `KIND: VALUE` sets, or None if the kind has no such one."""
        if cls.shorthand:
            return cls.shorthand
        implied = {"model", *cls.default_inputs, *cls.default_columns}
        required = (name for name, each in cls.parameters().items() if each.required)
        return next((name for name in required if name not in implied), None)

    @classmethod
    def are_options(cls, value: object) -> bool:
        """True if the VALUE of a check written as `KIND: VALUE` is a map of options, and not the main parameter."""
        if not isinstance(value, Mapping):
            return False
        return not cls.main_parameter() or (cls.shorthand_options and not value.keys().isdisjoint(cls.parameters()))

    @classmethod
    def with_options(cls, options: Mapping[str, Value]) -> type["EvaluatorKind"]:
        """Return the class that scores with these stored options, for a kind whose parameters depend on them."""
        return cls

    @classmethod
    def code_call(cls, options: Mapping[str, Value]) -> CallCode | None:
        """Return a request without arguments for the code that these options give, if the kind runs such code."""
        return None

    @classmethod
    def unused_parameters(cls, fixed: Mapping[str, Value]) -> Collection[str]:
        """Return the parameters that the kind doesn't need with the options in `fixed`. Each must have a default."""
        return ()

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        """Refuse a combination of parameters that are each valid but can't work together."""

    @classmethod
    def check_cases(cls, values_of: Callable[[str], Iterable[tuple[str, Value]]]) -> None:
        """Refuse cases that can't be scored together. `values_of(input)` yields (case's name in errors, value)."""

    def score(self) -> Score:
        raise NotImplementedError

    def converse(self) -> Generator[Request, Value, Evaluation]:
        """Score a trial by yielding requests for model or function calls. The caller applies objectives afterwards."""
        raise NotImplementedError
