"""The Python API's one entry point. The CLI and the TUI do everything through it."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Advance
from evaltrail.eventstore.sqlite_errors import Unreadable
from evaltrail.eventstore.verification import Verification, verify, verify_unreadable

if TYPE_CHECKING:
    from evaltrail.engine.api.cases import Cases
    from evaltrail.engine.api.connections import Connections
    from evaltrail.engine.api.evaluators import Evaluators
    from evaltrail.engine.api.history import History
    from evaltrail.engine.api.parts import Parts
    from evaltrail.engine.api.rag import Rag
    from evaltrail.engine.api.reviews import Reviews
    from evaltrail.engine.api.runs import Runs
    from evaltrail.engine.api.sources import Sources
    from evaltrail.engine.api.suites import Suites
    from evaltrail.engine.api.targets import Targets
    from evaltrail.engine.api.trials import Trials
    from evaltrail.engine.project import specs
    from evaltrail.engine.project.backup import Backup


class Workspace:
    """A project: the nearest folder from `folder` upward that holds `.evaltrail/`, else `folder` itself.

    Any thread may use it. Bad input raises `Refused`, and writes nothing. Files are named relative to `folder`.
    """

    def __init__(self, folder: str | PathLike[str] = ".", *, actor: str | None = None, search: bool = True) -> None:
        self._project = Project(Path(folder), actor, search=search)
        self.folder = self._project.here
        self.root = self._project.root

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._project.close()

    # Each attribute is imported on first use, so that a command pays only for what it needs.
    @cached_property
    def suites(self) -> Suites:
        from evaltrail.engine.api.suites import Suites

        return Suites(self._project)

    @cached_property
    def columns(self) -> Parts[specs.ColumnSpec]:
        from evaltrail.engine.api.parts import Parts

        return Parts(self._project, "columns")

    @cached_property
    def sources(self) -> Sources:
        from evaltrail.engine.api.sources import Sources

        return Sources(self._project)

    @cached_property
    def connections(self) -> Connections:
        from evaltrail.engine.api.connections import Connections

        return Connections(self._project)

    @cached_property
    def targets(self) -> Targets:
        from evaltrail.engine.api.targets import Targets

        return Targets(self._project)

    @cached_property
    def evaluators(self) -> Evaluators:
        from evaltrail.engine.api.evaluators import Evaluators

        return Evaluators(self._project)

    @cached_property
    def cases(self) -> Cases:
        from evaltrail.engine.api.cases import Cases

        return Cases(self._project)

    @cached_property
    def runs(self) -> Runs:
        from evaltrail.engine.api.runs import Runs

        return Runs(self._project)

    @cached_property
    def trials(self) -> Trials:
        from evaltrail.engine.api.trials import Trials

        return Trials(self._project)

    @cached_property
    def reviews(self) -> Reviews:
        from evaltrail.engine.api.reviews import Reviews

        return Reviews(self._project)

    @cached_property
    def rag(self) -> Rag:
        from evaltrail.engine.api.rag import Rag

        return Rag(self._project)

    @cached_property
    def history(self) -> History:
        from evaltrail.engine.api.history import History

        return History(self._project)

    def stamp(self) -> object:
        """Differs once anybody has written. It is cheap enough to poll, always from the same thread."""
        log = self._project.log
        return log.file, log.stamp()

    def reading(self) -> AbstractContextManager[None]:
        """This thread's reads in the block all see one state, whatever others write. It must not write there."""
        return self._project.log.reading()

    def verify(self, head: str | None = None, *, on_progress: Advance | None = None) -> Verification:
        """Check the hash chain and the projections. `head` is an earlier head, which must still be in the chain."""
        if head is not None and not re.fullmatch(r"[0-9a-f]{8,64}", head := head.strip().lower()):
            raise Refused(
                f"{head!r} is not a head.", "Give the hash that `verify` printed, or 8 or more of its digits."
            )
        try:
            log = self._project.log
        except Unreadable:
            if found := verify_unreadable(self._project.file, on_progress):
                return found
            raise
        return verify(log, head, on_progress)

    def backup(self, file: str | PathLike[str], *, on_progress: Advance | None = None) -> Backup:
        """Copy the log as it stands to one file, while others go on writing. A failure leaves `file` as it was."""
        from evaltrail.engine.project.backup import back_up

        return back_up(self._project, fspath(file), on_progress)

    def rebuild(self, *, on_progress: Advance | None = None) -> int:
        """Make every projection again from the events, and return their number."""
        if not self._project.file.exists():
            return 0
        with self._project.writing() as log:
            return log.rebuild(on_progress)
