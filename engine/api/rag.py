"""`Workspace.rag`."""

import os
from collections.abc import Callable
from os import PathLike

from evaltrail.engine.api.rag_table.evaluating import evaluate_table, spawn_table
from evaltrail.engine.api.rag_table.request import RagOptions, RagResult
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.project.file_access import output_path
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView


class Rag:
    def __init__(self, project: Project) -> None:
        self._project = project

    def evaluate(
        self,
        file: str | PathLike[str],
        options: RagOptions,
        *,
        message: str | None = None,
        on_edit: Callable[[Edit], None] | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RagResult:
        """Make a suite of a table, run it in this process, and write the report.

        As with `runs.start`, Ctrl+C raises `Interrupted`. No report is written then.
        """
        return evaluate_table(self._project, os.fspath(file), options, message, on_edit, on_progress)

    def spawn(
        self,
        file: str | PathLike[str],
        options: RagOptions,
        *,
        message: str | None = None,
        on_report: Callable[[str | None, str | None], object] | None = None,
    ) -> int:
        """Likewise, in a process that outlives this one. Returns the run's number once it has begun.

        At the end, in another thread, `on_report` gets the report's path and None, or None and why there is no report.
        """
        return spawn_table(self._project, os.fspath(file), options, message, on_report)

    def template(self, file: str | PathLike[str]) -> str:
        """Write a blank table, never over a file. Returns its whole path."""
        from evaltrail.engine.api.rag_table.template import write_template

        write_template(place := output_path(self._project.here, os.fspath(file)))
        return str(place)
