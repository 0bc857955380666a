"""Starts a run in a child process that outlives its parent.

The parent writes a request to the child's stdin. The child answers on stdout, with one line of JSON each time: first
the run's number or the error that prevented the run, and at the end whatever its job returned.
"""

import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished
from evaltrail.domain.text.jsontext import Json, dumps, loads, valid_text
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions

OnProgress = Callable[[RunView], None]
Job = Callable[[Project, Json, OnProgress], Json]
"""A top-level function that the child calls with the request. It must report its run's progress at least once."""


def spawn_run(project: Project, suite: str, options: RunOptions, message: str | None) -> int:
    return spawn(project, _start, {"suite": suite, "options": options.model_dump(), "message": message})


def spawn_resume(project: Project, run: str, options: ResumeOptions, message: str | None) -> int:
    return spawn(project, _resume, {"run": run, "options": options.model_dump(), "message": message})


def spawn_rescore(project: Project, run: str, options: RescoreOptions, message: str | None) -> int:
    return spawn(project, _rescore, {"run": run, "options": options.model_dump(), "message": message})


# The jobs import the runner themselves, since the parent process doesn't need it.
def _start(project: Project, request: Json, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.start import start_run

    options = RunOptions.parse(request["options"])
    on_progress(start_run(project, request["suite"], options, message=request["message"], on_progress=on_progress))


def _resume(project: Project, request: Json, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.resume import resume_run

    options = ResumeOptions.parse(request["options"])
    on_progress(resume_run(project, request["run"], options, message=request["message"], on_progress=on_progress))


def _rescore(project: Project, request: Json, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.rescore import rescore_run

    options = RescoreOptions.parse(request["options"])
    on_progress(rescore_run(project, request["run"], options, message=request["message"], on_progress=on_progress))


def spawn(project: Project, job: Job, request: Json, on_result: Callable[[Json], object] | None = None) -> int:
    """Call `job` in a new process, and return its run's number once the run has begun.

    `on_result` is called later, in another thread, with what the job returned, or with None if the job failed.
    """
    # -P keeps the user's own modules, which are in the working folder, from hiding ours.
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, f"{job.__module__}:{job.__name__}", project.here, project.root],
        cwd=project.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(dumps(request | {"actor": project.actor}).encode())
    lines = child.stdout
    answer = loads(lines.readline() or b"{}")

    def wait_for_child() -> None:
        with lines:
            if on_result and "run" in answer:
                on_result(loads(lines.readline() or b"null"))
        child.wait()

    threading.Thread(target=wait_for_child, daemon=True).start()
    if not answer:
        raise Unfinished("The run's process ended before the run began.", "Try `evaltrail run start` to see why.")
    if "run" in answer:
        return int(answer["run"])
    error_type = Refused if answer["refused"] else Unfinished
    raise error_type(answer["message"], answer["hint"], field=answer["field"], tui_hint=answer["tui_hint"])


def _tell_parent(answer: Json) -> None:
    with suppress(BrokenPipeError):  # the parent may have quit already
        os.write(sys.stdout.fileno(), dumps(answer).encode() + b"\n")


def _child_main(job: str, here: str, root: str) -> None:
    request = loads(sys.stdin.buffer.read())
    project = Project(Path(here), request["actor"], search=here != root)
    run: RunView | None = None

    def on_progress(view: RunView) -> None:
        nonlocal run
        if run is None:
            run = view
            _tell_parent({"run": view.run})

    try:
        _tell_parent(pkgutil.resolve_name(job)(project, request, on_progress))
    except EvaltrailError as error:
        if run is None:
            texts = {"message": valid_text(error.message), "hint": error.hint, "tui_hint": error.tui_hint}
            _tell_parent(texts | {"field": error.field, "refused": isinstance(error, Refused)})


if __name__ == "__main__":
    _child_main(*sys.argv[1:])
