"""`run export`."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile

from evaltrail.domain.copies import is_copy
from evaltrail.domain.errors import Refused
from evaltrail.domain.jsontext import Json
from evaltrail.domain.suite import Suite
from evaltrail.engine.file_access import place_to_write, replacing, writable_place
from evaltrail.engine.project import Project
from evaltrail.engine.reports.base import reporting
from evaltrail.engine.reports.registry import COMPARING, format_of
from evaltrail.engine.running.references import RunRef
from evaltrail.eventstore.queries import suites


@dataclass(frozen=True)
class Export:
    run: int
    file: str
    format: str
    warnings: list[str]
    """What the file lacks."""

    def as_json(self) -> Json:
        return asdict(self)


def export_run(project: Project, run: RunRef, named: str, replace: bool, baseline: RunRef | None = None) -> Export:
    file = place_to_write(project.here, named)
    with reporting(project, run, baseline) as report:
        refuse_own_files(project, report.suite, suites.existing(project.log, report.suite.id), file)
        format = format_of(file)
        if baseline is not None and format not in COMPARING:
            raise Refused(f"{format.name} has no place for a comparison with a baseline.", "Export to .md or .html.")
        if not replace and os.path.isfile(file):
            raise FileExistsError(file)
        with replacing(file) as draft:
            left_out = format.write(report, draft)
    view, warnings = report.run, [left_out] if left_out else []
    if view.status != "completed":
        state = "is still going" if view.status == "running" else "did not finish"
        warnings.insert(0, f"Run {view.run} {state}: {view.scored:,} of its {view.trials:,} trials are scored.")
    return Export(view.run, str(file), format.name, warnings)


def check_export(project: Project, suite: Suite, named: str) -> None:
    """Refuse, before a run of the suite is paid for, a file that it could not be exported to."""
    file = place_to_write(project.here, named)
    refuse_own_files(project, suite, suite, file)
    format_of(file)
    try:
        TemporaryFile(dir=writable_place(file).parent).close()
    except OSError as error:
        raise Refused(f"{named} can't be written: {error.strerror}.", "Choose another folder.") from None


def refuse_own_files(project: Project, pinned: Suite, now: Suite, file: Path) -> None:
    hint = "Choose another file."
    if is_copy(pinned.id):  # its paths are another project's
        pinned = now = suites.by_name(project.log, pinned.name) or Suite("", pinned.name)
    if file.resolve().is_relative_to(project.file.parent.resolve()):
        raise Refused(f"{file} is in the folder of the project's log.", hint)
    for use, path in _own_files(pinned, now):
        own = project.root / os.path.expanduser(path)
        if own.resolve() == file.resolve() or (file.exists() and own.exists() and file.samefile(own)):
            raise Refused(f"The suite {now.name!r} {use} {path}.", hint)


def _own_files(pinned: Suite, now: Suite) -> Iterator[tuple[str, str]]:
    """What the suite does with each. Its sources count as the run saw them, and as they are now."""
    sources = [source.options for source in (*pinned.sources, *now.sources)]
    linked = [link for source in sources for link in source.get("links", {}).values()]
    for use, tables in {"reads its cases from": sources + linked, "adds every run to": [now.output or {}]}.items():
        yield from ((use, path) for table in tables if (path := table.get("path") or table.get("database")))
