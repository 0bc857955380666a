"""The form that writes a comparison to a file."""

from typing import Any

from evaltrail.engine.frontend import COMPARISON_FORMATS
from evaltrail.tui.compare.sides import Sides
from evaltrail.tui.export_forms import BaseExportForm, ExportResult


class ComparisonForm(BaseExportForm):
    def __init__(self, suite: str, sides: Sides) -> None:
        first, second = sides
        stem = f"{first.run} vs {second.run}" if first.run != second.run else f"{first.target} vs {second.target}"
        super().__init__("Export the comparison", f"{suite} {stem}", COMPARISON_FORMATS)
        self._sides = sides

    def write(self, file: str, values: dict[str, Any], *, replace: bool) -> ExportResult:
        done = self.workspace.runs.export_comparison(*self._sides, file, replace=replace)
        return f"The comparison is written to {done.file}.", done.warnings
