"""Caches how a suite file's exact text stands to the log, so that the file is parsed only once for each change.

Parsing takes seconds for thousands of cases, and the file's sources must be read as well. Deleting the cache loses
nothing.
"""

from contextlib import suppress
from pathlib import Path

from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json, digest, dumps, loads
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suite_files


def base_key(log: Log, suite: Suite, path: str, text: str) -> str:
    """Hash a file's path and text together with the log's record of the file."""
    return digest([path, text, suite.base, suite_files.case_bases_stamp(log, suite.id)])


def is_base(project: Project, suite: Suite, key: str) -> bool:
    """True if the text that `key` is of is known to say what the log has recorded of the file."""
    return bool(_read(project, suite.id, key))


def remember_base(project: Project, suite: Suite, key: str) -> None:
    if not is_base(project, suite, key):
        _write(project, suite.id, key, True)


def differences(project: Project, suite: Suite, key: str) -> Json:
    """Return what `remember_differences` was given for this key, or None if the suite has changed since."""
    return _read(project, f"{suite.id}.differences", f"{key}:{suite_files.version_of(project.log, suite.id)}")


def remember_differences(project: Project, suite: Suite, key: str, found: Json) -> None:
    _write(project, f"{suite.id}.differences", f"{key}:{suite_files.version_of(project.log, suite.id)}", found)


def _read(project: Project, name: str, key: str) -> Json:
    with suppress(OSError, ValueError):  # Another process may be writing the entry.
        return entry.get(key) if isinstance(entry := loads(_file(project, name).read_bytes()), dict) else None
    return None


def _write(project: Project, name: str, key: str, value: Json) -> None:
    with suppress(OSError):  # The project may be read-only.
        (file := _file(project, name)).parent.mkdir(exist_ok=True)
        file.write_text(dumps({key: value}), "utf-8")


def _file(project: Project, name: str) -> Path:
    return project.file.parent / "suite-files" / name
