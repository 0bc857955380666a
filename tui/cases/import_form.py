"""The form that imports a file, and shows first what that would do."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rich.text import Text
from textual.timer import Timer
from textual.widgets import Input, Static

from evaltrail.domain.values import as_text
from evaltrail.domain.wording import counted
from evaltrail.engine import Edit, EvaltrailError, Refused
from evaltrail.engine.nouns.cases import ImportPreview
from evaltrail.tui.literal import literal, one_line
from evaltrail.tui.suites.following import offering_undo
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.listing import Column, aligned, as_line, fit, heading

_TYPING_PAUSE = 0.4
_WAITING = "What the import would do shows here."


class ImportForm(Form[Edit]):
    """`suite` gives the suite's name as it now is."""

    def __init__(self, suite: Callable[[], str]) -> None:
        super().__init__(f"Import cases into {suite()}", "Import")
        self._suite = suite
        self._preview = Static(Text(_WAITING, "dim"), classes="import-preview")
        self._typing: Timer | None = None
        self._rehearsing = False

    def fields(self) -> Iterator[Field]:
        yield TextField("path", "File", placeholder="such as cases.csv", hint="A table with a case in each row.")
        hint = "Names each case, so that a later import updates it."
        yield TextField("key", "Key column", placeholder="none: names are made up", hint=hint)

    def on_mount(self) -> None:
        self.query_one(".fields").mount(self._preview)

    def save(self, values: dict[str, Any]) -> Edit:
        path, key = _asked(values)
        if not path:
            raise Refused("Name the file to import.", field="path")
        return offering_undo(self.workspace.cases.import_file(self._suite(), path, key=key))

    @property
    def _typed(self) -> tuple[str, str | None]:
        return _asked(self._values())

    def on_input_changed(self, event: Input.Changed) -> None:
        self._clear_errors()
        self._preview.update(Text("… reading" if self._typed[0] else _WAITING, "dim"))
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(_TYPING_PAUSE, self._rehearse)

    def _rehearse(self) -> None:
        """One at a time, since each holds the log's lock."""
        path, key = asked = self._typed
        if path and not self._rehearsing and not self._saving:
            self._rehearsing = True
            show = partial(self._rehearsed, asked)
            self.app.write(lambda: self.workspace.cases.preview_import(self._suite(), path, key=key), show, show)

    def _rehearsed(self, asked: tuple[str, str | None], outcome: ImportPreview | Exception) -> None:
        self._rehearsing = False
        if self not in self.app.screen_stack:
            return
        if asked != self._typed:
            self._rehearse()
        elif isinstance(outcome, ImportPreview):
            self._preview.update(_described(outcome, self._preview.size.width))
        elif not isinstance(outcome, EvaltrailError):
            self.app.report(outcome)
        elif field := self._field_at(outcome.field or ""):
            field.set_error(str(outcome))
            self._preview.update(Text(_WAITING, "dim"))
        else:
            self._preview.update(literal(f"✗ {outcome}", "red"))

    def _refused(self, error: Exception) -> None:
        self._preview.update("")
        super()._refused(error)


def _asked(values: dict[str, Any]) -> tuple[str, str | None]:
    """A file that is dropped on a terminal arrives in quotes."""
    path = values["path"].strip()
    if len(path) > 1 and path[0] == path[-1] and path[0] in "'\"":
        path = path[1:-1]
    return path, values["key"].strip() or None


def _described(preview: ImportPreview, width: int) -> Text:
    edit = preview.edit
    counts = f"Would add {counted(edit.added, 'case')} and update {edit.edited:,}."
    lines = [Text(counts if edit.changed else "Would change nothing: the suite has these rows.", "bold")]
    if preview.new_columns:
        named = ", ".join(f"{name} ({type})" for name, type in preview.new_columns.items())
        lines.append(Text(one_line(f"New columns: {named}", 2 * width)))
    lines += [literal(f"! {warning}", "yellow") for warning in edit.warnings]
    columns = [Column(name) for name in preview.fields]
    rows = [[heading(column) for column in columns]]
    rows += [[as_line(as_text(row.get(name))) for name in preview.fields] for row in preview.first_rows]
    widths = fit(columns, [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)], width)
    return Text("\n").join([*lines, Text(), *(aligned(columns, widths, row) for row in rows)])
