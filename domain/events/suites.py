"""Changes to a suite's settings. Their stream is the suite's id."""

from typing import ClassVar

from evaltrail.domain.events.base import Event
from evaltrail.domain.suite.model import Section
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.records import record


@record
class SuiteEvent(Event):
    pass


@record
class SuiteCreated(SuiteEvent):
    event_type = "SuiteCreated"
    content = ("name",)

    name: str


@record
class SuiteRenamed(SuiteEvent):
    event_type = "SuiteRenamed"
    content = ("name",)

    name: str


@record
class SuiteArchived(SuiteEvent):
    event_type = "SuiteArchived"


@record
class SuiteRestored(SuiteEvent):
    event_type = "SuiteRestored"


@record
class ColumnAdded(SuiteEvent):
    event_type = "ColumnAdded"
    content = ("name", "field")

    id: str
    name: str
    type: str
    format: str | None = None
    field: str | None = None


@record
class ColumnRenamed(SuiteEvent):
    event_type = "ColumnRenamed"
    content = ("name", "field")

    id: str
    name: str
    field: str | None = None


@record
class ColumnRetyped(SuiteEvent):
    event_type = "ColumnRetyped"

    id: str
    type: str
    format: str | None = None


@record
class PartConfigured(SuiteEvent):
    """Adds the part, or replaces all its settings."""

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


@record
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


@record
class SectionReordered(SuiteEvent):
    event_type = "SectionReordered"

    section: Section
    ids: list[str]


@record
class GateSet(SuiteEvent):
    event_type = "GateSet"

    metrics: dict[str, Json]
    min_pass_rate: float | None = None


@record
class OutputSet(SuiteEvent):
    event_type = "OutputSet"
    content = ("output",)

    output: dict[str, Json] | None = None


@record
class SuiteBaseRecorded(SuiteEvent):
    """What the suite file said, against which the next `apply` merges."""

    event_type = "SuiteBaseRecorded"
    content = ("base",)

    base: dict[str, Json] | None = None
