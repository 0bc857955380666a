"""Reads and writes the files that users name, and turns OS errors into messages for them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evaltrail.domain.errors import Refused, Unfinished


def output_path(folder: Path, named: str) -> Path:
    """Return the path of an output file that the user named relative to `folder`. Refuse a URL or unusable path."""
    if "://" in named:
        raise Refused(f"{named} is a URL, and only a local file can be written.", "Write the file, then upload it.")
    file = folder / os.path.expanduser(named)
    try:
        with suppress(FileNotFoundError):
            file.stat()
    except (OSError, ValueError) as error:
        raise Refused(f"{named} can't be written: {getattr(error, 'strerror', None) or error}.") from None
    return file


def resolve_output_file(file: Path) -> Path:
    file = file.resolve()
    if file.is_dir() or not file.parent.is_dir():
        raise Refused(f"{file} is a folder." if file.is_dir() else f"There is no folder {file.parent}.")
    return file


@contextmanager
def atomic_write(file: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `file` only if the block succeeds."""
    file = resolve_output_file(file)
    draft = file.with_name(f".{os.getpid()}.{file.name[-100:]}")
    try:
        yield draft
        if file.exists():
            draft.chmod(file.stat().st_mode)
        draft.replace(file)
    except OSError as error:
        raise Unfinished(f"{file} could not be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def read_text(file: Path, shown: str) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeError:
        raise Refused(f"{shown} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise read_error(shown, error) from None


def read_error(shown: str, error: Exception) -> Refused:
    if isinstance(error, FileNotFoundError):
        return Refused(f"There is no file {shown}.", "Check its path.")
    return Refused(f"{shown} can't be read: {getattr(error, 'strerror', None) or error}.")
