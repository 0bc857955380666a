"""Shows the progress and the warnings of `evaluate`, on a terminal or in a notebook."""

import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from typing import Any

from evaltrail.domain.text.control_characters import visible
from evaltrail.engine.results.run_view import RunView

_BAR_WIDTH = 24


def _in_notebook() -> bool:
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    return hasattr(shell, "kernel")


class Progress:
    """Use it on the calling thread alone, so that nothing is drawn while a debugger holds that thread.

    The bar is one plain line that is erased at the end, since the caller's own code prints to the same terminal.
    """

    def __init__(self, wanted: bool | None) -> None:
        self._in_notebook = _in_notebook()
        self._on_terminal = not self._in_notebook and bool(sys.stderr and sys.stderr.isatty())
        self.wanted = self._in_notebook or self._on_terminal if wanted is None else wanted
        self._display: Any = None
        self._shown = ""
        self._warned: set[str] = set()

    def show(self, run: RunView) -> None:
        if not self.wanted or (status := _status(run)) == self._shown:
            return
        self._shown = status
        if self._in_notebook:
            self._update(f'<progress value="{run.scored}" max="{run.trials}"></progress> {escape(status)}')
        elif self._on_terminal:
            done = _BAR_WIDTH * run.scored // max(run.trials, 1)
            line = f"[{'#' * done:-<{_BAR_WIDTH}}] {visible(status)}"
            _write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")
        else:
            _write(f"{visible(status)}\n")

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in [each for each in warnings if each not in self._warned]:
            self._warned.add(warning)
            self._erase()
            _write(f"Warning: {visible(warning)}\n")

    def close(self) -> None:
        self.wanted = False
        self._erase()
        if self._display:
            self._update("")

    def _erase(self) -> None:
        if self._on_terminal and self._shown:
            _write("\r\x1b[K")
            self._shown = ""

    def _update(self, html: str) -> None:
        if self._display:
            self._display.update({"text/html": html, "text/plain": self._shown if html else ""}, raw=True)
        else:
            display = sys.modules["IPython"].display.display
            self._display = display({"text/html": html, "text/plain": self._shown}, raw=True, display_id=True)


def _status(run: RunView) -> str:
    failed, erred = sum(each.failed for each in run.targets), sum(each.errors for each in run.targets)
    parts = [f"Run {run.run}: {run.scored:,} of {run.trials:,}"]
    parts += [f"{count:,} {word}" for count, word in ((failed, "failed"), (erred, "erred")) if count]
    parts += [f"cost {run.spent}"] if run.spent else []
    return ". ".join(filter(None, [", ".join(parts), run.waiting]))


def _write(text: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # A closed or missing stderr must not end the run.
        sys.stderr.write(text)
        sys.stderr.flush()
