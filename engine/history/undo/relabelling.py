"""Reverts an operation that gave or removed review labels."""

from evaltrail.domain.errors import Conflict
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.queries import labels, runs, suites
from evaltrail.eventstore.queries.labels import LabelRecord
from evaltrail.eventstore.queries.operations import Operation


def _verdict_and_reason(record: LabelRecord | None) -> tuple[str | None, str | None]:
    return (record.event.verdict, record.event.reason) if record and not record.outdated else (None, None)


def relabel(editor: Editor, operation: Operation) -> None:
    """Undo a labelling operation by restoring each trial's previous label, under its original author's name."""
    log = editor.log
    run = runs.existing(log, operation.run).started
    editor.set_suite(suites.existing(log, run.suite))
    for written in chunks(labels.written_by(log, operation.number)):
        events = [record.event for record in written]
        befores = labels.latest(log, run, events, operation.first)
        nows = labels.latest(log, run, events)
        for after, before, now in zip(written, befores, nows, strict=True):
            if not now or _verdict_and_reason(now) == _verdict_and_reason(before):
                continue
            if _verdict_and_reason(now) != _verdict_and_reason(after):
                raise Conflict(
                    f"A label of operation {operation.number} has changed since, in operation {now.operation}.",
                    "Undo that one first, or label the trial again.",
                )
            if before and not before.outdated:
                old = before.event
                editor.append([after.event.replace(actor=old.actor, verdict=old.verdict, reason=old.reason)])
            else:
                editor.append([after.event.replace(verdict=None, reason=None)])
