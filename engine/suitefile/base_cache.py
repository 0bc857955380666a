"""Remembers that a suite file's exact text says what the log has recorded of it, so that it needn't be parsed again.

Parsing takes seconds for thousands of cases, and the file's sources must be read as well. The cache holds one hash for
each suite, and deleting it loses nothing.
"""

from contextlib import suppress
from pathlib import Path

from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suite_files


def base_key(log: Log, suite: Suite, path: str, text: str) -> str:
    """Hash a file's path and text together with the log's record of the file."""
    return digest([path, text, suite.base, suite_files.case_bases_stamp(log, suite.id)])


def is_remembered(project: Project, suite: Suite, key: str) -> bool:
    with suppress(OSError):
        return _entry(project, suite).read_bytes() == key.encode()
    return False


def remember(project: Project, suite: Suite, key: str) -> None:
    with suppress(OSError):  # The project may be read-only.
        if not is_remembered(project, suite, key):
            (entry := _entry(project, suite)).parent.mkdir(exist_ok=True)
            entry.write_text(key)


def _entry(project: Project, suite: Suite) -> Path:
    return project.file.parent / "suite-files" / suite.id
