"""The form that exports a run to a file."""

from collections.abc import Iterator
from typing import Any

from textual.widgets import Input

from evaltrail.engine import RunView
from evaltrail.engine.frontend import COMPARISON_FORMATS, REPORT_FORMATS
from evaltrail.tui.widgets.export_form import BaseExportForm, ExportResult
from evaltrail.tui.widgets.fields import Field, TextField


class ExportForm(BaseExportForm):
    def __init__(self, run: RunView) -> None:
        super().__init__(f"Export run {run.run} of {run.suite}", f"{run.suite} run {run.run}", REPORT_FORMATS)
        self._run = run
        own = f"its own, {run.baseline.title}" if run.baseline else "none"
        hint = "A run to compare it with, as RUN or RUN:TARGET."
        self._baseline = TextField("baseline", "Baseline", placeholder=own, hint=hint)
        self._baseline.display = False

    def fields(self) -> Iterator[Field]:
        yield from super().fields()
        yield self._baseline

    def on_input_changed(self, event: Input.Changed) -> None:
        self._baseline.display = _compares(self._file.value)

    def write(self, file: str, values: dict[str, Any], *, replace: bool) -> ExportResult:
        baseline = values["baseline"].strip() if _compares(file) else ""
        done = self.workspace.runs.export(self._run.id, file, replace=replace, baseline=baseline or None)
        return f"Run {done.run} is written to {done.file}.", done.warnings


def _compares(file: str) -> bool:
    return any(file.lower().endswith(format.endings) for format in COMPARISON_FORMATS)
