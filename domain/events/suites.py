"""Events that change a suite's settings. Their stream is the suite's id."""

from dataclasses import dataclass
from typing import ClassVar

from evaltrail.domain.events.base import Event
from evaltrail.domain.suite.model import Section
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True, slots=True)
class SuiteEvent(Event):
    pass


@dataclass(frozen=True, slots=True)
class SuiteCreated(SuiteEvent):
    event_type = "SuiteCreated"
    content = ("name",)

    name: str


@dataclass(frozen=True, slots=True)
class SuiteRenamed(SuiteEvent):
    event_type = "SuiteRenamed"
    content = ("name",)

    name: str


class SuiteArchived(SuiteEvent):
    event_type = "SuiteArchived"


class SuiteRestored(SuiteEvent):
    event_type = "SuiteRestored"


@dataclass(frozen=True, slots=True)
class ColumnAdded(SuiteEvent):
    event_type = "ColumnAdded"
    content = ("name", "field")

    id: str
    name: str
    type: str
    format: str | None = None
    field: str | None = None


@dataclass(frozen=True, slots=True)
class ColumnRenamed(SuiteEvent):
    event_type = "ColumnRenamed"
    content = ("name", "field")

    id: str
    name: str
    field: str | None = None


@dataclass(frozen=True, slots=True)
class ColumnRetyped(SuiteEvent):
    event_type = "ColumnRetyped"

    id: str
    type: str
    format: str | None = None


@dataclass(frozen=True, slots=True)
class PartConfigured(SuiteEvent):
    """A source, connection, target or evaluator was added, or all its settings were replaced."""

    content = ("settings",)
    section: ClassVar[Section]

    id: str
    settings: dict[str, Json]


class SourceConfigured(PartConfigured):
    event_type, section = "SourceConfigured", "sources"


class ConnectionConfigured(PartConfigured):
    event_type, section = "ConnectionConfigured", "connections"


class TargetConfigured(PartConfigured):
    event_type, section = "TargetConfigured", "targets"


class EvaluatorConfigured(PartConfigured):
    event_type, section = "EvaluatorConfigured", "evaluators"


@dataclass(frozen=True, slots=True)
class PartRemoved(SuiteEvent):
    section: ClassVar[Section]

    id: str


class ColumnRemoved(PartRemoved):
    event_type, section = "ColumnRemoved", "columns"


class SourceRemoved(PartRemoved):
    event_type, section = "SourceRemoved", "sources"


class ConnectionRemoved(PartRemoved):
    event_type, section = "ConnectionRemoved", "connections"


class TargetRemoved(PartRemoved):
    event_type, section = "TargetRemoved", "targets"


class EvaluatorRemoved(PartRemoved):
    event_type, section = "EvaluatorRemoved", "evaluators"


@dataclass(frozen=True, slots=True)
class SectionReordered(SuiteEvent):
    event_type = "SectionReordered"

    section: Section
    ids: list[str]


@dataclass(frozen=True, slots=True)
class GateSet(SuiteEvent):
    event_type = "GateSet"

    metrics: dict[str, Json]
    min_pass_rate: float | None = None


@dataclass(frozen=True, slots=True)
class OutputSet(SuiteEvent):
    event_type = "OutputSet"
    content = ("output",)

    output: dict[str, Json] | None = None


@dataclass(frozen=True, slots=True)
class SuiteBaseRecorded(SuiteEvent):
    """Records what the suite file said, as the base for the next `apply`'s three-way merge."""

    event_type = "SuiteBaseRecorded"
    content = ("base",)

    base: dict[str, Json] | None = None
