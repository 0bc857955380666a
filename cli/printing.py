"""Prints results to stdout and messages to stderr. A `str` is never read as markup or as terminal codes.

Rich is imported inside functions, so that `evaltrail --help` starts without it.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import asdict
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from evaltrail.engine import Edit

# JSON allows these unescaped, but a terminal would obey them, or UTF-8 can't hold them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 120
json_pending = ContextVar("json_pending", default=False)
"""True if `--json` was given and no JSON document has been printed yet."""


def _dumps(document: Any, indent: int | None) -> str:
    text = json.dumps(document, ensure_ascii=False, indent=indent)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(document: Any) -> None:
    text = _dumps(document, 2)
    json_pending.set(False)
    sys.stdout.write(text + "\n")


def print_result(document: Any, text: str, as_json: bool) -> None:
    """Print a command's result: `document` if `--json` was given, and otherwise `text`."""
    if as_json:
        print_json(document)
    else:
        say(text)


def print_json_list(items: Iterable[Any]) -> None:
    """Print a JSON array with one item per line. It is buffered first, so an error can't leave half an array."""
    with SpooledTemporaryFile(4_000_000, "w+", encoding="utf-8") as buffer:
        separator = "[\n  "
        for item in items:
            buffer.write(separator + _dumps(item, None))
            separator = ",\n  "
        buffer.write("\n]\n" if buffer.tell() else "[]\n")
        buffer.seek(0)
        json_pending.set(False)
        shutil.copyfileobj(buffer, sys.stdout)


def console(*, stderr: bool = False) -> Console:
    """Return a Rich console that ignores markup and emoji codes, and uses colour only on a terminal."""
    from rich.console import Console

    class RaisingConsole(Console):
        def on_broken_pipe(self) -> None:
            # Rich would exit with 1, which here means a failed gate.
            raise BrokenPipeError

    stream = sys.stderr if stderr else sys.stdout
    return RaisingConsole(file=stream, force_terminal=stream.isatty(), markup=False, emoji=False, highlight=False)


def output_width() -> int:
    """Return the number of columns that stdout has. Piped output gets a fixed number, whatever the terminal's size."""
    return console().width if sys.stdout.isatty() else _PIPE_WIDTH


def say(text: str | Text = "", style: str = "", *, stderr: bool = False, indent: int = 0) -> None:
    """Print text: styled and wrapped on a terminal, plain in a pipe. Build a `Text` argument with `literal`."""
    from evaltrail.presentation.literal import literal

    shown = literal(text, style) if isinstance(text, str) else text
    stream = sys.stderr if stderr else sys.stdout
    if stderr:
        sys.stdout.flush()  # keeps the order where both go to one file
    if not stream.isatty():
        stream.writelines(f"{' ' * indent if line else ''}{line}\n" for line in shown.plain.split("\n"))
        return
    terminal = console(stderr=stderr)
    for line in shown.wrap(terminal, max(terminal.width - indent, 10)):
        line.rstrip()
        line.pad_left(indent)
        terminal.print(line, soft_wrap=True)


def note(text: str | Text, style: str = "") -> None:
    say(text, style, stderr=True)


def _labelled(label: str, style: str, text: str) -> None:
    from evaltrail.presentation.literal import literal

    line = literal(f"{label}: {text}")
    line.stylize(style, 0, len(label) + 1)
    note(line)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _labelled("Warning", "bold yellow", warning)


def print_error(message: str, hint: str | None = None) -> None:
    _labelled("Error", "bold red", message)
    if hint:
        _labelled("Hint", "bold cyan", hint)


def discard(stream: TextIO) -> None:
    """Send the rest of an unwritable stream nowhere. Python would flush it again as it exits, and exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_edit(edit: Edit, as_json: bool = False) -> None:
    warn(edit.warnings)
    print_result(asdict(edit), _describe_edit(edit), as_json)


def note_edit(edit: Edit) -> None:
    """Print an edit's summary and warnings on stderr, so that stdout holds only the command's main result."""
    warn(edit.warnings)
    note(_describe_edit(edit))


def _describe_edit(edit: Edit) -> str:
    return "\n".join([*(f"{each}." for each in edit.selections), _describe_change(edit)])


def _describe_change(edit: Edit) -> str:
    if not edit.changed:
        return f"{edit.suite}: nothing to change." if edit.suite else "Nothing to change."
    outcome = f"operation {edit.operation}" if edit.operation else "a dry run: nothing was written"
    return f"{edit.suite}: {edit.summary} ({outcome})." if edit.suite else f"{edit.summary} ({outcome})."
