"""Starts a run in a child process that outlives its parent.

The parent writes a request to the child's stdin. The child answers on stdout, with one line of JSON each time: first
the run's number or the error that prevented the run, and at the end whatever its job returned. The child's
stderr is piped to a second process, which writes it to the fault log even if the child crashes.
"""

import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TYPE_CHECKING, NamedTuple

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished
from evaltrail.domain.events.runs import RunEnded
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.jsontext import Json, dumps, loads, valid_text
from evaltrail.engine.project import fault_log
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import is_running
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions

if TYPE_CHECKING:
    from evaltrail.engine.editing.editor import Edit

_LOGGER_SECONDS = 10
"""How long to wait for a crashed child's stderr to reach the fault log."""
_TRY_IN_FOREGROUND = "Try `evaltrail run start` to see why."

OnProgress = Callable[[RunView], None]
OnWarnings = Callable[[list[str]], object]
Job = Callable[[Project, "LaunchRequest", OnProgress], Json]
"""The top-level function that a background process calls to do a run. Its first progress report unblocks `spawn`."""


class LaunchRequest(NamedTuple):
    subject: str
    """The name of the suite, run or suite file that the background process is to work on."""
    options: Json
    message: str | None


# The jobs import the runner themselves, since the parent process doesn't need it.
def start_job(project: Project, request: LaunchRequest, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.start import start_run

    options = RunOptions.parse(request.options)
    on_progress(
        start_run(project, request.subject, options, message=request.message, on_edit=_warn, on_progress=on_progress)
    )


def resume_job(project: Project, request: LaunchRequest, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.resume import resume_run

    options = ResumeOptions.parse(request.options)
    on_progress(resume_run(project, request.subject, options, message=request.message, on_progress=on_progress))


def rescore_job(project: Project, request: LaunchRequest, on_progress: OnProgress) -> None:
    from evaltrail.engine.runner.launch.rescore import rescore_run

    options = RescoreOptions.parse(request.options)
    on_progress(
        rescore_run(project, request.subject, options, message=request.message, on_edit=_warn, on_progress=on_progress)
    )


def spawn(
    project: Project,
    job: Job,
    request: LaunchRequest,
    *,
    title: str,
    on_warnings: OnWarnings | None = None,
    on_result: Callable[[Json], object] | None = None,
) -> int:
    """Call `job` in a new process, and return its run's number once the run has begun.

    `title` names the job in the fault log. `on_warnings` is called if the run starts with warnings. `on_result` is
    called later, in another thread, with what the job returned, or with None if the job failed.
    """

    def start(module: str, *arguments: str, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
        # -P keeps the user's own modules, which are in the working folder, from hiding ours.
        command = [sys.executable, "-P", "-X", "faulthandler", "-m", module, str(project.root), *arguments]
        return subprocess.Popen(
            command, cwd=project.root, stdin=PIPE, stdout=stdout, stderr=stderr, start_new_session=True
        )

    context = visible(f"detached {title[:200]}")  # a process's arguments are limited in length, and can't hold NUL
    logger = start(fault_log.__name__, f"stderr of {context}", stdout=DEVNULL, stderr=DEVNULL)
    assert logger.stdin
    with logger.stdin:
        job_name = f"{job.__module__}:{job.__name__}"
        child = start(__name__, str(project.here), job_name, context, stdout=PIPE, stderr=logger.stdin.fileno())
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(dumps([project.actor, *request]).encode())
    lines = child.stdout
    while "warnings" in (answer := loads(lines.readline() or b"{}")):
        if on_warnings:
            on_warnings(answer["warnings"])

    def wait_for_child() -> None:
        with lines:
            if on_result and "run" in answer:
                on_result(loads(lines.readline() or b"null"))
        child.wait()
        logger.wait()

    waiting = threading.Thread(target=wait_for_child, daemon=True)
    waiting.start()
    if not answer:
        waiting.join(_LOGGER_SECONDS)
        note = fault_log.log_text(project.root, context, f"The process ended with code {child.returncode}.")
        raise Unfinished("The run's process ended before the run began.", note or _TRY_IN_FOREGROUND)
    if "run" in answer:
        return int(answer["run"])
    error_type = Refused if answer["refused"] else Unfinished
    raise error_type(answer["message"], answer["hint"], field=answer["field"], tui_hint=answer["tui_hint"])


@cache
def _pipe_to_parent() -> int:
    """Return the child's original stdout, and discard what is printed from now on, as by a plug-in."""
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return pipe


def _tell_parent(answer: Json) -> None:
    with suppress(BrokenPipeError):  # the parent may have quit already
        os.write(_pipe_to_parent(), dumps(answer).encode() + b"\n")


def _warn(edit: "Edit") -> None:
    if edit.warnings:
        _tell_parent({"warnings": list(map(valid_text, edit.warnings))})


def _tell_error(error: EvaltrailError) -> None:
    texts = {"message": valid_text(error.message), "hint": error.hint, "tui_hint": error.tui_hint}
    _tell_parent(texts | {"field": error.field, "refused": isinstance(error, Refused)})


def _end_as_failed(project: Project, run: str, reason: str) -> None:
    """Record that the run failed and why, unless it has ended already or another process has resumed it."""
    with suppress(EvaltrailError), project.writing() as log:
        record = find_run(log, run)
        if not record.ended and not is_running(project, run):
            log.append(record.operation, [RunEnded(run, "failed", now(), valid_text(reason))])


def _child_main(root: str, here: str, job: str, context: str) -> None:
    _pipe_to_parent()
    actor, *request = loads(sys.stdin.buffer.read())
    project = Project(Path(here), actor, search=here != root)
    run: RunView | None = None

    def on_progress(view: RunView) -> None:
        nonlocal run
        if run is None:
            run = view
            _tell_parent({"run": view.run})

    try:
        _tell_parent(pkgutil.resolve_name(job)(project, LaunchRequest(*request), on_progress))
    except EvaltrailError as error:
        if run is None:
            _tell_error(error)
        else:  # if the run's ending could not be stored, this is the only record of the error
            fault_log.log_fault(project.root, context, error)
    except Exception as error:
        note = fault_log.log_fault(project.root, context, error)
        fault = fault_log.describe_fault(project.root, error)
        if run is None:
            _tell_error(Unfinished(fault, note or _TRY_IN_FOREGROUND))
        else:
            _end_as_failed(project, run.id, f"{fault} {note}".strip())


if __name__ == "__main__":
    # The jobs import this module under its own name, and only one copy of it can hold the pipe to the parent.
    pkgutil.resolve_name(f"{__package__}.detached:_child_main")(*sys.argv[1:])
