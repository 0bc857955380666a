"""Backs up the whole log to one file. Copying that file over the log restores it."""

from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.file_access import atomic_write, output_path, resolve_output_file
from evaltrail.engine.project.project import FOLDER, Project
from evaltrail.eventstore.copying import copy
from evaltrail.eventstore.log import Advance


@dataclass(frozen=True)
class Backup:
    file: Path
    events: int
    head: str
    bytes: int


def back_up(project: Project, named: str, advance: Advance | None) -> Backup:
    if not project.file.exists():
        raise Refused(f"There is nothing to back up: no event has been logged in {project.root}.")
    file = resolve_output_file(output_path(project.here, named))
    _refuse_place(project, file)
    with atomic_write(file) as draft:
        events, head = copy(project.log, draft, file, advance)
    return Backup(file, events, head.hex(), file.stat().st_size)


def _refuse_place(project: Project, file: Path) -> None:
    hint = "Name another file, such as backup.db."
    if file.exists() and file.samefile(project.file):
        raise Refused(f"{file} is the log itself.", hint)
    if file.parent.name == FOLDER or file.is_relative_to(project.file.parent.resolve()):
        raise Refused(f"A backup can't be kept in {FOLDER}/, which holds a project's own files.", hint)
    if file.exists() and not file.is_file():
        raise Refused(f"{file} is not a regular file.", hint)
    # SQLite would apply that WAL's pages to the backup, and corrupt it.
    if (wal := Path(f"{file}-wal")).exists() and wal.stat().st_size:
        raise Refused(f"{file} is a database in use: {wal.name} is beside it.", hint)
