"""The form that writes a run to a file."""

import os
import re
from collections.abc import Iterator
from typing import Any

from textual.widgets import Input, Select

from evaltrail.engine import Export, Refused, RunView
from evaltrail.engine.reports.registry import FORMATS
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form

_CHOICES = {f"{format.name}: {format.purpose}": format.endings for format in FORMATS}


class ExportForm(Form[Export]):
    """The file's ending decides. Choosing a format changes it, and typing one changes the choice."""

    def __init__(self, run: RunView) -> None:
        super().__init__(f"Export run {run.run} of {run.suite}", "Export")
        self._run = run
        self._warned_of: str | None = None

    def fields(self) -> Iterator[Field]:
        stem = re.sub(r"\W+", "-", f"{self._run.suite} run {self._run.run}")
        yield ChoiceField("format", "Format", list(_CHOICES))
        yield TextField(
            "file", "File", stem + FORMATS[0].endings[0], hint="A path from the folder that you started in."
        )

    def on_select_changed(self, event: Select.Changed) -> None:
        file, endings = self.query_one(Input), _CHOICES[str(event.value)]
        stem, ending = os.path.splitext(file.value)
        if ending.lower() not in endings:
            file.value = stem + endings[0]

    def on_input_changed(self, event: Input.Changed) -> None:
        select = self.query_one(Select)
        for choice, endings in _CHOICES.items():
            if event.value.lower().endswith(endings):
                with select.prevent(Select.Changed):
                    select.value = choice

    def save(self, values: dict[str, Any]) -> Export:
        file = values["file"].strip()
        try:
            return self.workspace.runs.export(self._run.id, file, replace=file == self._warned_of)
        except FileExistsError:
            self._warned_of = file
            raise Refused(f"{file} exists already.", "Export again to replace it.", field="file") from None
        except Refused as refusal:
            refusal.field = "file"
            raise

    def _saved(self, result: Export) -> None:
        message = " ".join([f"Run {result.run} is written to {result.file}.", *result.warnings])
        self.app.notify(message, severity="warning" if result.warnings else "information")
        super()._saved(result)
