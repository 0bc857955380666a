"""Exports a run as a bundle, which `run import` reads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.cases import CaseAdded, CaseRedacted
from evaltrail.domain.events.evolve import changes
from evaltrail.domain.events.runs import RunCopied, RunPruned
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.engine.export.bundle_ids import map_ids
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.project.ids import new_id, now
from evaltrail.engine.project.run_refs import find_run
from evaltrail.eventstore.bundle_file import write_bundle
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import bundling, operations, runs
from evaltrail.eventstore.queries.runs import RunRecord


def write(report: Report, file: Path) -> None:
    if report.run.status == "running":
        # A run is imported only once, so the rest of it could never follow.
        hint = f"Wait for its end, or end it with `evaltrail run stop {report.run.run}`."
        message = f"Run {report.run.run} is still going, and a bundle holds a run that has ended."
        raise Refused(message, hint, tui_hint="Wait for its end, or press s to stop it.")
    write_bundle(file, (map_ids(event, origin_id) for event in _events(report)))


def _events(report: Report) -> Iterator[Event]:
    log, started = report.project.log, report.started
    record = find_run(log, started.stream)
    opening = [
        OperationStarted(new_id(), "run export", report.project.actor, now()),
        *changes(None, replace(report.suite, output=None, base=None)),
    ]
    yield from opening
    redacted, redactions = {each.stream for each in bundling.redactions(log)}, []
    for case in bundling.pinned_cases(log, started):
        if case.stream in redacted:
            # Leave out the redaction's marks, from which the case's name could be guessed.
            redactions.append(CaseRedacted(case.stream, case.suite, [], case.source))
        own = case.name, case.values, case.must_pass, case.source, case.key, case.checks
        yield CaseAdded(case.stream, case.suite, *own)
    origin = record.copied or _origin(log, record)
    # The run's variants are among the suite's targets by now.
    yield started.replace(number=origin.number, position=len(opening) + started.case_count, variants=None)
    yield from bundling.judgings(log, started)
    yield from bundling.trial_events(log, started)
    yield from filter(None, (record.resumed, *runs.evidence(log, started), record.ended))
    yield from (stored.event for stored in log.stream(started.stream) if isinstance(stored.event, RunPruned))
    yield from redactions
    yield origin


def _origin(log: Log, record: RunRecord) -> RunCopied:
    started, operation = record.started, operations.by_number(log, record.operation)
    assert operation
    identity, head = bundling.identity(log), log.head()[1].hex()
    return RunCopied(started.stream, identity, head, started.number, operation.actor, operation.message)
