"""What screens use from the app: the workspace, writes off the UI thread, and toasts for results and errors."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from textual.notifications import SeverityLevel
from textual.reactive import var
from textual.worker import WorkerFailed

from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Edit, EvaltrailError, Refused, RunView, Workspace
from evaltrail.engine.frontend import describe_fault, log_fault
from evaltrail.tui.base.key_order import KeysInOrder
from evaltrail.tui.base.textual_hooks import ErrorReportingApp

if TYPE_CHECKING:
    from evaltrail.engine import FileStatus

R = TypeVar("R")

_ERROR_SECONDS = 10.0
_TOAST_LENGTH = 600
_FAULT_LENGTH = 500  # leaves room in the toast to name the fault log
_READ_ONLY = "This is the past, which is read-only. Esc returns to the present."


class Maintenance(NamedTuple):
    """A verify, rebuild or backup that is running. Every page shows its progress in the header."""

    task: str
    progress: str


class BaseApp(ErrorReportingApp, KeysInOrder):
    """The app as screens see it. `EvaltrailApp` implements the methods that need to know particular screens."""

    maintenance: var[Maintenance | None] = var(None)
    file_status: "var[FileStatus | None]" = var(None)
    """How the suite on screen stands to its file, once that is known."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.rebuilds = 0
        self.serial_executor = ThreadPoolExecutor(1)
        """One thread for writes that must run in the order of the key presses, and finish even if the user quits."""
        self._reported_at: dict[str, float] = {}

    def on_unmount(self) -> None:
        self.serial_executor.shutdown()

    @property
    def in_past(self) -> bool:
        """True while a page that shows an earlier state of a suite is open. Every write is then refused."""
        raise NotImplementedError

    def reload(self) -> None:
        """Reload the top page, even if a dialog covers it. The pages below it reload when they reappear."""
        raise NotImplementedError

    async def show_operation(self, number: int) -> None:
        """Return to the open suite's screen and select an operation in its History tab."""
        raise NotImplementedError

    async def compare_run(self, run: RunView) -> None:
        """Show a run in the Compare tab of the open suite, or of the run's own suite if none is open."""
        raise NotImplementedError

    def data_version(self) -> tuple[int, int]:
        """Return a cache key that changes with each new operation or rebuild, but not as a run records trials."""
        return self.workspace.history.latest(), self.rebuilds

    def action_refuse_in_past(self) -> None:
        self.warn(_READ_ONLY)

    def warn(self, message: str) -> None:
        self.notify(message, severity="warning")

    def write(
        self,
        work: Callable[[], R],
        on_done: Callable[[R], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
        *,
        title_with_suite: bool = False,
        in_order: bool = False,
    ) -> None:
        """Run `work` in a thread, then `on_done` or `on_error` on the UI thread. Refuse if a past state is shown.

        A returned `Edit` is announced in a toast. Without `on_error`, an error is shown in a toast too.
        """
        if self.in_past:
            self.call_later(on_error or self.report, Refused(_READ_ONLY))
            return
        if in_order:
            work = self.serial_executor.submit(work).result

        def finish(result: R) -> None:
            if isinstance(result, Edit):
                summary = "\n".join([*map(str, result.selections), result.summary])
                self.announce(summary, result.warnings, title=(result.suite or "") if title_with_suite else "")
            if on_done:
                on_done(result)
            self.reload()

        def attempt() -> None:
            try:
                self.call_later(finish, work())
            except Exception as error:
                self.log_fault(error)
                self.call_later(on_error or self.report, error)

        self.run_worker(attempt, group="writes", thread=True)

    def announce(self, summary: str, warnings: Sequence[str], *, title: str = "") -> None:
        """Show a summary in one toast and all warnings in a second, since more toasts would cover a small screen."""
        self.notify(summary, title=title)
        self.warn_all(warnings)

    def warn_all(self, warnings: Sequence[str]) -> None:
        """Show warnings in one toast. Any thread may call this."""
        if warnings:
            count = counted(len(warnings), "warning") if len(warnings) > 1 else ""
            self.notify("\n! ".join(warnings), title=count, severity="warning", timeout=_ERROR_SECONDS)

    def report(self, error: BaseException) -> None:
        """Show an error in a toast, and log it if it is unexpected. Do nothing if a toast already shows this error."""
        if isinstance(error, WorkerFailed):
            error = error.error
        expected = isinstance(error, EvaltrailError)
        text = error_text(error) if expected else describe_fault(self.workspace.root, error)[:_FAULT_LENGTH]
        now = time.monotonic()
        self._reported_at = {seen: when for seen, when in self._reported_at.items() if now - when < _ERROR_SECONDS}
        if text not in self._reported_at:
            self._reported_at[text] = now
            text = f"{text}\n{self.log_fault(error)}".rstrip()
            self.notify(text, title="" if expected else "Unexpected error", severity="error", timeout=_ERROR_SECONDS)

    def log_fault(self, error: BaseException) -> str:
        """Write an unexpected error to the fault log. Return a sentence that names the file, if it was written."""
        if isinstance(error, EvaltrailError):
            return ""
        screens = " > ".join(type(screen).__name__ for screen in self.screen_stack)
        return log_fault(self.workspace.root, f"TUI {screens}", error)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a toast. `markup` is ignored, because nearly every message quotes text that users wrote."""
        symbol = {"information": "", "warning": "! ", "error": "✗ "}[severity]
        text = symbol + visible(message[:_TOAST_LENGTH]) + ("…" if len(message) > _TOAST_LENGTH else "")
        super().notify(text, title=visible(title), severity=severity, timeout=timeout, markup=False)


def error_text(error: BaseException) -> str:
    """Return an error's message and hint as one text. Its TUI hint, if any, replaces its command-line hint."""
    if isinstance(error, EvaltrailError) and error.tui_hint:
        return f"{error.message} {error.tui_hint}"
    return " ".join([str(error), *getattr(error, "__notes__", ())])


def result_or_refusal(read: Callable[[], R]) -> R | str:
    """Return what `read` returns, or else the text of its refusal, such as what is wrong with a filter."""
    try:
        return read()
    except Refused as refusal:
        return error_text(refusal)


def with_undo_hint(edit: Edit, hint: str = "u to undo") -> Edit:
    """Return the edit with a hint such as "u to undo" added to its summary, unless it changed nothing."""
    return replace(edit, summary=f"{edit.summary} · {hint}") if edit.changed else edit
