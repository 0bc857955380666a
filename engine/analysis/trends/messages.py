"""Finds the words that best say what a run was for: its own message, its edits' messages, or its commit's subject."""

from collections.abc import Sequence
from pathlib import Path

from evaltrail.engine.project.git import COMMIT_ID, run_git
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import operations
from evaltrail.eventstore.queries.runs import RunRecord

_MAX_EDITS = 3


class RunMessages:
    def __init__(self, project: Project, records: Sequence[RunRecord]) -> None:
        self._log = project.log
        started = operations.by_numbers(self._log, {record.operation for record in records})
        self._own = {each.number: each.message for each in started}
        self._subjects = _subjects(project.root, {record.started.commit or "" for record in records})

    def of(self, record: RunRecord, previous: RunRecord | None) -> str | None:
        own = record.copied.message if record.copied else self._own[record.operation]
        if own or (previous and (own := self._of_edits(record, previous))):
            return own
        commit = record.started.commit
        return self._subjects.get(commit or "") if previous is None or previous.started.commit != commit else None

    def _of_edits(self, record: RunRecord, previous: RunRecord) -> str:
        """Join the messages of the suite's last edits between two runs, leaving out those that were undone."""
        if record.copied or previous.copied:
            return ""
        edits = operations.edits_between(self._log, record.started.suite, previous.operation, record.operation)
        undone: set[int | None] = set()
        for edit in reversed(edits):
            if edit.number not in undone:
                undone.add(edit.reverts)
        messages = dict.fromkeys(edit.message for edit in edits if edit.message and edit.number not in undone)
        return "; ".join(list(messages)[-_MAX_EDITS:])


def _subjects(root: Path, commits: set[str]) -> dict[str, str]:
    """Return the subject of each of these commits that the project's repository has."""
    if not (ids := "".join(f"{commit}\n" for commit in commits if COMMIT_ID.fullmatch(commit))):
        return {}
    options = "--no-walk", "--ignore-missing", "--no-show-signature", "--stdin", "-z", "--format=%H %s"
    lines = (run_git(root, "log", *options, stdin=ids) or "").split("\0")
    return {commit: subject for commit, _, subject in (line.partition(" ") for line in lines) if commit}
