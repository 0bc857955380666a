"""A project's folder: its log, its environment, and who is working in it."""

import getpass
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.engine.project.git import run_git
from evaltrail.eventstore.locking import lock_exclusively, open_folder
from evaltrail.eventstore.log import Log

FOLDER = ".evaltrail"


class Project:
    def __init__(self, start: Path, actor: str | None = None, *, search: bool = True) -> None:
        if not start.is_dir():
            raise Refused(f"There is no folder {start}.")
        self.here = start.resolve()
        above = [self.here, *self.here.parents] if search else []
        self.root = next((folder for folder in above if (folder / FOLDER).is_dir()), self.here)
        self.file = self.root / FOLDER / "log.db"
        self._actor = actor
        self._threads = threading.local()

    @property
    def log(self) -> Log:
        """This thread's connection to the log. Until the project's first write, it is an empty log in memory."""
        log: Log | None = getattr(self._threads, "log", None)
        if log and log is not getattr(self._threads, "kept", None) and not log.db.in_transaction and log.is_stale():
            if log.is_replaced():
                log.close()
            log = self._threads.log = None  # Any other stays open, since a list may still be reading from it.
        if log is None or (log.file is None and self.file.exists()):
            self.close()
            log = self._threads.log = Log(self.file if self.file.exists() else None)
        return log

    @contextmanager
    def keeping_log(self) -> Iterator[None]:
        """Keep this thread on its connection even if the log's files are replaced, so that its next write fails.

        Work that takes many transactions must not go on in another copy of the log, which may lack the earlier ones.
        """
        before, self._threads.kept = getattr(self._threads, "kept", None), self._threads.log
        try:
            yield
        finally:
            self._threads.kept = before

    def close(self) -> None:
        """Close this thread's connection. Other threads' connections close when those threads end."""
        if log := self._threads.__dict__.pop("log", None):
            log.close()

    @contextmanager
    def writing(self, *, dry_run: bool = False, finish_vacuum: bool = True) -> Iterator[Log]:
        """Run one write transaction, creating the log if it doesn't exist. A dry run is rolled back."""
        if not self.file.exists() and not self.log.file:
            with locking_folder(self.root):
                if not self.file.exists():
                    yield from self._first_write(dry_run=dry_run)
                    return
        with (log := self.log).writing(dry_run=dry_run, finish_vacuum=finish_vacuum):
            yield log

    def _first_write(self, *, dry_run: bool) -> Iterator[Log]:
        """Create the log in a staging folder, and move it into place only if its first transaction commits."""
        staging = self.root / f"{FOLDER}.new"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            with self._as_unfinished():
                staging.mkdir()
                (staging / ".gitignore").write_text("*\n")
            self.close()
            log = Log(staging / self.file.name, create=True)
            with closing(log), log.bulk_loading(), log.writing(dry_run=dry_run):
                self._threads.log = log
                yield log
            if not dry_run:
                with self._as_unfinished():
                    self.file.parent.mkdir(exist_ok=True)
                    # SQLite would apply a deleted log's leftover WAL to the new log, and corrupt it.
                    for leftover in ("-wal", "-shm"):
                        Path(f"{self.file}{leftover}").unlink(missing_ok=True)
                    for name in (".gitignore", self.file.name):
                        (staging / name).rename(self.file.parent / name)
                    for folder in (self.file.parent, self.root):
                        with open_folder(folder) as descriptor:
                            os.fsync(descriptor)
        finally:
            self.close()
            shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def _as_unfinished(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unfinished(f"{self.file.parent} could not be created: {error.strerror}.") from None

    def environ(self) -> dict[str, str]:
        """Return the environment variables plus those in `.env`, read afresh so that an open TUI sees a new API key."""
        if not (file := self.root / ".env").is_file():
            return dict(os.environ)
        from dotenv import dotenv_values

        try:
            values = dotenv_values(file, encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise Refused(f"{file} can't be read: {error}.", "Save it as UTF-8.") from None
        return {name: value for name, value in values.items() if value is not None} | dict(os.environ)

    @cached_property
    def actor(self) -> str:
        named = self._actor or self.environ().get("EVALTRAIL_ACTOR") or self.git("config", "user.name")
        try:
            return valid_text(named or getpass.getuser())
        except (KeyError, OSError):  # a container's user may have no name
            return f"user {os.getuid()}"

    def git(self, *arguments: str) -> str | None:
        return (run_git(self.root, *arguments) or "").strip() or None


@contextmanager
def locking_folder(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock on a folder, waiting for any other process that holds it."""
    with open_folder(folder) as descriptor:
        lock_exclusively(descriptor, folder)
        yield
