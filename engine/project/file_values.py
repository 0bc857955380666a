"""Locates, hashes and reads the files in cases' `file` columns, refusing any file outside the project."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import FileRef, quoted
from evaltrail.engine.project.file_access import read_error

MAX_FILE_MB = 500


def locate(root: Path, folder: Path, file: FileRef) -> FileRef:
    """Make a file's path relative to `root`. It starts out relative to `folder`, or to `root` if it has a hash."""
    whole = os.path.normpath((root if file.sha256 else folder) / file.path.replace("\\", "/"))
    if "://" in file.path or not Path(whole).is_relative_to(root):
        raise _outside(file.path)
    return FileRef(os.path.relpath(whole, root))


def with_hash(root: Path, file: FileRef) -> FileRef:
    with _open(root, file) as stream:
        return FileRef(file.path, hashlib.file_digest(stream, "sha256").hexdigest())


def checked_path(root: Path, file: FileRef) -> str:
    """Return a file's absolute path, or raise Refused if its content no longer matches the stored hash."""
    _check(file, with_hash(root, file).sha256)
    return str(root / file.path)


def checked_bytes(root: Path, file: FileRef, most: int) -> bytes | None:
    """Return a file's content, or None if it exceeds `most` bytes. Raise Refused if its hash has changed."""
    with _open(root, file) as stream:
        if os.fstat(stream.fileno()).st_size > most:
            return None
        data = stream.read()
    _check(file, hashlib.sha256(data).hexdigest())
    return data


def _check(file: FileRef, sha256: str | None) -> None:
    if sha256 != file.sha256:
        raise Refused(f"The file {_shown(file.path)} has changed since the run began.", "Start a new run.")


@contextmanager
def _open(root: Path, file: FileRef) -> Iterator[BufferedReader]:
    shown = _shown(file.path)
    try:
        real = (root / file.path).resolve()
        if not real.is_relative_to(root.resolve()):
            raise _outside(file.path)
        if real.stat().st_size > MAX_FILE_MB * 10**6:
            raise Refused(f"The file {shown} is larger than {MAX_FILE_MB} MB.", "Name it in a string column instead.")
        if not real.is_file():  # opening a pipe would wait for ever
            raise Refused(f"{shown} is not a file.", "Name one file, or several in a list[file] column.")
        with real.open("rb") as stream:
            yield stream
    except FileNotFoundError:
        raise Refused(f"There is no file {shown} in the project.", "Put it there, or correct the path.") from None
    except (OSError, ValueError, RuntimeError) as error:  # a NUL or a loop of links raises the last two
        raise read_error(shown, error) from None


def _shown(path: str) -> str:
    return quoted(path, 300)


def _outside(path: str) -> Refused:
    return Refused(f"{_shown(path)} leads outside the project.", "Copy the file into the project's folder.")
