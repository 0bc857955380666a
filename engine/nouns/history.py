"""`Workspace.history`."""

from __future__ import annotations

import builtins
from dataclasses import dataclass

from evaltrail.engine.editor import Edit
from evaltrail.engine.ids import to_seconds
from evaltrail.engine.narrator import summary_of
from evaltrail.engine.project import Project
from evaltrail.engine.undo.choosing import step, undo_numbered
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import operations, suites
from evaltrail.eventstore.queries.operations import Operation


@dataclass(frozen=True)
class OperationView:
    operation: int
    time: str
    actor: str
    message: str | None
    summary: str
    kind: str
    suite: str | None
    reverts: int | None

    @classmethod
    def of(cls, log: Log, found: Operation) -> OperationView:
        suite = suites.by_id(log, found.suite) if found.suite else None
        time, summary, name = to_seconds(found.time), summary_of(log, found), suite.name if suite else None
        return cls(found.number, time, found.actor, found.message, summary, found.kind, name, found.reverts)


class History:
    def __init__(self, project: Project) -> None:
        self._project = project

    def latest(self) -> int:
        """The number of the latest operation, or 0. An editor passes it as `opened` when it saves."""
        return operations.latest(self._project.log)

    def list(
        self, suite: str | None = None, *, offset: int = 0, limit: int | None = None
    ) -> builtins.list[OperationView]:
        """Newest first."""
        with (log := self._project.log).reading():
            id = None if suite is None else suites.named(log, suite).id
            return [OperationView.of(log, found) for found in operations.newest_first(log, id, offset, limit)]

    def undo(self, operation: int | None = None, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Take back an edit, by default the actor's latest. Raises Conflict if later ones forbid it."""
        if operation is None:
            return step(self._project, message, dry_run, forward=False)
        return undo_numbered(self._project, operation, message, dry_run)

    def redo(self, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Take back the actor's latest undo, unless they have made a new edit since."""
        return step(self._project, message, dry_run, forward=True)
