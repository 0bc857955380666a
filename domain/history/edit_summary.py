"""Summarizes an edit in a few words. Summaries are derived from the states before and after, and never stored."""

from collections.abc import Iterator

from evaltrail.domain.events import suites as events
from evaltrail.domain.events.evolve import changes
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.wording import counted, listed

_NAMED_AT_MOST = 3


def summarize_edit(before: Suite | None, after: Suite | None, added: int, edited: int, removed: int) -> str:
    """Summarize an edit to a suite in a few words. `added`, `edited` and `removed` are numbers of cases."""
    groups: dict[tuple[str, str], list[str]] = {}
    for verb, noun, name in _steps(before, after) if after else ():
        groups.setdefault((verb, noun), []).append(name)
    clauses = [_clause(verb, noun, names) for (verb, noun), names in groups.items()]
    counts = (("added", added), ("edited", edited), ("removed", removed))
    clauses += [f"{verb} {counted(count, 'case')}" for verb, count in counts if count]
    return ", ".join(clauses) or "recorded what the suite file says"


def _clause(verb: str, noun: str, names: list[str]) -> str:
    if len(names) > _NAMED_AT_MOST:
        return f"{verb} {counted(len(names), noun)}"
    return f"{verb} {noun}{'s' if len(names) > 1 else ''} {listed(names)}".strip()


def _steps(before: Suite | None, after: Suite) -> Iterator[tuple[str, str, str]]:
    old, new = before.names() if before else {}, after.names()
    for event in changes(before, after):
        match event:
            case events.SuiteCreated():
                yield "created", "suite", after.name
            case events.SuiteRenamed() if before:
                yield "renamed", "suite", f"{before.name} to {after.name}"
            case events.SuiteArchived() | events.SuiteRestored():
                yield "archived" if after.archived else "restored", "suite", after.name
            case events.ColumnAdded():
                yield "added", "column", event.name
            case events.ColumnRenamed() if old[event.id] == event.name:
                yield "edited", "column", event.name
            case events.ColumnRenamed():
                yield "renamed", "column", f"{old[event.id]} to {event.name}"
            case events.ColumnRetyped():
                yield "retyped", "column", f"{new[event.id]} as {event.type}"
            case events.PartConfigured() if old.get(event.id, new[event.id]) != new[event.id]:
                yield "renamed", event.section[:-1], f"{old[event.id]} to {new[event.id]}"
            case events.PartConfigured():
                yield "edited" if event.id in old else "added", event.section[:-1], new[event.id]
            case events.PartRemoved():
                yield "removed", event.section[:-1], old[event.id]
            case events.SectionReordered():
                yield "reordered", f"the {event.section}", ""
            case events.GateSet():
                yield "changed", "the gate", ""
            case events.OutputSet():
                yield "changed", "the output", ""
            case events.JudgeSet():
                yield "changed", "the default judge", ""
