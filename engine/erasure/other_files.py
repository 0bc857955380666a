"""Overwrites erased text in the files under `.evaltrail/` other than the log."""

import mmap
from collections.abc import Callable, Iterable
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.project import fault_log
from evaltrail.engine.project.project import Project

_SQLITE = b"SQLite format 3\0"


def blank_files(
    log: Path, find: Callable[[mmap.mmap], Iterable[bytes]], *, write: bool
) -> tuple[list[Path], list[Path]]:
    """Return the files and the databases beside the log in which `find` finds text. With `write`, clean the files.

    A database is left alone: overwriting would damage it, and would still miss text that is split across pages.
    """
    blanked, left = list[Path](), list[Path]()
    own = {Path(f"{log}{ending}") for ending in ("", "-wal", "-shm")}
    for file in sorted(set(log.parent.rglob("*")) - own):
        try:
            if file.is_symlink() or not file.is_file() or not file.stat().st_size:
                continue
            if file.match(f"{fault_log.FILE_NAME}*"):
                # A traceback may quote the text cut short or escaped, where no search would find it.
                blanked.append(file)
                if write:
                    file.unlink()
                continue
            with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
                present = set(find(data))
                is_database = data[: len(_SQLITE)] == _SQLITE
            if present:
                (left if is_database else blanked).append(file)
            if present and write and not is_database:
                _blank(file, present)
        except OSError as error:
            raise Refused(f"{file} can't be cleaned: {error.strerror}.", "Delete it, or move it away.") from None
    return blanked, left


def _blank(file: Path, texts: set[bytes]) -> None:
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as data:
        for text in sorted(texts, key=len, reverse=True):
            at = -1
            while (at := data.find(text, at + 1)) >= 0:
                data[at : at + len(text)] = b"*" * len(text)
        data.flush()


def still_in_databases(project: Project, left: list[Path]) -> str | None:
    """Return the message about the databases that `blank_files` left alone, or None if there are none."""
    paths = listed([file.relative_to(project.root) for file in left])
    message = f"The text is still in {counted(len(left), 'other database')}: {paths}. Delete what you don't need."
    return message if left else None
