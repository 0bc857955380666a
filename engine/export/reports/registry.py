"""The formats that a run is exported in."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine.export.reports.report import Report


@dataclass(frozen=True)
class ReportFormat:
    name: str
    endings: tuple[str, ...]
    purpose: str
    """A few words for whoever chooses among them."""
    writer: str
    """`module:function` in this package, imported when first used.

    It takes the `Report` and a path to create, whose ending is that of the user's file. It may return a sentence
    that tells the user what the file leaves out.
    """

    def write(self, report: "Report", file: Path) -> str | None:
        module, _, function = self.writer.partition(":")
        write: Callable[[Report, Path], str | None] = getattr(import_module(f"{__package__}.{module}"), function)
        return write(report, file)


REPORT_FORMATS = (
    ReportFormat("Excel", (".xlsx",), "a summary sheet and a sheet of trials", "workbook:write"),
    ReportFormat("CSV", (".csv", ".tsv"), "a row for each trial", "delimited:write"),
    ReportFormat("JSON Lines", (".jsonl",), "a line for each trial, with exact values", "jsonl:write"),
    ReportFormat("HTML", (".html", ".htm"), "one page with plots, for a browser", "html_page:write"),
    ReportFormat("Markdown", (".md", ".markdown"), "a summary for a pull request", "markdown:write"),
    ReportFormat("JUnit XML", (".xml",), "test results for CI", "junit:write"),
    ReportFormat("Bundle", (".evaltrail",), "the whole run, to import into another project", "bundle:write"),
)
COMPARISON_FORMATS = tuple(format for format in REPORT_FORMATS if format.name in ("HTML", "Markdown"))
"""Those that can hold a comparison."""


def format_of(file: Path) -> ReportFormat:
    for format in REPORT_FORMATS:
        if file.suffix.lower() in format.endings:
            return format
    *others, last = (format.endings[0] for format in REPORT_FORMATS)
    hint = f"End it in {', '.join(others)} or {last}."
    raise Refused(f"The name {file.name!r} doesn't say which format to write.", hint)
