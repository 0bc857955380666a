"""The form that adds or edits a source, which is a file or a query whose rows become cases."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Select, Static

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import ImportPreview, LinkSpec, SourceSpec, TableSpec
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.rendering.import_preview import preview_text
from evaltrail.tui.setup.column_mappings import MAPPING_HELP, format_mapping, mapping_items, parse_mapping
from evaltrail.tui.setup.part_form import FormContext, PartForm
from evaltrail.tui.setup.picker import Picker, PickerItem
from evaltrail.tui.setup.setting import Setting, SettingValue
from evaltrail.tui.setup.source_tables import LinkForm, TableFields, table_settings
from evaltrail.tui.setup.summaries import rows_line
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.fields import ButtonField, ChecksField, ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.selection_fields import SelectionFields, selection_settings

T = TypeVar("T")
Fields = dict[str | None, list[str]]

_BY_NAME, _CHOSEN = "each field feeds the column of its name", "choose what feeds each column"

_ROWS = {"promptfoo": "are promptfoo's tests", "run_code": "may run the code in their checks"}


class SourceForm(PartForm[SourceSpec]):
    """Edits a source. It reads rows only on request, since a half-typed query must not reach a database."""

    section = "sources"
    try_label = "Preview"

    def __init__(self, context: FormContext, old: SourceSpec | None) -> None:
        super().__init__(context, old)
        self._links: dict[str, LinkSpec] = dict(old.links) if old else {}
        self._links_field = ButtonField("links", "Links", self._links_label(), "screen.links")
        self._add_button = ButtonField("add", "", "add a column…", "screen.add_column")
        self._mappings = Vertical(classes="mappings")

    def fields(self) -> Iterator[Widget]:
        initial = self.old.written() if self.old else {}
        mappings = initial.get("columns", {})
        yield self.name_field("What cases call their origin. It is also the type of its objects.")
        yield TableFields(self.workspace.root, initial)
        yield TextField("key", "Key", initial.get("key", ""), placeholder="none: names are made up")
        yield TextField("checks", "Checks", initial.get("checks", ""), placeholder="none: rows have no checks")
        yield self._links_field
        yield ChoiceField("columns", "Columns", [_BY_NAME, _CHOSEN], _CHOSEN if mappings else _BY_NAME)
        settings = [self._mapping_field(column.name, mappings.get(column.name)) for column in self.suite.columns]
        self._mappings = Vertical(*settings, self._add_button, classes="mappings")
        self._mappings.display = bool(mappings)
        yield self._mappings
        yield SelectionFields(initial)
        ticked = [label for name, label in _ROWS.items() if name in initial]
        yield ChecksField("rows_are", "Rows", [*_ROWS.values()], ticked)

    def _mapping_field(self, column: str, mapping: Json = None) -> Setting:
        return Setting(
            ("columns", column),
            f"  {column}",
            SettingValue.optional(mapping),
            MAPPING_HELP,
            parse=lambda text: parse_mapping(text, self._links),
            format=lambda written: format_mapping(written, self._links),
            default="not from this source",
            choices=["row"],
        )

    def about(self, field: Field | None) -> str:
        described = field and not isinstance(field, Setting) and SourceSpec.model_fields.get(field.key)
        return described.description or "" if described else super().about(field)

    def draft(self, values: dict[str, Any]) -> SourceSpec:
        settings = table_settings(values, self.workspace.root) | {"name": values["name"].value() or ""}
        settings |= selection_settings(values) | {"checks": values["checks"].strip() or None}
        if _ROWS["promptfoo"] in values["rows_are"]:
            settings["promptfoo"] = self.old.promptfoo.written() if self.old and self.old.promptfoo else {}
        settings["run_code"] = _ROWS["run_code"] in values["rows_are"]
        if values["columns"] == _CHOSEN:
            entries = [entry for key, entry in values.items() if key.startswith("columns.")]
            settings["columns"] = {entry.key_path[1]: mapping for entry in entries if (mapping := entry.value())}
        return SourceSpec.parse(settings | {"links": {name: link.written() for name, link in self._links.items()}})

    def _read_source(self, work: Callable[[dict[str, Any]], T], then: Callable[[T], object]) -> None:
        def deliver(found: T | Exception) -> None:
            if self.saving or not self.is_current:
                return
            self.show_status("")
            if isinstance(found, Exception):
                self.show_error(found)
            else:
                self.call_later(then, found)

        if not self.saving:
            values = self.collect_values()
            self.show_status("… reading")
            run_in_background(self, lambda: work(values), deliver)

    def action_try(self) -> None:
        sources, suite, name = self.workspace.sources, self.suite.name, self.old.name if self.old else None

        def preview(values: dict[str, Any]) -> ImportPreview:
            draft = self.draft(values)
            if name is None and any(source.name == draft.name for source in self.suite.sources):
                raise Refused(f"The source {draft.name!r} already exists.", "Choose another name.", field="name")
            return sources.preview(suite, draft, name=name)

        self._read_source(preview, lambda found: self.app.push_screen(_PreviewScreen(found)))

    def _fields(self, values: dict[str, Any], *, paths: bool = False) -> Fields:
        sources = self.workspace.sources
        table = TableSpec.parse(table_settings(values | {"key": ""}, self.workspace.root))
        checks = values["checks"].strip().casefold()
        fields: Fields = {None: [name for name in sources.fields(table, paths=paths) if name.casefold() != checks]}
        for name, link in self._links.items():
            with within(f"Link {name!r}", "links"):
                fields[name] = sources.fields(link, paths=paths)
        return fields

    def action_pick(self) -> None:
        field = self.focused_field()
        if not isinstance(field, Setting) or field.key_path[0] != "columns":
            super().action_pick()
            return

        def show_picker(fields: Fields) -> None:
            picker = Picker(field.key_path[1], mapping_items(fields), field.text)
            self.app.push_screen(picker, lambda text: field.fill("value", text) if text else None)

        self._read_source(partial(self._fields, paths=True), show_picker)

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.value in (_BY_NAME, _CHOSEN):
            self._mappings.display = event.value == _CHOSEN
            if self._mappings.display and not any(field.text for field in self._mappings.query(Setting)):
                self._read_source(self._fields, self._prefill_mappings)

    async def _prefill_mappings(self, fields: Fields) -> None:
        """Fill in the default mappings, in which each of the source's fields goes to the column of its name."""
        columns = {
            name.casefold(): each.name for each in self.suite.columns for name in (each.field, each.name) if name
        }
        await self._show_mappings({columns.pop(name.casefold(), name): {"field": name} for name in fields[None]})

    async def _show_mappings(self, mappings: dict[str, Json]) -> dict[str, Setting]:
        shown = {field.key_path[1]: field for field in self._mappings.query(Setting)}
        for column, mapping in mappings.items():
            if mapping and column in shown and not shown[column].text:
                shown[column].fill("value", format_mapping(mapping, self._links))
        added = {name: self._mapping_field(name, mapping) for name, mapping in mappings.items() if name not in shown}
        await self._mappings.mount(*added.values(), before=self._add_button)
        self.align_labels()
        return shown | added

    def action_add_column(self) -> None:
        async def add(name: str | None) -> None:
            if name:
                (await self._show_mappings({name: None}))[name].take_focus()

        self.app.push_screen(_ColumnName(), add)

    def _links_label(self) -> str:
        return f"{', '.join(self._links)}…" if self._links else "add a link…"

    def action_links(self) -> None:
        def keep(links: dict[str, LinkSpec] | None) -> None:
            if links is not None:
                self._links = links
                self._links_field.set_text(self._links_label())

        def edit(name: str | None) -> None:
            if name is not None:
                self.app.push_screen(LinkForm(self._links, name or None), keep)

        if self._links:
            items = [PickerItem(name, rows_line(link), name) for name, link in self._links.items()]
            self.app.push_screen(Picker("Links", [*items, PickerItem("Add a link…", "", "")]), edit)
        else:
            edit("")


class _ColumnName(Form[str]):
    def __init__(self) -> None:
        super().__init__("New column", "Add")

    def fields(self) -> Iterator[Field]:
        yield TextField("name", "Name", hint="It is created with the source, and takes the type of what feeds it.")

    def save(self, values: dict[str, Any]) -> str:
        if not (name := str(values["name"]).strip()):
            raise Refused("Name the column.", field="name")
        return name


class _PreviewScreen(Guarded, ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "back")]

    def __init__(self, preview: ImportPreview) -> None:
        super().__init__(classes="dialog-screen source-preview")
        self._preview = preview

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = Text("Preview: nothing is saved yet"), "esc back"
            yield Static()

    def on_resize(self) -> None:
        self.query_one(Static).update(preview_text(self._preview, self.app.size.width - 6))
