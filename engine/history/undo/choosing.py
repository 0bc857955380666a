"""Chooses the operation that an undo or a redo reverts.

An edit, its undo, the redo of that and so on form a chain, in which each reverts the one before. Only the last link can
be reverted, so the log alone says what is in effect, and no undo stack is stored.
"""

from evaltrail.domain.errors import Refused
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.history.undo.relabelling import relabel
from evaltrail.engine.history.undo.reversal import Reversal
from evaltrail.engine.history.undo.revoting import undo_vote
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import operation_numbered
from evaltrail.eventstore import operation_kinds as kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import operations, reversals
from evaltrail.eventstore.queries.operations import Operation


def undo_numbered(project: Project, number: int, message: str | None, *, dry_run: bool) -> Edit:
    actor = project.actor
    with project.writing(dry_run=dry_run) as log:
        return _revert(log, _last_link(log, operation_numbered(log, number)), actor, message).finish(dry_run=dry_run)


def revert_latest(project: Project, message: str | None, *, dry_run: bool, forward: bool) -> Edit:
    """Undo the actor's latest edit that is still in effect or, with `forward`, redo their latest undo."""
    actor, find = project.actor, reversals.redoable if forward else reversals.undoable
    with project.writing(dry_run=dry_run) as log:
        before, skipped = operations.latest(log) + 1, list[str]()
        while found := find(log, actor, before):
            editor = _revert(log, found, actor, message)
            if editor.operation:
                editor.warnings += skipped
                return editor.finish(dry_run=dry_run)
            # Refusing here would make every earlier edit unreachable for `undo`.
            skipped.append(f"Operation {found.number} was passed over: later edits have already reversed it.")
            before = found.number
        if forward:
            raise Refused("There is nothing to redo.", "Redo follows an undo of your own, until your next edit.")
        raise Refused(
            f"There is nothing to undo: no edit by {actor} still stands.",
            "Runs are never undone. To undo somebody else's edit, give its number to `evaltrail undo`.",
            tui_hint="Runs are never undone. To undo somebody else's edit, press z on it in History.",
        )


def _last_link(log: Log, asked: Operation) -> Operation:
    if asked.kind in (kinds.REDACT, kinds.REDACT_TEXT, kinds.RUN_PRUNE):
        raise Refused(f"Operation {asked.number} ({asked.kind}) can't be undone: what it erased is gone for good.")
    if asked.kind == kinds.REVIEW_SAMPLE:
        raise Refused(f"Operation {asked.number} drew a sample, which stays: another draw could be chosen to please.")
    if (asked.run and asked.kind not in (*kinds.LABELLING, kinds.VOTE, kinds.UNDO, kinds.REDO)) or not asked.suite:
        raise Refused(
            f"Operation {asked.number} ({asked.kind}) is not an edit of a suite.",
            "Runs are never undone. `evaltrail run delete` hides one.",
            tui_hint="Runs are never undone. In Runs, d deletes one.",
        )
    last, in_effect = asked, True
    while later := reversals.reverter(log, last.number):
        last, in_effect = later, not in_effect
    if not in_effect:
        raise Refused(
            f"Operation {asked.number} has already been undone, by operation {last.number}.",
            f"To bring it back, undo operation {last.number}.",
        )
    return last


def _revert(log: Log, operation: Operation, actor: str, message: str | None) -> Editor:
    kind = kinds.REDO if operation.kind == kinds.UNDO else kinds.UNDO
    editor = Editor(log, kind, actor, message, reverts=operation.number)
    if reversals.original(log, operation).kind == kinds.VOTE:
        undo_vote(editor, operation)
    elif operation.run:
        relabel(editor, operation)
    else:
        Reversal(editor, operation).apply()
    return editor
