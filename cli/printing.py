"""What commands print. Results go to stdout, and messages to stderr. A `str` is always shown literally."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from evaltrail.engine import Edit

# JSON allows these unescaped, but a terminal would obey them, or UTF-8 can't hold them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_json_pending = ContextVar("json_pending", default=False)


def set_json_pending(pending: bool) -> None:
    _json_pending.set(pending)


def json_is_pending() -> bool:
    """Return True if `--json` was given and no JSON document has been printed yet."""
    return _json_pending.get()


def _dumps(document: Any, indent: int | None) -> str:
    text = json.dumps(document, ensure_ascii=False, indent=indent)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(document: Any) -> None:
    text = _dumps(document, 2)
    _json_pending.set(False)
    sys.stdout.write(text + "\n")


def print_json_list(items: Iterable[Any]) -> None:
    """An array of any length, an item a line. It is gathered on disk first, so an error can't leave half of it."""
    from tempfile import SpooledTemporaryFile

    with SpooledTemporaryFile(4_000_000, "w+", encoding="utf-8") as gathered:
        before = "[\n  "
        for item in items:
            gathered.write(before + _dumps(item, None))
            before = ",\n  "
        gathered.write("\n]\n" if gathered.tell() else "[]\n")
        gathered.seek(0)
        _json_pending.set(False)
        shutil.copyfileobj(gathered, sys.stdout)


def console(*, stderr: bool = False) -> Console:
    """For Rich's own renderables. It reads no markup or emoji codes, and has colour only on a terminal."""
    from rich.console import Console

    class Unguarded(Console):
        def on_broken_pipe(self) -> None:
            # Rich would exit with 1, which here means a failed gate.
            raise BrokenPipeError

    stream = sys.stderr if stderr else sys.stdout
    return Unguarded(file=stream, force_terminal=stream.isatty(), markup=False, emoji=False, highlight=False)


def say(text: str | Text = "", style: str = "", *, stderr: bool = False, indent: int = 0) -> None:
    """On a terminal, it wraps between words. In a pipe, it is plain and unwrapped. Make a `Text` with `literal`."""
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


def warn(text: str) -> None:
    _labelled("Warning", "bold yellow", text)


def print_error(message: str, hint: str | None = None) -> None:
    _labelled("Error", "bold red", message)
    if hint:
        _labelled("Hint", "bold cyan", hint)


def print_edit(edit: Edit, as_json: bool = False, *, stderr: bool = False) -> None:
    """What a write did, or would do. With `stderr`, it is a message beside another result."""
    from dataclasses import asdict

    for warning in edit.warnings:
        warn(warning)
    if as_json:
        print_json(asdict(edit))
    elif not edit.changed:
        say(f"{edit.suite}: nothing to change." if edit.suite else "Nothing to change.", stderr=stderr)
    else:
        outcome = f"operation {edit.operation}" if edit.operation else "a dry run: nothing was written"
        say(f"{edit.suite}: {edit.summary} ({outcome}).", stderr=stderr)
