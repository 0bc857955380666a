"""Converts between a suite's states and events: `evolve` applies an event, and `changes` derives the events."""

from collections.abc import Iterator
from dataclasses import replace

from evaltrail.domain.events import suites as events
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.suite.measures import class_figure
from evaltrail.domain.suite.model import SECTIONS, Column, Gate, Part, Section, Suite, section_of, settings_of
from evaltrail.domain.text.jsontext import same

_CONFIGURED = {event.section: event for event in events.PartConfigured.__subclasses__()}
_REMOVED = {event.section: event for event in events.PartRemoved.__subclasses__()}


def evolve(suite: Suite | None, event: SuiteEvent) -> Suite:
    if isinstance(event, events.SuiteCreated):
        return Suite(event.stream, event.name)
    if suite is None:
        raise ValueError(f"{event.event_type} before its suite was created")
    match event:
        case events.SuiteRenamed():
            return replace(suite, name=event.name)
        case events.SuiteArchived() | events.SuiteRestored():
            return replace(suite, archived=isinstance(event, events.SuiteArchived))
        case events.ColumnAdded():
            return suite.with_part(Column(event.id, event.name, event.type, event.format, event.field))
        case events.ColumnRenamed():
            return suite.with_part(replace(suite.columns_by_id()[event.id], name=event.name, field=event.field))
        case events.ColumnRetyped():
            return suite.with_part(replace(suite.columns_by_id()[event.id], type=event.type, format=event.format))
        case events.PartConfigured():
            return suite.with_part(SECTIONS[event.section](event.id, **event.settings))
        case events.PartRemoved():
            return suite.without_part(event.id)
        case events.SectionReordered():
            parts = {part.id: part for part in suite.parts(event.section)}
            return suite.with_parts(event.section, (parts[id] for id in event.ids))
        case events.GateSet():
            return replace(suite, gate=Gate(event.min_pass_rate, event.metrics | (event.class_metrics or {})))
        case events.OutputSet():
            return replace(suite, output=event.output)
        case events.JudgeSet():
            return replace(suite, judge=event.judge)
        case events.SuiteBaseRecorded():
            return replace(suite, base=event.base)
    raise ValueError(f"{event.event_type} is not handled")


def changes(before: Suite | None, after: Suite) -> Iterator[SuiteEvent]:
    """Yield the fewest events that turn the suite `before` into the suite `after`."""
    id = after.id
    if before is None:
        yield events.SuiteCreated(id, after.name)
        before = Suite(id, after.name)
    if before.name != after.name:
        yield events.SuiteRenamed(id, after.name)
    if before.archived != after.archived:
        yield events.SuiteArchived(id) if after.archived else events.SuiteRestored(id)
    for section in SECTIONS:
        yield from _section_changes(before, after, section)
    if before.gate.min_pass_rate != after.gate.min_pass_rate or not same(before.gate.metrics, after.gate.metrics):
        yield _gate_set(id, after.gate)
    if not same(before.output, after.output):
        yield events.OutputSet(id, after.output)
    if not same(before.judge, after.judge):
        yield events.JudgeSet(id, after.judge)
    if not same(before.base, after.base):
        yield events.SuiteBaseRecorded(id, after.base)


def _gate_set(suite: str, gate: Gate) -> events.GateSet:
    of_classes = {key: each for key, each in gate.metrics.items() if class_figure(key.partition(".")[2])}
    others = {key: each for key, each in gate.metrics.items() if key not in of_classes}
    return events.GateSet(suite, others, gate.min_pass_rate, of_classes or None)


def _section_changes(before: Suite, after: Suite, section: Section) -> Iterator[SuiteEvent]:
    old = {part.id: part for part in before.parts(section)}
    new = {part.id: part for part in after.parts(section)}
    yield from (_REMOVED[section](after.id, id) for id in old if id not in new)
    for part in new.values():
        yield from _part_changes(after.id, old.get(part.id), part)
    if [id for id in old | new if id in new] != list(new):
        yield events.SectionReordered(after.id, section, list(new))


def _part_changes(suite: str, old: Part | None, new: Part) -> Iterator[SuiteEvent]:
    if not isinstance(new, Column):
        if old is None or not same(settings_of(old), settings_of(new)):
            yield _CONFIGURED[section_of(new)](suite, new.id, settings_of(new))
    elif not isinstance(old, Column):
        yield events.ColumnAdded(suite, new.id, new.name, new.type, new.format, new.field)
    else:
        if (old.name, old.field) != (new.name, new.field):
            yield events.ColumnRenamed(suite, new.id, new.name, new.field)
        if (old.type, old.format) != (new.type, new.format):
            yield events.ColumnRetyped(suite, new.id, new.type, new.format)
