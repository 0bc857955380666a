"""Implements `run export`, which writes a run to a file in the format that the file's extension names."""

import os
from dataclasses import asdict, dataclass
from tempfile import TemporaryFile

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.export.reports.registry import format_of
from evaltrail.engine.export.reports.report import open_report
from evaltrail.engine.project.file_access import atomic_write, output_path, resolve_output_file
from evaltrail.engine.project.own_files import refuse_own_files
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef
from evaltrail.eventstore.queries import suites


@dataclass(frozen=True)
class Export:
    run: int
    file: str
    format: str
    warnings: list[str]
    """Sentences that say what the file leaves out, or that the run is unfinished."""

    def as_json(self) -> Json:
        return asdict(self)


def export_run(project: Project, run: RunRef, path: str, *, replace: bool, baseline: RunRef | None = None) -> Export:
    file = output_path(project.here, path)
    with open_report(project, run, baseline) as report:
        refuse_own_files(project, report.suite, suites.existing(project.log, report.suite.id), file)
        format = format_of(file)
        if baseline is not None and not format.compares:
            raise Refused(f"{format.name} has no place for a comparison with a baseline.", "Export to .md or .html.")
        if not replace and os.path.isfile(file):
            raise FileExistsError(file)
        with atomic_write(file) as draft:
            left_out = format.writer().write(report, draft)
    view, warnings = report.run, [left_out] if left_out else []
    if not view.has_verdict:
        state = "is still going" if view.status == "running" else "did not finish"
        warnings.insert(0, f"Run {view.run} {state}: {view.scored:,} of its {view.trials:,} trials are scored.")
    return Export(view.run, str(file), format.name, warnings)


def check_export(project: Project, suite: Suite, path: str) -> None:
    """Raise Refused if a run of the suite could not be exported to this file. Call it before paying for the run."""
    file = output_path(project.here, path)
    refuse_own_files(project, suite, suite, file)
    format_of(file)
    try:
        TemporaryFile(dir=resolve_output_file(file).parent).close()
    except OSError as error:
        raise Refused(f"{path} can't be written: {error.strerror}.", "Choose another folder.") from None
