"""The form that adds a column or changes one."""

from collections.abc import Iterable
from typing import Any

from evaltrail.domain.errors import AmbiguousFormat, Conflict, Refused
from evaltrail.domain.suite.conventions import conventions_of
from evaltrail.domain.values.column_types import TYPES
from evaltrail.engine import ColumnSpec, Edit, SuiteView
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form

_FORMATS = "Optional. Dates: day-first, month-first or %d/%m/%y. Numbers: decimal-point or decimal-comma."


class ColumnForm(Form[Edit]):
    """The form that edits `column`, or adds one if that is None. After saving, `saved_name` is the column's name."""

    asks_for_message = True

    def __init__(self, suite: SuiteView, column: ColumnSpec | None = None, opened: int | None = None) -> None:
        super().__init__(f"Edit column {column.name}" if column else "Add a column", "Save" if column else "Add")
        self._suite, self._column, self._opened = suite, column, opened
        self._overrule: int | None = None
        self.saved_name = ""

    def fields(self) -> Iterable[Field]:
        column = self._column or ColumnSpec(name="")
        types = list(dict.fromkeys([*TYPES, "list[date]", "list[timestamp]", column.type]))
        follows = "The paths and templates that use it follow." if self._column else ""
        kept = "Values stay as entered, so changing back loses nothing." if self._column else ""
        self._type = ChoiceField("type", "type", types, column.type, hint=kept)
        self._format = TextField("format", "format", column.format or "", hint=_FORMATS)
        self._format.display = bool(conventions_of(column.type))
        return [TextField("name", "name", column.name, hint=follows), self._type, self._format]

    def on_select_changed(self) -> None:
        self._format.display = bool(conventions_of(self._type.value))

    def save(self, values: dict[str, Any]) -> Edit:
        old = self._column
        name = values["name"] if old and values["name"] == old.name else values["name"].strip()
        format = values["format"].strip() if conventions_of(values["type"]) else ""
        entered = {"name": name, "type": values["type"], "format": format or None}
        suite, self.saved_name = self.current_name(self._suite), name
        if old is None:
            return self.workspace.columns.add(suite, ColumnSpec.parse(entered), message=self.message)
        try:
            spec = old.changed(**entered)
            return self.workspace.columns.edit(
                suite, old.name, spec, opened=self._opened, overrule=self._overrule, message=self.message
            )
        except Conflict:
            self._overrule = self.workspace.history.latest()
            raise
        except Refused as error:
            if (error.field or "").startswith("values."):  # a case's value doesn't fit
                about_format = format or old.format or isinstance(error, AmbiguousFormat)
                error.field = "format" if conventions_of(values["type"]) and about_format else "type"
            raise
