"""Events that change a suite's settings. Their stream is the suite's id."""

from typing import ClassVar

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.upcasts import connections_completed, conversations_added, defaults_added, fields_added
from evaltrail.domain.suite.model import Section
from evaltrail.domain.text.jsontext import Json


class SuiteEvent(Event, frozen=True):
    pass


class SuiteCreated(SuiteEvent, frozen=True):
    event_type = "SuiteCreated"
    content = ("name",)

    name: str


class SuiteRenamed(SuiteEvent, frozen=True):
    event_type = "SuiteRenamed"
    content = ("name",)

    name: str


class SuiteArchived(SuiteEvent, frozen=True):
    event_type = "SuiteArchived"


class SuiteRestored(SuiteEvent, frozen=True):
    event_type = "SuiteRestored"


class ColumnAdded(SuiteEvent, frozen=True):
    event_type = "ColumnAdded"
    content = ("name", "field")

    id: str
    name: str
    type: str
    format: str | None = None
    field: str | None = None


class ColumnRenamed(SuiteEvent, frozen=True):
    event_type = "ColumnRenamed"
    content = ("name", "field")

    id: str
    name: str
    field: str | None = None


class ColumnRetyped(SuiteEvent, frozen=True):
    event_type = "ColumnRetyped"

    id: str
    type: str
    format: str | None = None


class PartConfigured(SuiteEvent, frozen=True):
    """A source, connection, target or evaluator was added, or all its settings were replaced."""

    content = ("settings",)
    section: ClassVar[Section]

    id: str
    settings: dict[str, Json]


class SourceConfigured(PartConfigured, frozen=True):
    event_type, section = "SourceConfigured", "sources"


class ConnectionConfigured(PartConfigured, frozen=True):
    event_type, section = "ConnectionConfigured", "connections"
    upcasts = (fields_added,)


class TargetConfigured(PartConfigured, frozen=True):
    event_type, section = "TargetConfigured", "targets"
    upcasts = (fields_added, fields_added, fields_added)


class EvaluatorConfigured(PartConfigured, frozen=True):
    event_type, section = "EvaluatorConfigured", "evaluators"
    upcasts = (fields_added,)


class PartRemoved(SuiteEvent, frozen=True):
    section: ClassVar[Section]

    id: str


class ColumnRemoved(PartRemoved, frozen=True):
    event_type, section = "ColumnRemoved", "columns"


class SourceRemoved(PartRemoved, frozen=True):
    event_type, section = "SourceRemoved", "sources"


class ConnectionRemoved(PartRemoved, frozen=True):
    event_type, section = "ConnectionRemoved", "connections"


class TargetRemoved(PartRemoved, frozen=True):
    event_type, section = "TargetRemoved", "targets"


class EvaluatorRemoved(PartRemoved, frozen=True):
    event_type, section = "EvaluatorRemoved", "evaluators"


class SectionReordered(SuiteEvent, frozen=True):
    event_type = "SectionReordered"

    section: Section
    ids: list[str]


class GateSet(SuiteEvent, frozen=True):
    event_type = "GateSet"
    content = ("class_metrics",)
    upcasts = (fields_added,)

    metrics: dict[str, Json]
    min_pass_rate: float | None = None
    class_metrics: dict[str, Json] | None = None
    """The thresholds that name a class. They are apart from `metrics` because a class's name must be erasable."""


class OutputSet(SuiteEvent, frozen=True):
    event_type = "OutputSet"
    content = ("output",)

    output: dict[str, Json] | None = None


class JudgeSet(SuiteEvent, frozen=True):
    """The suite's default judge was set, or removed if `judge` is None."""

    event_type = "JudgeSet"
    content = ("judge",)

    judge: dict[str, Json] | None = None


class SuiteBaseRecorded(SuiteEvent, frozen=True):
    """Records what the suite file said, as the base for the next `apply`'s three-way merge."""

    event_type = "SuiteBaseRecorded"
    content = ("base",)
    upcasts = (connections_completed, defaults_added, conversations_added, fields_added)

    base: dict[str, Json] | None = None
