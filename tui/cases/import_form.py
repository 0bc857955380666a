"""The form that previews a file's rows, then imports them as cases or links the file as a source."""

from collections.abc import Iterator
from itertools import count
from pathlib import PurePath
from typing import Any

from rich.text import Text
from textual.containers import Vertical
from textual.widget import Widget

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import Edit, ImportPreview, Refused, SourceSpec, SuiteView
from evaltrail.engine.frontend import rebase_spec
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.rendering.import_preview import preview_text
from evaltrail.tui.widgets.fields import ChecksField, ChoiceField, TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.preview_form import PreviewForm
from evaltrail.tui.widgets.selection_fields import ListField, SelectionFields, items_in, selection_settings

_COPY = "copy the rows: the cases can be edited here"
_LINK = "keep the file as a source: the cases follow it"
_CHOOSE = "map columns to paths, filter the rows, or take a sample"


class ImportForm(PreviewForm[Edit, ImportPreview]):
    placeholder = "What the import would do shows here."
    asks_for_message = True

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(f"Import cases into {suite.name}", "Import")
        self._suite = suite

    def fields(self) -> Iterator[Widget]:
        key = TextField("key", "Key column", placeholder="none; one names each case, so that a changed row updates it")
        checks = TextField("checks", "Checks column", placeholder="none; one holds each row's own checks")
        yield FileFields(self.workspace.folder, {}, key, checks, ChoiceField("how", "How", [_COPY, _LINK]))
        # These fields are hidden until asked for, which leaves room for the preview on a small screen.
        yield ChecksField("choose", "Choose", [_CHOOSE])
        columns = ListField("columns", "Columns", placeholder="all fields; or lines like question = input.0.text")
        self._choices = Vertical(columns, SelectionFields({}))
        self._choices.styles.height, self._choices.display = "auto", False
        yield self._choices

    def on_checkbox_changed(self) -> None:
        self._choices.display = bool(self.field_values()["choose"])

    def on_text_area_changed(self) -> None:
        self._schedule_preview()

    def compute_preview(self, values: dict[str, Any]) -> ImportPreview | None:
        if not values["path"]:
            return None
        suite = self.current_name(self._suite)
        if values["how"] == _LINK:
            return self.workspace.sources.preview(suite, self._source(suite, values))
        return self.workspace.cases.preview_import(suite, values["path"], **_settings(values))

    def format_preview(self, outcome: ImportPreview, width: int) -> Text:
        return preview_text(outcome, width)

    def save(self, values: dict[str, Any]) -> Edit:
        if not values["path"]:
            raise Refused("Name the file to import.", field="path")
        suite = self.current_name(self._suite)
        if values["how"] == _LINK:
            edit = self.workspace.sources.add(suite, self._source(suite, values), message=self.message)
        else:
            edit = self.workspace.cases.import_file(suite, values["path"], message=self.message, **_settings(values))
        return with_undo_hint(edit)

    def _source(self, suite: str, values: dict[str, Any]) -> SourceSpec:
        """Return a source for the chosen file, with a unique name that is based on the file's name."""
        workspace, stem = self.workspace, PurePath(values["path"]).stem
        spec = SourceSpec.parse({"name": stem, "path": values["path"], **_settings(values)})
        spec = rebase_spec(spec, workspace.folder, workspace.root)
        others = workspace.sources.list(suite)
        for other in others:
            if all(getattr(other, name) == getattr(spec, name) for name in ("path", "sheet", "rows", "where")):
                raise Refused(f"These rows are the source {other.name!r} already.", "Edit or sync it in Setup.")
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return spec.changed(name=next(name for name in names if all(other.name != name for other in others)))


def _settings(values: dict[str, Any]) -> dict[str, Json]:
    fields = {name: values[name].strip() or None for name in ("key", "checks")}
    if not values["choose"]:
        return file_settings(values) | fields
    return file_settings(values) | fields | selection_settings(values) | {"columns": _columns(values["columns"])}


def _columns(text: str) -> dict[str, Json] | None:
    """Parse lines such as `question = inputs.0.text`. A line with only a field's name fills the column of that name."""
    columns: dict[str, Json] = {}
    for line in items_in(text):
        column, equals, field = (piece.strip() for piece in line.partition("="))
        if not column or (equals and not field):
            raise Refused(f"{quoted(line)} doesn't name a column and its field or path.", field="columns")
        if column in columns:
            raise Refused(f"The column {column!r} is given twice.", field="columns")
        columns[column] = {"field": field or column}
    return columns or None
