"""Opens text in the user's own editor ($VISUAL or $EDITOR)."""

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


def edit_text(app: App[Any], text: str, file_name: str) -> str:
    """Suspend the app while the user edits `text`, and return the result. `file_name` selects syntax highlighting."""
    command = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    with tempfile.TemporaryDirectory(prefix="evaltrail-") as folder:
        file = Path(folder, file_name)
        file.write_bytes(text.encode())
        with nullcontext() if app.is_headless else app.suspend():
            # An exception here would leave the app suspended.
            failure = _run(command, file)
        if failure:
            raise failure
        try:
            saved = file.read_bytes().decode()
        except (OSError, UnicodeError):
            raise Refused("The editor left no UTF-8 text in the file.", "Save it as UTF-8.") from None
    return _strip_editor_additions(saved, text)


def _run(command: str, file: Path) -> Refused | None:
    # Ctrl+C reaches both processes, and is meant for the editor.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call([*shlex.split(command), str(file)])
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return Refused(f"The editor {command!r} could not start: {cause}.", "Set $VISUAL or $EDITOR to your editor.")
    finally:
        signal.signal(signal.SIGINT, before)
    return Refused(f"The editor {command!r} ended with status {status}.", "The draft is as it was.") if status else None


def _strip_editor_additions(saved: str, original: str) -> str:
    """Remove a final newline, byte order mark or CRLF that the editor added, since each would fail an exact match."""
    if not original.startswith("\ufeff"):
        saved = saved.removeprefix("\ufeff")
    if "\r\n" not in original:
        saved = saved.replace("\r\n", "\n")
    if not original.endswith("\n"):
        saved = saved.removesuffix("\r\n" if saved.endswith("\r\n") else "\n")
    return saved
