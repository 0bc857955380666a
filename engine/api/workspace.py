"""Defines `Workspace`, the entry point of the Python API, which the CLI and the TUI also use."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager
from functools import cached_property
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Advance
from evaltrail.eventstore.sqlite_errors import UnreadableLog

if TYPE_CHECKING:
    from evaltrail.engine.api.cases import Cases
    from evaltrail.engine.api.connections import Connections
    from evaltrail.engine.api.evaluators import Evaluators
    from evaltrail.engine.api.history import History
    from evaltrail.engine.api.parts import Parts
    from evaltrail.engine.api.preferences import Preferences
    from evaltrail.engine.api.rag import Rag
    from evaltrail.engine.api.reviews import Reviews
    from evaltrail.engine.api.runs import Runs
    from evaltrail.engine.api.slices import Slices
    from evaltrail.engine.api.sources import Sources
    from evaltrail.engine.api.suites import Suites
    from evaltrail.engine.api.targets import Targets
    from evaltrail.engine.api.trends import Trends
    from evaltrail.engine.api.trials import Trials
    from evaltrail.engine.project import specs
    from evaltrail.engine.project.backup import Backup
    from evaltrail.eventstore.verification import Verification


def _lazy(module: str, class_name: str, **options: str) -> Any:
    """Make an attribute of `Workspace` that imports its module on first use, so that a command starts quickly."""

    def build(workspace: Workspace) -> object:
        return getattr(import_module(f"evaltrail.engine.api.{module}"), class_name)(workspace._project, **options)

    build.__doc__ = f"See `{class_name}` for this attribute's methods."
    return cached_property(build)


class Workspace:
    """An evaltrail project: the nearest folder from `folder` upward that holds `.evaltrail/`, else `folder` itself.

    Any thread may use it. Bad input raises `Refused`, and writes nothing. Files are named relative to `folder`. A
    method that edits takes a `message` for the history. One that reads may take `at`, an earlier operation or time.
    """

    suites: Suites = _lazy("suites", "Suites")
    columns: Parts[specs.ColumnSpec] = _lazy("parts", "Parts", section="columns")
    sources: Sources = _lazy("sources", "Sources")
    connections: Connections = _lazy("connections", "Connections")
    targets: Targets = _lazy("targets", "Targets")
    evaluators: Evaluators = _lazy("evaluators", "Evaluators")
    cases: Cases = _lazy("cases", "Cases")
    runs: Runs = _lazy("runs", "Runs")
    trials: Trials = _lazy("trials", "Trials")
    slices: Slices = _lazy("slices", "Slices")
    trends: Trends = _lazy("trends", "Trends")
    reviews: Reviews = _lazy("reviews", "Reviews")
    preferences: Preferences = _lazy("preferences", "Preferences")
    rag: Rag = _lazy("rag", "Rag")
    history: History = _lazy("history", "History")

    def __init__(self, folder: str | PathLike[str] = ".", *, actor: str | None = None, search: bool = True) -> None:
        self._project = Project(Path(folder), actor, search=search)
        self.folder = self._project.here
        self.root = self._project.root

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close this thread's connection to the log. Other threads' connections close when those threads end."""
        self._project.close()

    def stamp(self) -> object:
        """Return a value that changes on any write to the log. Compare only values from the same thread."""
        log = self._project.log
        return log.file, log.stamp()

    def reading(self) -> AbstractContextManager[None]:
        """Return a context in which this thread's reads all see one snapshot. The thread must not write in it."""
        return self._project.log.reading()

    def verify(self, head: str | None = None, *, on_progress: Advance | None = None) -> Verification:
        """Check the log's hash chain and derived tables. If given, the hash `head` must be in the chain."""
        from evaltrail.eventstore.verification import verify, verify_unreadable

        if head is not None and not re.fullmatch(r"[0-9a-f]{8,64}", head := head.strip().lower()):
            hint = "Give the hash that `verify` printed, or 8 or more of its digits."
            raise Refused(f"{head!r} is not a head.", hint)
        try:
            log = self._project.log
        except UnreadableLog:
            if found := verify_unreadable(self._project.file, on_progress):
                return found
            raise
        return verify(log, head, on_progress)

    def backup(self, file: str | PathLike[str], *, on_progress: Advance | None = None) -> Backup:
        """Copy the log to one file, while others go on writing. A failure leaves an existing `file` intact."""
        from evaltrail.engine.project.backup import back_up

        return back_up(self._project, fspath(file), on_progress)

    def rebuild(self, *, on_progress: Advance | None = None) -> int:
        """Rebuild every projection from the events, and return the number of events."""
        if not self._project.file.exists():
            return 0
        with self._project.writing() as log:
            return log.rebuild(on_progress)
