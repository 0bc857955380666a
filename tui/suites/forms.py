"""The forms that create or rename a suite, apply a suite file, and export one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Button

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.engine import ApplyPreview, Edit, EvaltrailError, Refused, SuiteView
from evaltrail.presentation.diff_text import diff_text
from evaltrail.presentation.literal import literal
from evaltrail.tui.widgets.fields import ChecksField, Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField
from evaltrail.tui.widgets.preview_form import PreviewForm

_FORCE = "let the file win"


def usual_suite_file(folder: Path) -> str:
    """Return the name of the folder's suite.yaml or the like, or an empty text if it has none."""
    return next((f"suite{ending}" for ending in SUITE_FILE_ENDINGS if (folder / f"suite{ending}").is_file()), "")


class NameForm(Form[Edit]):
    """Creates a suite, or renames `suite` if one is given."""

    asks_for_message = True

    def __init__(self, suite: SuiteView | None = None) -> None:
        super().__init__(f"Rename {suite.name}" if suite else "New suite", "Rename" if suite else "Create")
        self._suite = suite

    def fields(self) -> Iterable[Field]:
        hint = "Its runs and history stay with it." if self._suite else "What it evaluates, such as support-bot."
        yield TextField("name", "name", self._suite.name if self._suite else "", hint=hint)

    def save(self, values: dict[str, Any]) -> Edit:
        suites, name = self.workspace.suites, values["name"].strip()
        if self._suite:
            return suites.rename(self.current_name(self._suite), name, message=self.message)
        return suites.create(name, message=self.message)


class ApplyForm(PreviewForm[Edit, ApplyPreview]):
    placeholder = "What the file would change shows here."
    asks_for_message = True

    def __init__(self, file: str = "", *, warning: str | None = None) -> None:
        """`warning` is shown above the preview of `file`."""
        super().__init__("Apply a suite file", "Apply")
        self._file, self._warning = file, warning

    def fields(self) -> Iterable[Field]:
        folder, endings = self.workspace.folder, SUITE_FILE_ENDINGS
        default = usual_suite_file(folder)
        placeholder = "YAML or JSON; → completes"
        yield PathField("file", "file", folder, self._file or default, endings=endings, placeholder=placeholder)
        yield ChecksField("force", "conflicts", [_FORCE])

    def compute_preview(self, values: dict[str, Any]) -> ApplyPreview | None:
        if not values["file"]:
            return None
        with _errors_at(None):
            preview = self.workspace.suites.preview_apply(values["file"], force=bool(values["force"]))
        if self._warning and values["file"] == self._file:
            return replace(preview, edit=replace(preview.edit, warnings=(self._warning, *preview.edit.warnings)))
        return preview

    def format_preview(self, outcome: ApplyPreview, width: int) -> Text:
        edit = outcome.edit
        summary = f"{edit.summary} (not applied yet)" if edit.changed else "nothing to change"
        lines = [literal(f"{edit.suite}: {summary}.", "bold")]
        lines += [literal(f"! {warning}", "yellow") for warning in edit.warnings]
        return Text("\n").join([*lines, diff_text(outcome.diff)])

    def save(self, values: dict[str, Any]) -> Edit:
        if not values["file"]:
            raise Refused("Name the suite file.", field="file")
        with _errors_at("file"):
            return self.workspace.suites.apply(values["file"], force=bool(values["force"]), message=self.message)


class MissingFileForm(ApplyForm):
    """Asks where a suite's file has gone, and can detach the suite from it instead."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+g", "detach", "detach", priority=True)]

    def __init__(self, suite: SuiteView, file: str) -> None:
        super().__init__(file)
        self._suite = suite

    def more_buttons(self) -> Iterable[Button]:
        yield Button("Detach the suite ^g", compact=True, action="screen.detach")

    def action_detach(self) -> None:
        if not self.saving:
            self.saving, suites = True, self.workspace.suites
            self.app.write(lambda: suites.detach(self.current_name(self._suite)), self.finish, self.show_error)


@contextmanager
def _errors_at(field: str | None) -> Iterator[None]:
    """Show this block's errors beside the form field `field`, or beside no field if it is None."""
    try:
        yield
    except EvaltrailError as error:
        error.field = field
        raise


class ExportForm(Form[str]):
    """Writes a suite to a suite file, and is dismissed with the file's path."""

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(f"Export {suite.name} as a suite file", "Export")
        self._suite = suite
        self._file_to_replace: str | None = None

    def fields(self) -> Iterable[Field]:
        hint = "YAML or JSON. Cases that come from a source are left out."
        default = f"{self._suite.name.replace('/', '-')}.yaml"
        yield PathField("file", "file", self.workspace.folder, default, endings=SUITE_FILE_ENDINGS, hint=hint)

    def save(self, values: dict[str, Any]) -> str:
        file: str = values["file"]
        with _errors_at("file"):
            if not file:
                raise Refused("Name the file to write.")
            # Undo can't restore an overwritten file, so ask for confirmation first.
            if file != self._file_to_replace and (self.workspace.folder / file).is_file():
                self._file_to_replace = file
                raise Refused(f"{file} exists.", "Export again to replace it, or choose another name.")
            self.workspace.suites.export(self.current_name(self._suite), file)
        return file
