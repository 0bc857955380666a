"""Refuses an export that would overwrite the log, a source's file, or the file that the suite's runs append to."""

import os
from collections.abc import Iterator
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.imported_ids import is_copy
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.table_files import source_files, table_file
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import suites


def refuse_own_files(project: Project, at_run: Suite, now: Suite, file: Path) -> None:
    hint = "Choose another file."
    if is_copy(at_run.id):  # an imported run's paths belong to another project
        at_run = now = suites.by_name(project.log, at_run.name) or Suite("", at_run.name)
    if file.resolve().is_relative_to(project.file.parent.resolve()):
        raise Refused(f"{file} is in the folder of the project's log.", hint)
    for use, path in _own_files(at_run, now):
        own = project.root / os.path.expanduser(path)
        if own.resolve() == file.resolve() or (file.exists() and own.exists() and file.samefile(own)):
            raise Refused(f"The suite {now.name!r} {use} {path}.", hint)


def _own_files(at_run: Suite, now: Suite) -> Iterator[tuple[str, str]]:
    """Yield (how the suite uses it, path) for a suite's output file and its sources' files, in `now` or `at_run`."""
    for source in (*at_run.sources, *now.sources):
        yield from (("reads its cases from", path) for path in source_files(source))
    if output := table_file(now.output or {}):
        yield "adds every run to", output
