"""The form that converts a promptfoo configuration, as `evaltrail convert` does, and the one that then applies it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rich.text import Text

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.engine import ApplyPreview, Conversion, Edit, Refused
from evaltrail.engine.frontend import find_config
from evaltrail.presentation.conversion_text import conversion_text
from evaltrail.tui.suites.forms import ApplyForm
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField


class ConvertForm(Form[Conversion]):
    def __init__(self) -> None:
        super().__init__("Convert a promptfoo configuration", "Convert")

    def fields(self) -> Iterable[Field]:
        folder, hint = self.workspace.folder, "None of its code is run, and nothing is called."
        yield PathField(
            "config", "Configuration", folder, find_config(folder) or "", endings=SUITE_FILE_ENDINGS, hint=hint
        )
        yield PathField("output", "Suite file", folder, "suite.yaml", endings=(".yaml", ".yml"))
        yield TextField("name", "Suite", placeholder="optional; default: the folder's name")

    def save(self, values: dict[str, Any]) -> Conversion:
        for field in (field for field in ("config", "output") if not values[field]):
            raise Refused("Name the file.", field=field)
        return self.workspace.suites.convert(values["config"], values["output"], name=values["name"].strip() or None)


class ConvertedForm(ApplyForm):
    """Shows what a conversion did and left out, above what applying its file would change."""

    def __init__(self, conversion: Conversion) -> None:
        super().__init__(conversion.file)
        self._conversion = conversion

    def format_preview(self, outcome: ApplyPreview, width: int) -> Text:
        return Text("\n\n").join([conversion_text(self._conversion), super().format_preview(outcome, width)])

    def save(self, values: dict[str, Any]) -> Edit:
        # The preview has listed the changes, and as a notice they would cover the form that starts a run.
        return replace(super().save(values), summary=f"Applied {values['file']}. Press r to run it.")
