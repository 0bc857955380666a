"""The base class of evaluator kinds, which declare their parameters and metrics and score one trial."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from pydantic import Field

from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.scoring.requests import Request
from evaltrail.domain.suite.objectives import Direction, Metric
from evaltrail.domain.values.typed import Value

Score: TypeAlias = tuple[dict[str, Metric], str | None]
"""The metrics by name, and an optional explanation of them."""


@dataclass(frozen=True)
class MetricSpec:
    name: str
    boolean: bool = False
    direction: Direction = "maximize"
    low: float | None = None
    high: float | None = None
    always: bool = True
    """False if the metric applies only to some data sets. A summary then lists it only if some trial has it."""


def actual(description: str) -> Any:
    """Declare the field that receives the output to score. Users need not map it, because it has a default path."""
    return Field(default=None, description=description)


class EvaluatorKind(Kind):
    """The base of evaluator kinds. An instance holds one trial's values; raising Refused makes the trial an error."""

    metrics: ClassVar[tuple[MetricSpec, ...] | None] = (MetricSpec("match", boolean=True),)
    """The metrics that the kind gives, or None if the user's code decides them."""
    default_inputs: ClassVar[Mapping[str, str]] = {"actual": "output"}
    default_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Column names for each parameter. If it isn't given, saving maps it to the first such column that exists."""
    likely_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Column names for each optional parameter. Omitting the parameter gives a warning if such a column exists."""
    unmappable: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be fixed options, because a case or an output must not choose them."""
    shows_diff: ClassVar[bool] = False
    """True if the kind compares `actual` with `expected` as wholes, so that a word diff explains a failure."""
    strict_types: ClassVar[bool] = False
    """True if a text never matches a list. Other kinds parse the text as JSON, or take the list as alternatives."""
    needs_io: ClassVar[bool] = False
    """True if the kind implements `converse` rather than `score`."""
    paid: ClassVar[bool] = False
    """True if the kind calls a model. It then has the fixed parameters `connection` and `model`."""
    embeds: ClassVar[bool] = False
    """True if the kind's `model` is an embedding model rather than a chat model."""
    prompt_version: ClassVar[int | None] = None
    """The version of a judge's prompt. Increase it with any change, since old and new scores are not comparable."""
    takes_extra: ClassVar[bool] = False
    """True if the kind accepts parameters besides its fields. It finds them in `model_extra`."""

    @classmethod
    def unused_parameters(cls, fixed: Mapping[str, Value]) -> Collection[str]:
        """Return the parameters that are not read, given these options. Each must have a default."""
        return ()

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        """Refuse a combination of parameters that are each valid but can't work together."""

    @classmethod
    def check_cases(cls, values_of: Callable[[str], Iterable[tuple[str, Value]]]) -> None:
        """Before a run, refuse cases that can't be scored together. `values_of(name)` yields each case's value."""

    def score(self) -> Score:
        raise NotImplementedError

    def converse(self) -> Generator[Request, Value, Evaluation]:
        """Yield I/O requests, and return the metrics and notes, or a skip. The caller applies the objectives."""
        raise NotImplementedError
