"""Implements `run compare -o`, which writes a comparison of two runs to a file."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.engine.analysis.comparing.comparison import Comparison, with_slices
from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.export.reports.compared import compare_and_explain
from evaltrail.engine.export.reports.registry import COMPARISON_FORMATS
from evaltrail.engine.project.file_access import atomic_write, output_path
from evaltrail.engine.project.own_files import refuse_own_files
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.eventstore.queries import suites


@dataclass(frozen=True)
class ComparisonExport:
    comparisons: list[Comparison]
    file: str
    format: str
    warnings: list[str]


def export_comparison(
    project: Project, first: SideRef, second: SideRef, path: str, *, replace: bool, by: str | Sequence[str] = ()
) -> ComparisonExport:
    file = output_path(project.here, path)
    format = next((each for each in COMPARISON_FORMATS if file.suffix.lower() in each.endings), None)
    if format is None:
        raise Refused(f"A comparison can't be written as {file.name!r}.", "End the name in .md or .html.")
    with project.log.reading():
        found = [
            dataclasses.replace(each, comparison=with_slices(project.log, each.comparison, by))
            for each in compare_and_explain(project, first, second)
        ]
        for run in found[0].comparison.runs:
            suite = suites.of_run(project.log, find_run(project.log, run).started)
            refuse_own_files(project, suite, suites.existing(project.log, suite.id), file)
        if not replace and os.path.isfile(file):
            raise FileExistsError(file)
        with atomic_write(file) as draft:
            left_out = format.writer().write_comparison(found, draft)
    warnings = [left_out] if left_out else []
    return ComparisonExport([each.comparison for each in found], str(file), format.name, warnings)
