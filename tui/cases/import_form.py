"""The form that previews a file's rows, then imports them as cases or links the file as a source."""

from collections.abc import Iterator
from itertools import count
from pathlib import PurePath
from typing import Any

from rich.text import Text
from textual.widget import Widget

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import Edit, ImportPreview, Refused, SourceSpec, SuiteView
from evaltrail.engine.frontend import rebase_spec
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.rendering.import_preview import preview_text
from evaltrail.tui.widgets.fields import ChoiceField, TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.preview_form import PreviewForm

_COPY = "copy the rows: the cases can be edited here"
_LINK = "keep the file as a source: the cases follow it"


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
            if (other.path, other.sheet, other.rows) == (spec.path, spec.sheet, spec.rows):
                raise Refused(f"These rows are the source {other.name!r} already.", "Edit or sync it in Setup.")
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return spec.changed(name=next(name for name in names if all(other.name != name for other in others)))


def _settings(values: dict[str, Any]) -> dict[str, Json]:
    return file_settings(values) | {name: values[name].strip() or None for name in ("key", "checks")}
