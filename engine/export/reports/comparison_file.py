"""`run compare -o`: a comparison as a file of its own."""

import os
from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.engine.analysis.comparing.comparison import Comparison
from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.export.reports import html_page, markdown
from evaltrail.engine.export.reports.compared import compared
from evaltrail.engine.export.reports.registry import COMPARISON_FORMATS
from evaltrail.engine.project.file_access import atomic_write, output_path
from evaltrail.engine.project.own_files import refuse_own_files
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import suites

_WRITERS = {"HTML": html_page.write_comparison, "Markdown": markdown.write_comparison}


@dataclass(frozen=True)
class ComparisonExport:
    comparisons: list[Comparison]
    file: str
    format: str
    warnings: list[str]
    """What the file lacks."""


def export_comparison(project: Project, first: SideRef, second: SideRef, named: str, replace: bool) -> ComparisonExport:
    file = output_path(project.here, named)
    format = _format_of(file)
    with project.log.reading():
        found = compared(project, first, second)
        for side in found[0].comparison.cases._sides:
            refuse_own_files(project, side.suite, suites.existing(project.log, side.suite.id), file)
        if not replace and os.path.isfile(file):
            raise FileExistsError(file)
        with atomic_write(file) as draft:
            left_out = _WRITERS[format](found, draft)
    return ComparisonExport([each.comparison for each in found], str(file), format, [left_out] if left_out else [])


def _format_of(file: Path) -> str:
    for format in COMPARISON_FORMATS:
        if file.suffix.lower() in format.endings:
            return format.name
    raise Refused(f"A comparison can't be written as {file.name!r}.", "End the name in .md or .html.")
