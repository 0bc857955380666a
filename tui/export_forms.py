"""The form that exports a run to a file, and the base class of the run and comparison export forms."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from textual.widgets import Input, Select

from evaltrail.engine import Refused, RunView
from evaltrail.engine.frontend import COMPARISON_FORMATS, REPORT_FORMATS, ReportFormat
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField

ExportResult = tuple[str, list[str]]
"""A message that says what was exported, and any warnings."""


class BaseExportForm(Form[ExportResult]):
    """The base class of the run and comparison export forms. It keeps the format and the file's extension in sync."""

    def __init__(self, title: str, stem: str, formats: Sequence[ReportFormat]) -> None:
        super().__init__(title, "Export")
        self._choices = {f"{format.name}: {format.purpose}": format.endings for format in formats}
        self._default_name = re.sub(r"\W+", "-", stem) + formats[0].endings[0]
        self._file_to_replace: str | None = None

    def write(self, file: str, values: dict[str, Any], *, replace: bool) -> ExportResult:
        raise NotImplementedError

    def fields(self) -> Iterator[Field]:
        yield ChoiceField("format", "Format", list(self._choices))
        hint = "A path from the folder that you started in."
        endings = tuple(ending for each in self._choices.values() for ending in each)
        self._file = PathField("file", "File", self.workspace.folder, self._default_name, endings=endings, hint=hint)
        yield self._file

    def on_select_changed(self, event: Select.Changed) -> None:
        file, endings = self._file.query_one(Input), self._choices[str(event.value)]
        stem, ending = os.path.splitext(file.value)
        if ending.lower() not in endings:
            file.value = stem + endings[0]

    def on_input_changed(self, event: Input.Changed) -> None:
        select = self.query_one(Select)
        for choice, endings in self._choices.items():
            if self._file.value.lower().endswith(endings):
                with select.prevent(Select.Changed):
                    select.value = choice

    def save(self, values: dict[str, Any]) -> ExportResult:
        file = values["file"]
        try:
            return self.write(file, values, replace=file == self._file_to_replace)
        except FileExistsError:
            self._file_to_replace = file
            raise Refused(f"{file} exists already.", "Export again to replace it.", field="file") from None
        except Refused as refusal:
            refusal.field = "baseline" if refusal.field == "baseline" else "file"
            raise

    def finish(self, result: ExportResult) -> None:
        self.app.announce(*result)
        super().finish(result)


class RunExportForm(BaseExportForm):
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
