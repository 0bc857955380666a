"""The form that imports a run from a bundle."""

from collections.abc import Iterator
from typing import Any

from evaltrail.engine import Import, Refused
from evaltrail.tui.widgets.fields import Field
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField


class ImportForm(Form[Import]):
    asks_for_message = True

    def __init__(self) -> None:
        super().__init__("Import a run", "Import")

    def fields(self) -> Iterator[Field]:
        hint = "A .evaltrail bundle; → completes"
        yield PathField("file", "file", self.workspace.folder, "", endings=(".evaltrail",), placeholder=hint)

    def save(self, values: dict[str, Any]) -> Import:
        try:
            if not values["file"]:
                raise Refused("Name the bundle.")
            return self.workspace.runs.import_bundle(values["file"], message=self.message)
        except Refused as refusal:
            refusal.field = "file"
            raise

    def finish(self, result: Import) -> None:
        self.app.announce(result.summary, result.warnings)
        super().finish(result)
