"""What an evaluator kind is: its parameters as fields, the metrics that it gives, and how it scores."""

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
"""Metrics, and the reason for them where there is one to give."""


@dataclass(frozen=True)
class MetricSpec:
    name: str
    boolean: bool = False
    direction: Direction = "maximize"
    low: float | None = None
    high: float | None = None
    always: bool = True
    """Otherwise it applies only to some data sets, and a summary lists it only where a trial has it."""


def actual(description: str) -> Any:
    """The field for what is scored. It needs no mapping, because it has a default path."""
    return Field(default=None, description=description)


class EvaluatorKind(Kind):
    """An instance holds one trial's values. Scoring raises Refused where they can't be scored, which is an error."""

    metrics: ClassVar[tuple[MetricSpec, ...] | None] = (MetricSpec("match", boolean=True),)
    """None where the user's code decides."""
    default_inputs: ClassVar[Mapping[str, str]] = {"actual": "output"}
    default_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """A parameter that isn't given is mapped, as the evaluator is saved, to the first of these columns that exists."""
    likely_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Leaving such a parameter out changes what is measured, so it draws a warning beside one of these columns."""
    unmappable: ClassVar[tuple[str, ...]] = ()
    """Parameters that data must not choose."""
    shows_diff: ClassVar[bool] = False
    """True if the kind compares `actual` with `expected` as wholes, so that a word diff explains a failure."""
    strict_types: ClassVar[bool] = False
    """True if a text never matches a list. Other kinds parse the text as JSON, or take the list as alternatives."""
    needs_io: ClassVar[bool] = False
    """Whether it defines `converse` rather than `score`."""
    paid: ClassVar[bool] = False
    """Whether it calls a model. It then has the fixed parameters `connection` and `model`."""
    embeds: ClassVar[bool] = False
    """True if the kind's `model` is an embedding model rather than a chat model."""
    prompt_version: ClassVar[int | None] = None
    """Raised with any change to what the model is told, since scores from before and after don't compare."""
    takes_extra: ClassVar[bool] = False
    """Whether it takes parameters besides its fields. They reach it as `model_extra`."""

    @classmethod
    def unused_parameters(cls, fixed: Mapping[str, Value]) -> Collection[str]:
        """Parameters that these options have no use for, so that a trial may lack them."""
        return ()

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        """Refuse parameters that fit one by one, but can't work as a whole."""

    @classmethod
    def check_cases(cls, values_of: Callable[[str], Iterable[tuple[str, Value]]]) -> None:
        """Before a run, refuse cases that can't be scored together. It may ask for an input's value in each case."""

    def score(self) -> Score:
        raise NotImplementedError

    def converse(self) -> Generator[Request, Value, Evaluation]:
        """Returns metrics and notes, or a skip. Objectives are applied afterwards."""
        raise NotImplementedError
