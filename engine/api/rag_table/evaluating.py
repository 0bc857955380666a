"""From a table to its run and report, in this process or in one that outlives it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from evaltrail.domain.errors import EvaltrailError, within
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.api.rag_table.planning import plan_table
from evaltrail.engine.api.rag_table.request import RagOptions, RagResult
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.export.reports.exporting import check_export, export_run
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.launch.detached import spawn
from evaltrail.engine.runner.launch.start import start_run
from evaltrail.engine.suitefile.planning import Plan

_STEM_LENGTH = 60


def evaluate_table(
    project: Project,
    file: str,
    options: RagOptions,
    message: str | None,
    on_edit: Callable[[Edit], None] | None,
    on_progress: Callable[[RunView], None] | None,
) -> RagResult:
    @contextmanager
    def planning() -> Iterator[Plan]:
        with plan_table(project, file, options) as plan:
            with within(field="report"):
                check_export(project, plan.suite, options.report or _free_name(project, plan.suite.name, 0))
            yield plan

    run = start_run(
        project, "", options.run, message=message, on_edit=on_edit, on_progress=on_progress, planner=planning
    )
    try:
        return RagResult(
            run, export_run(project, run.id, options.report or _free_name(project, run.suite, run.run), replace=True)
        )
    except EvaltrailError as error:
        return RagResult(run, None, error.message)


def _free_name(project: Project, suite: str, run: int) -> str:
    """A file that the user didn't name is never replaced."""
    stem = re.sub(r"\W+", "-", f"{suite[:_STEM_LENGTH]} run {run}").lstrip("-")
    names = (f"{stem}-{copy}.xlsx" if copy > 1 else f"{stem}.xlsx" for copy in count(1))
    return next(name for name in names if not (project.here / name).exists())


def spawn_table(
    project: Project,
    file: str,
    options: RagOptions,
    message: str | None,
    on_report: Callable[[str | None, str | None], object] | None,
) -> int:
    def afterwards(said: Json) -> None:
        if on_report:
            on_report(*(said or (None, "The run's process ended first.")))

    request = {"file": file, "options": options.model_dump(), "message": message}
    return spawn(project, _carry_out, request, title=f"rag {file}", on_result=afterwards)


def _carry_out(project: Project, request: Json, began: Callable[[RunView], None]) -> Json:
    options = RagOptions.parse(request["options"])
    result = evaluate_table(project, request["file"], options, request["message"], None, began)
    began(result.run)
    said = result.report and result.report.file, result.report_error
    return [text and valid_text(text) for text in said]
