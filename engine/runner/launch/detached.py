"""A run in a process that outlives its parent. The child answers with one line: the run's number, or the refusal."""

import os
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
from evaltrail.engine.runner.options import ResumeOptions, RunOptions


def spawn_run(project: Project, suite: str, options: RunOptions, message: str | None) -> int:
    return spawn(project, __name__, {"suite": suite, "options": options.model_dump(), "message": message})


def spawn_resume(project: Project, run: str, options: ResumeOptions, message: str | None) -> int:
    return spawn(project, __name__, {"run": run, "options": options.model_dump(), "message": message})


def spawn(project: Project, module: str, request: Json, afterwards: Callable[[Json], object] | None = None) -> int:
    """As a program, the module calls `answer_parent`.

    In another thread, `afterwards` gets what the child goes on to `tell_parent`, or None if it ends without a word.
    """
    # -P keeps the user's own modules, which stand in the working folder, from hiding ours.
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(project.here), str(project.root)],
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

    def see_out() -> None:
        with lines:
            if afterwards and "run" in answer:
                afterwards(loads(lines.readline() or b"null"))
        child.wait()

    threading.Thread(target=see_out, daemon=True).start()
    if not answer:
        raise Unfinished("The run's process ended before the run began.", "Try `evaltrail run start` to see why.")
    if "run" in answer:
        return int(answer["run"])
    kind = Refused if answer["refused"] else Unfinished
    raise kind(answer["message"], answer["hint"], field=answer["field"], tui_hint=answer["tui_hint"])


def _carry_out(project: Project, request: Json, began: Callable[[RunView], None]) -> RunView:
    from evaltrail.engine.runner.launch.resume import resume_run
    from evaltrail.engine.runner.launch.start import start_run

    if "run" in request:
        return resume_run(project, request["run"], ResumeOptions.parse(request["options"]), request["message"], began)
    return start_run(project, request["suite"], RunOptions.parse(request["options"]), request["message"], None, began)


def tell_parent(said: Json) -> None:
    with suppress(BrokenPipeError):  # the parent may have quit already
        os.write(sys.stdout.fileno(), dumps(said).encode() + b"\n")


def answer_parent(carry_out: Callable[[Project, Json, Callable[[RunView], None]], RunView]) -> None:
    answered = False

    def answer(said: Json) -> None:
        nonlocal answered
        if not answered:
            answered = True
            tell_parent(said)

    def began(view: RunView) -> None:
        answer({"run": view.run})

    request, (here, root) = loads(sys.stdin.buffer.read()), sys.argv[1:]
    project = Project(Path(here), request["actor"], search=here != root)
    try:
        began(carry_out(project, request, began))
    except EvaltrailError as error:
        said = {"message": valid_text(error.message), "hint": error.hint, "field": error.field}
        answer(said | {"tui_hint": error.tui_hint, "refused": isinstance(error, Refused)})


if __name__ == "__main__":
    answer_parent(_carry_out)
