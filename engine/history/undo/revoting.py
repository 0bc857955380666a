"""Reverts an operation that gave or took back a vote on a pair of outputs."""

from evaltrail.domain.errors import Conflict
from evaltrail.engine.editing.editor import Editor
from evaltrail.eventstore.queries import preferences
from evaltrail.eventstore.queries.operations import Operation


def undo_vote(editor: Editor, operation: Operation) -> None:
    """Undo a vote by restoring the pair's previous vote, under its original author's name."""
    given = preferences.vote_of(editor.log, operation.first)
    votes = preferences.votes_on_pair(editor.log, given)
    earlier = [vote for number, vote in votes if number < operation.number]
    before, (latest_operation, now) = earlier[-1] if earlier else given.replace(winner=None), votes[-1]
    if now.winner == before.winner:
        return
    if now.winner != given.winner:
        raise Conflict(
            f"The vote of operation {operation.number} has changed since, in operation {latest_operation}.",
            "Undo that one first, or vote again.",
        )
    editor.append([before])
