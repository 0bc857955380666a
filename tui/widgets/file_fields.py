"""The form fields that name a file of rows and say how to read it, such as its sheet or delimiter."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from textual import events, on
from textual.containers import Vertical
from textual.suggester import SuggestFromList
from textual.widgets import Checkbox, Input

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine.frontend import TABLE_FORMATS, sheet_names
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.parse_input import parse_integer
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.fields import ChecksField, Field, TextField
from evaltrail.tui.widgets.path_field import PathField

_SETTINGS = {
    "sheet": "a name or a number",
    "rows": "where the rows are, such as data.queries",
    "header": "detected; or the number of the line that names the columns",
    "delimiter": "detected; or such as ; or tab",
    "encoding": "detected; or such as cp1252",
}
_DETECTED = ("header", "delimiter", "encoding")
_MANUAL = "set by hand what is detected"


class FileFields(Guarded, Vertical):
    DEFAULT_CSS = "FileFields { height: auto; }"

    def __init__(self, folder: Path, initial: Mapping[str, Json], *common: Field) -> None:
        """Create the fields for a file's path and how to read it. `common` are extra fields to show among them."""
        self._folder, self._common = folder, common
        hint, endings = "such as cases.csv; → completes", tuple(TABLE_FORMATS)
        self._path = PathField("path", "File", folder, initial.get("path", ""), endings=endings, placeholder=hint)
        self._settings = {
            key: TextField(key, key.capitalize(), str(initial.get(key, "")), placeholder=placeholder)
            for key, placeholder in _SETTINGS.items()
        }
        self._manual = ChecksField("by hand", "Reading", [_MANUAL])
        super().__init__()

    def compose(self) -> Iterator[Field]:
        yield self._path
        yield from (field for key, field in self._settings.items() if key not in _DETECTED)
        yield from self._common
        yield self._manual
        yield from (self._settings[key] for key in _DETECTED)

    def _format_options(self) -> tuple[str, ...]:
        format = TABLE_FORMATS.get(Path(self._path.value).suffix.lower())
        return format.options if format else ()

    @on(events.Mount)
    @on(Input.Changed)
    @on(Checkbox.Changed)
    def _update_visibility(self) -> None:
        """Show the settings that the file's format uses. A filled-in setting stays visible, since it still applies."""
        usable = self._format_options()
        self._manual.display = any(key in usable for key in _DETECTED)
        for key, field in self._settings.items():
            offered = key in usable and (key not in _DETECTED or bool(self._manual.value))
            field.display = offered or bool(field.value) or field.has_focus_within or field.has_error

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._path.control:
            self._settings["sheet"].set_hint("")
            if "sheet" in self._format_options():
                self.run_worker(partial(self._read_sheets, self._path.value), thread=True)

    def _read_sheets(self, path: str) -> None:
        with suppress(Refused):  # the preview says what is wrong with the file
            self.call_later(self._offer_sheets, path, sheet_names(self._folder / path))

    def _offer_sheets(self, path: str, names: list[str]) -> None:
        if path == self._path.value:
            self._settings["sheet"].set_hint(f"It has {listed(names, 12)}.")
            self._settings["sheet"].suggest(SuggestFromList([*map(one_line, names)], case_sensitive=False))


def file_settings(values: Mapping[str, Any]) -> dict[str, Json]:
    """Return the settings for reading a file from a form's values. The delimiter isn't stripped: it may be a space."""
    typed = {key: values[key] if key == "delimiter" else values[key].strip() for key in _SETTINGS}
    settings: dict[str, Json] = {key: text for key, text in typed.items() if text}
    if "header" in settings:
        settings["header"] = parse_integer(settings["header"], "Give a line's number.", field="header")
    return settings
