"""`Workspace.rag`, which evaluates a table of questions, retrieved documents and answers in one step."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike

from evaltrail.domain.errors import EvaltrailError, within
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.api.rag_table.planning import plan_table
from evaltrail.engine.api.rag_table.request import RagOptions, RagResult
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.export.reports.exporting import check_export, export_run
from evaltrail.engine.project.file_access import output_path
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.launch.detached import LaunchRequest, spawn
from evaltrail.engine.runner.launch.start import start_run
from evaltrail.engine.suitefile.planning import Plan

_STEM_LENGTH = 60


class Rag:
    """Evaluates a table of questions, retrieved documents and answers as an ordinary suite and run."""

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
        """Make a suite from a table, run it in this process, and write the report.

        As with `Runs.start`, Ctrl+C raises `Interrupted`. No report is written then.
        """
        project = self._project

        @contextmanager
        def planner() -> Iterator[Plan]:
            with plan_table(project, os.fspath(file), options) as plan:
                with within(field="report"):
                    check_export(project, plan.suite, options.report or _unused_name(project, plan.suite.name, 0))
                yield plan

        run = start_run(
            project, "", options.run, message=message, on_edit=on_edit, on_progress=on_progress, planner=planner
        )
        try:
            report = options.report or _unused_name(project, run.suite, run.run)
            return RagResult(run, export_run(project, run.id, report, replace=True))
        except EvaltrailError as error:
            return RagResult(run, None, error.message)

    def spawn(
        self,
        file: str | PathLike[str],
        options: RagOptions,
        *,
        message: str | None = None,
        on_report: Callable[[str | None, str | None], object] | None = None,
    ) -> int:
        """Evaluate a table in a detached process, and return the run's number once it has begun.

        At the end, `on_report` is called in another thread with (the report's path, None) or (None, the error).
        """

        def on_result(result: Json) -> None:
            if on_report:
                on_report(*(result or (None, "The run's process ended first.")))

        request = LaunchRequest(os.fspath(file), options.model_dump(), message)
        return spawn(self._project, _evaluate_detached, request, title=f"rag {os.fspath(file)}", on_result=on_result)

    def template(self, file: str | PathLike[str]) -> str:
        """Write a blank RAG table to fill in, and return its absolute path. An existing file is never replaced."""
        from evaltrail.engine.api.rag_table.template import write_template

        write_template(place := output_path(self._project.here, os.fspath(file)))
        return str(place)


def _unused_name(project: Project, suite: str, run: int) -> str:
    """Return an unused file name for a RAG report, so that a default name never overwrites a file."""
    stem = re.sub(r"\W+", "-", f"{suite[:_STEM_LENGTH]} run {run}").lstrip("-")
    names = (f"{stem}-{copy}.xlsx" if copy > 1 else f"{stem}.xlsx" for copy in count(1))
    return next(name for name in names if not (project.here / name).exists())


def _evaluate_detached(project: Project, request: LaunchRequest, began: Callable[[RunView], None]) -> Json:
    options = RagOptions.parse(request.options)
    result = Rag(project).evaluate(request.subject, options, message=request.message, on_progress=began)
    began(result.run)
    return [text and valid_text(text) for text in (result.report and result.report.file, result.report_error)]
