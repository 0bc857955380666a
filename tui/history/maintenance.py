"""The commands that act on the whole log. Verifying, rebuilding and backing up show their progress in the header."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import Any, TypeAlias

from textual.worker import get_current_worker

from evaltrail.domain.text.wording import counted
from evaltrail.engine import Refused, Unfinished
from evaltrail.tui.base.app import BaseApp, Maintenance
from evaltrail.tui.erasure import RedactTextForm
from evaltrail.tui.rendering.progress import bar
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField

OnProgress: TypeAlias = Callable[[int, int], None]

VERIFY = "Verify the log's hash chain and tables"
REBUILD = "Rebuild the log's tables from its events"
BACK_UP = "Back up the log to a file"
REDACT_TEXT = "Erase a text, such as a key, from the whole log"
_RESULT_TOAST_SECONDS = 30.0


class _VerifyForm(Form[str]):
    def __init__(self) -> None:
        super().__init__("Verify the log", "Verify")

    def fields(self) -> Iterable[Field]:
        hint = "A head that you kept elsewhere also proves that the log was neither cut short nor written anew."
        yield TextField("head", "Earlier head", placeholder="optional", hint=hint)

    def save(self, values: dict[str, Any]) -> str:
        return str(values["head"].strip())


class _BackupForm(Form[str]):
    def __init__(self) -> None:
        super().__init__("Back up the log", "Back up")
        self._file_to_replace: str | None = None

    def fields(self) -> Iterable[Field]:
        hint = "One file with every suite, run and operation. Runs may go on meanwhile."
        yield PathField("file", "File", self.workspace.folder, f"evaltrail-{date.today()}.db", hint=hint)

    def save(self, values: dict[str, Any]) -> str:
        if not (file := str(values["file"])):
            raise Refused("Name the file to write.", field="file")
        if file != self._file_to_replace and (self.workspace.folder / file).is_file():
            self._file_to_replace = file
            raise Refused(f"{file} exists.", "Back up again to replace it.", field="file")
        return file


def verify(app: BaseApp) -> None:
    def work(head: str, on_progress: OnProgress) -> str:
        found = app.workspace.verify(head or None, on_progress=on_progress)
        if not found.ok:
            raise Unfinished(f"The log does not verify. {found.problem}")
        through = ", and it passes through that head" if head else ""
        return f"The log verifies: {counted(found.events, 'event')}{through}.\n{_head(found.head)}"

    def start(head: str | None) -> None:
        if head is not None:
            _run_task(app, "verifying", partial(work, head))

    app.push_screen(_VerifyForm(), start)


def rebuild(app: BaseApp) -> None:
    def work(on_progress: OnProgress) -> str:
        events = app.workspace.rebuild(on_progress=on_progress)
        app.rebuilds += 1
        return f"Rebuilt from {counted(events, 'event')}."

    _run_task(app, "rebuilding", work)


def back_up(app: BaseApp) -> None:
    def work(file: str, on_progress: OnProgress) -> str:
        made = app.workspace.backup(file, on_progress=on_progress)
        return f"Backed up {counted(made.events, 'event')} to {file}.\n{_head(made.head)}"

    app.push_screen(_BackupForm(), lambda file: _run_task(app, "copying", partial(work, file)) if file else None)


def redact_text(app: BaseApp) -> None:
    app.push_screen(RedactTextForm())


COMMANDS = {VERIFY: verify, REBUILD: rebuild, BACK_UP: back_up, REDACT_TEXT: redact_text}


def _head(head: str) -> str:
    return f"Head: {head[:32]}"


def _run_task(app: BaseApp, task: str, work: Callable[[OnProgress], str]) -> None:
    if app.maintenance:
        app.warn(f"One at a time: evaltrail is still {app.maintenance.task} the log.")
        return

    def show(done: int, total: int) -> None:
        app.maintenance = Maintenance(task, f"{bar(done, total, 10).plain} {done * 100 // max(total, 1)}%")

    def on_progress(done: int, total: int) -> None:
        # Stop when the user quits, instead of finishing a long log. A stopped task leaves no partial result.
        if get_current_worker().is_cancelled:
            raise Unfinished("It was stopped.")
        app.call_later(show, done, total)

    def finish(outcome: str | Exception) -> None:
        app.maintenance = None
        if isinstance(outcome, Exception):
            app.report(outcome)
        else:
            app.notify(outcome, timeout=_RESULT_TOAST_SECONDS)

    show(0, 1)
    app.write(lambda: work(on_progress), finish, finish)
