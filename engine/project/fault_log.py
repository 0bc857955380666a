"""Writes unexpected errors to a small rotating file in the project's folder, with secrets masked.

As a program, this module copies its stdin to that file. A detached run's stderr is piped to it.
"""

import logging
import os
import select
import sys
import textwrap
import time
import traceback
from collections.abc import Iterator
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path

from evaltrail.domain.text.control_characters import visible

FILE_NAME = "faults.log"
FAULT_NOTE = f"The project's .evaltrail/{FILE_NAME} has the details."
_FILE_BYTES = 256_000
_OLDER_FILES = 2
_ENTRY_CHARACTERS = 32_000
_PAUSE_SECONDS = 0.5


class _Handler(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Re-raise a failed write. By default, `logging` would only print it, and the caller would assume success."""
        raise


def describe_fault(root: Path, error: BaseException) -> str:
    """Describe an error in one sentence. Secrets are masked, because the sentence is shown and may be stored."""
    from evaltrail.engine.project.secret_masking import secret_masker

    return f"A fault in evaltrail: {type(error).__name__}: {secret_masker(root)(str(error)).removesuffix('.')}."


def log_fault(root: Path, context: str, error: BaseException) -> str:
    """Append a traceback to faults.log. Return a sentence that points the user there, or "" if writing failed.

    The sentence is also added to the error's notes, so that an error that several layers catch is written once.
    """
    if FAULT_NOTE not in getattr(error, "__notes__", ()):
        if not log_text(root, context, "".join(traceback.format_exception(error))):
            return ""
        error.add_note(FAULT_NOTE)
    return FAULT_NOTE


def log_text(root: Path, context: str, text: str) -> str:
    """Append text to faults.log. Return a sentence that points the user there, or "" if writing failed."""
    try:
        _write_entry(root, context, text)
    except Exception:  # the fault that is being reported matters more than this one
        return ""
    return FAULT_NOTE


def _write_entry(root: Path, context: str, text: str) -> None:
    # These are imported late, because the process that waits on a run's stderr seldom has anything to write.
    from importlib.metadata import version

    from evaltrail.engine.project.project import FOLDER, locking_folder
    from evaltrail.engine.project.secret_masking import secret_masker

    mask, folder = secret_masker(root), root / FOLDER
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    heading = f"{now} evaltrail {version('evaltrail')}: {' '.join(visible(mask(context)).split())}"
    # Only headings start at the margin, so no text can pass for another entry.
    entry = _shortened(f"{heading}\n{textwrap.indent(visible(mask(text.rstrip())), '  ')}\n")
    # The handler can't share a file between processes, so each entry opens it anew, under a lock.
    with (
        locking_folder(folder),
        closing(_Handler(folder / FILE_NAME, "a", _FILE_BYTES, _OLDER_FILES, encoding="utf-8")) as handler,
    ):
        handler.handle(logging.makeLogRecord({"msg": entry}))


def _shortened(entry: str) -> str:
    """Cut the middle out of a long faults.log entry. Callers mask secrets first, since a cut could split one."""
    if len(entry) <= _ENTRY_CHARACTERS:
        return entry
    half = _ENTRY_CHARACTERS // 2
    return f"{entry[:half]}\n  [{len(entry) - 2 * half:,} characters left out]\n  {entry[-half:]}"


def _bursts(descriptor: int) -> Iterator[bytes]:
    """Read a pipe, and yield batches of whole lines, so that no secret is split before it is masked."""
    pending = b""
    while chunk := os.read(descriptor, _FILE_BYTES):
        pending += chunk
        if len(pending) > _FILE_BYTES or not select.select([descriptor], [], [], _PAUSE_SECONDS)[0]:
            lines, _, pending = pending.rpartition(b"\n")
            yield lines
    yield pending


if __name__ == "__main__":
    for burst in filter(bytes.strip, _bursts(sys.stdin.fileno())):
        log_text(Path(sys.argv[1]), sys.argv[2], burst.decode(errors="surrogateescape"))
