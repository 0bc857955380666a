"""The form that edits a suite's output: the file or table that each run's trials are added to."""

from collections.abc import Iterator
from typing import Any

from evaltrail.engine import Edit, OutputSpec
from evaltrail.engine.frontend import SHEET
from evaltrail.tui.setup.part_form import FormContext, SpecForm
from evaltrail.tui.setup.setting import Setting, SettingValue
from evaltrail.tui.widgets.fields import Field

_FIELDS = {
    "path": ("File", "A .csv, .tsv, .jsonl or .xlsx file, from the project's folder. Empty all fields for no output."),
    "database": ("Or a SQLite file", "From the project's folder. It is created if it isn't there."),
    "database_env": ("Or a URL's variable", "The name of the variable that holds a SQLAlchemy URL; never the URL."),
    "table": ("Table", f"The database's table. For a workbook, its sheet: {SHEET} by default."),
}


class OutputForm(SpecForm[OutputSpec]):
    field_prefix = "output."

    def __init__(self, context: FormContext, old: OutputSpec | None) -> None:
        super().__init__("Edit the output", context, old)

    def fields(self) -> Iterator[Field]:
        for key, (label, about) in _FIELDS.items():
            yield Setting((key,), label, SettingValue.optional(getattr(self.suite.output, key)), about)

    def draft(self, values: dict[str, Any]) -> OutputSpec:
        return OutputSpec.parse({key: values[key].value() for key in _FIELDS})

    def store(self, draft: OutputSpec) -> Edit:
        return self.workspace.suites.set_output(
            self.suite.name, draft, opened=self.opened, overrule=self.overrule, message=self.message
        )
