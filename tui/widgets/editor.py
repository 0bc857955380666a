"""Opens text or a file in the user's own editor ($VISUAL or $EDITOR)."""

import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from textual.app import App

from evaltrail.engine import Refused

_LINE_ARGUMENTS = {
    "+{line} {file}": "editor vi vim nvim gvim mvim vis nano pico micro emacs emacsclient mg joe kak gedit mcedit",
    "{file}:{line}": "hx helix subl sublime_text zed",
    "--goto {file}:{line}": "code code-insiders codium cursor windsurf",
    "--line {line} {file}": "idea pycharm kate mate",
}
"""Each way to pass a line number, with the programs that understand it."""
_NEED_WAIT = ("code", "code-insiders", "codium", "cursor", "windsurf", "subl", "zed", "idea", "pycharm", "mate")
"""These programs return as soon as their window opens, unless they are given --wait."""


def open_file(app: App[Any], file: Path, line: int | None = None, *, if_failed: str = "") -> None:
    """Suspend the app until the user has edited `file` and closed the editor.

    The cursor starts on `line` if the editor is a known one. If the editor fails, this raises Refused with `if_failed`
    as its hint.
    """
    command = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    with nullcontext() if app.is_headless else app.suspend():
        # An exception here would leave the app suspended.
        failure = _run(command, file, line, if_failed)
    if failure:
        raise failure


def edit_text(app: App[Any], text: str, file_name: str) -> str:
    """Suspend the app while the user edits `text`, and return the result. `file_name` selects syntax highlighting."""
    with tempfile.TemporaryDirectory(prefix="evaltrail-") as folder:
        file = Path(folder, file_name)
        file.write_bytes(text.encode())
        open_file(app, file, if_failed="The draft is as it was.")
        try:
            saved = file.read_bytes().decode()
        except (OSError, UnicodeError):
            raise Refused("The editor left no UTF-8 text in the file.", "Save it as UTF-8.") from None
    return _strip_editor_additions(saved, text)


def editor_arguments(command: str, file: Path, line: int | None) -> list[str]:
    """Return the arguments that open a file at a line. An unknown editor gets only the file."""
    arguments = shlex.split(command)
    program = Path(arguments[0]).stem
    if program in _NEED_WAIT and not {"--wait", "-w"} & set(arguments):
        arguments.append("--wait")
    known = (pattern for pattern, programs in _LINE_ARGUMENTS.items() if program in programs.split())
    pattern = next(known, "{file}") if line else "{file}"
    # The path is absolute so that a name that starts with - or + isn't read as an option.
    return [*arguments, *(part.format(file=file.absolute(), line=line) for part in pattern.split())]


def _run(command: str, file: Path, line: int | None, if_failed: str) -> Refused | None:
    # Ctrl+C reaches both processes, and is meant for the editor.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call(editor_arguments(command, file, line))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return Refused(f"The editor {command!r} could not start: {cause}.", "Set $VISUAL or $EDITOR to your editor.")
    finally:
        signal.signal(signal.SIGINT, before)
    return Refused(f"The editor {command!r} ended with status {status}.", if_failed) if status else None


def _strip_editor_additions(saved: str, original: str) -> str:
    """Remove a final newline, byte order mark or CRLF that the editor added, since each would fail an exact match."""
    if not original.startswith("\ufeff"):
        saved = saved.removeprefix("\ufeff")
    if "\r\n" not in original:
        saved = saved.replace("\r\n", "\n")
    if not original.endswith("\n"):
        saved = saved.removesuffix("\r\n" if saved.endswith("\r\n") else "\n")
    return saved
