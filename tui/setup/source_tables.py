"""The form fields that locate a source's rows in a file or database, and the form that links another table to it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from textual import events, on
from textual.containers import Vertical
from textual.widget import Widget
from textual.widgets import Button, Select

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import LinkSpec, Refused
from evaltrail.engine.frontend import check_table, rebase_path
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.fields import ChecksField, ChoiceField, LinesField, TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField

_PLACES = {"a file": "path", "a query on a SQLite file": "database", "a query on another database": "database_env"}
_MANY = "a row links to a set of them"


class TableFields(Guarded, Vertical):
    DEFAULT_CSS = "TableFields { height: auto; }"

    def __init__(self, root: Path, initial: Mapping[str, Json]) -> None:
        place = next((words for words, key in _PLACES.items() if key in initial), None)
        self._place = ChoiceField("place", "Rows from", list(_PLACES), place)
        variable = "the variable that holds a SQLAlchemy URL"
        self._places = {
            "path": FileFields(root, initial),
            "database": PathField("database", "SQLite file", root, initial.get("database", "")),
            "database_env": TextField(
                "database_env", "Variable", initial.get("database_env", ""), placeholder=variable
            ),
        }
        self._query = LinesField("query", "Query", initial.get("query", ""))
        super().__init__(self._place, *self._places.values(), self._query)

    @on(events.Mount)
    @on(Select.Changed)
    def _update_visibility(self) -> None:
        chosen = _PLACES[self._place.value]
        for key, fields in self._places.items():
            fields.display = key == chosen
        self._query.display = chosen != "path"


def table_settings(values: Mapping[str, Any], root: Path) -> dict[str, Json]:
    """Return the settings that say which file or query a source or linked table reads, from a form's values."""
    place = _PLACES[values["place"]]
    if not (where := values[place].strip()):
        raise Refused("Say where the rows are.", field=place)
    settings = file_settings(values) if place == "path" else {"query": values["query"]}
    where = where if place == "database_env" else rebase_path(where, root, root)
    return settings | {place: where, "key": values["key"].strip() or None}


def format_join(pairs: Mapping[str, str]) -> str:
    return "\n".join(f"{ours} = {theirs}" for ours, theirs in pairs.items())


class LinkForm(Form[dict[str, LinkSpec]]):
    """The form that adds, edits or removes a table linked to a source. Its result is all of the source's links."""

    def __init__(self, links: Mapping[str, LinkSpec], name: str | None) -> None:
        super().__init__(f"Edit link {name}" if name else "New link", "Keep")
        self._links, self._link = links, name

    def fields(self) -> Iterator[Widget]:
        initial = self._links[self._link].written() if self._link else {}
        yield TextField("name", "Name", self._link or "", placeholder="such as items; also the type of its objects")
        yield TableFields(self.workspace.root, initial)
        yield TextField("key", "Key", initial.get("key", ""), placeholder="the field that identifies a linked row")
        hint = "The source's field = the linked rows' field: id = order_id"
        yield LinesField("on", "On", format_join(initial.get("on", {})), hint=hint)
        yield ChecksField("many", "Many", [_MANY], [_MANY] if initial.get("many") else [])

    def more_buttons(self) -> Iterator[Button]:
        if self._link:
            yield Button("Remove", compact=True, action="screen.remove_link")

    def action_remove_link(self) -> None:
        self.dismiss({name: link for name, link in self._links.items() if name != self._link})

    def save(self, values: dict[str, Any]) -> dict[str, LinkSpec]:
        if not (name := values["name"].strip()) or (name in self._links and name != self._link):
            raise Refused("Give the link a name of its own.", field="name")
        settings = table_settings(values, self.workspace.root)
        link = LinkSpec.parse(settings | {"on": self._join(values["on"]), "many": bool(values["many"])})
        check_table(link)
        return {name if old == self._link else old: each for old, each in self._links.items()} | {name: link}

    def _join(self, text: str) -> dict[str, str]:
        if self._link and text == format_join(saved := self._links[self._link].on):
            return saved
        pairs = {}
        for line in list(filter(str.strip, text.splitlines())) or [""]:
            ours, _, theirs = (piece.strip() for piece in line.partition("="))
            if not (ours and theirs):
                raise Refused(f"{quoted(line)} doesn't name two fields.", field="on")
            pairs[ours] = theirs
        return pairs
