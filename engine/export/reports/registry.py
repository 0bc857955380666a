"""The formats that `run export` writes. To add one, put a module in this package and a row in `REPORT_FORMATS`.

The module defines `write(report: Report, file: Path) -> str | None`, as `jsonl.py` does. That function creates `file`,
which has the user's extension, and may return a warning that says what the file leaves out.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from evaltrail.domain.errors import Refused


@dataclass(frozen=True)
class ReportFormat:
    name: str
    endings: tuple[str, ...]
    purpose: str
    module: str
    compares: bool = False
    """True if the format can show a comparison. Its module then defines `write_comparison` too."""

    def writer(self) -> ModuleType:
        """Import the format's module on demand, since some formats load slow libraries."""
        return import_module(f"{__package__}.{self.module}")


REPORT_FORMATS = (
    ReportFormat("Excel", (".xlsx",), "a summary sheet and a sheet of trials", module="workbook"),
    ReportFormat("CSV", (".csv", ".tsv"), "a row for each trial", module="delimited"),
    ReportFormat("JSON Lines", (".jsonl",), "a line for each trial, with exact values", module="jsonl"),
    ReportFormat("HTML", (".html", ".htm"), "one page with plots, for a browser", module="html_page", compares=True),
    ReportFormat("Markdown", (".md", ".markdown"), "a summary for a pull request", module="markdown", compares=True),
    ReportFormat("JUnit XML", (".xml",), "test results for CI", module="junit"),
    ReportFormat("Bundle", (".evaltrail",), "the whole run, to import into another project", module="bundle"),
)
COMPARISON_FORMATS = tuple(format for format in REPORT_FORMATS if format.compares)


def format_of(file: Path) -> ReportFormat:
    for format in REPORT_FORMATS:
        if file.suffix.lower() in format.endings:
            return format
    *others, last = (format.endings[0] for format in REPORT_FORMATS)
    hint = f"End it in {', '.join(others)} or {last}."
    raise Refused(f"The name {file.name!r} doesn't say which format to write.", hint)
