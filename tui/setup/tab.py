"""The Setup tab: a suite's targets, evaluators, connections, default judge, sources, gate and output, in one list."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import ConnectionSpec, Edit, EvaluatorSpec, SourceSpec, SuiteView, TargetSpec, TrialDetail
from evaltrail.tui.blame import BlamePage
from evaltrail.tui.setup.connections import ConnectionTestForm
from evaltrail.tui.setup.observed_paths import ObservedPaths
from evaltrail.tui.setup.part_form import FormContext
from evaltrail.tui.setup.picker import Picker, PickerItem
from evaltrail.tui.setup.prompt_editing import edit_prompt
from evaltrail.tui.setup.sections import SECTIONS, Section
from evaltrail.tui.setup.summaries import format_blocks
from evaltrail.tui.setup.try_screen import Triable, TryScreen
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.tabbed_page import Tab

_COLUMNS = (Column("part"), Column("name", min_width=16), Column("settings"))


@dataclass(frozen=True)
class SetupRow:
    section: Section
    part: Any
    """The target, evaluator or other item in this Setup row, or None for the placeholder of an empty section."""

    @property
    def name(self) -> str:
        return getattr(self.part, "name", "")


class SetupTab(Tab):
    read_only_actions = ("blame",)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "add", tooltip="Add a target, an evaluator, a connection or a source"),
        Binding("e", "edit", "edit", tooltip="Edit this part of the setup"),
        Binding("d", "remove", "remove", tooltip="Remove this part of the setup"),
        Binding("t", "try", "try", tooltip="Try it on one case, recording nothing"),
        Binding("T", "test", "test", show=False, tooltip="Test whether this connection's endpoint, key and model work"),
        Binding("s", "sync", "sync", show=False, tooltip="Read this source's rows again, or else every source's"),
        Binding("b", "blame", "blame", tooltip="Show who last changed each setting, when and why"),
        Binding("E", "edit_prompt", "edit prompt", tooltip="Edit its prompt or function in $EDITOR"),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self.browser = Browser(self._listing, self._preview, title="setup")
        self._observed = ObservedPaths()
        self._listed: SuiteView | None = None

    def compose(self) -> ComposeResult:
        yield self.browser

    def reload(self) -> None:
        if self.suite != self._listed:
            self._listed = self.suite
            self.browser.reload()

    def _listing(self, text: str) -> Listing[SetupRow]:
        rows = [SetupRow(section, part) for section in SECTIONS for part in section.parts(self.suite) or [None]]
        cells = partial(_cells, adds=self.at is None)
        found = [row for row in rows if any(text.casefold() in str(cell).casefold() for cell in cells(row))]
        return Listing.of(found, _COLUMNS, cells, key=lambda row: (row.section.name, row.name))

    def _preview(self, row: SetupRow) -> Preview:
        if row.part is None:
            advice = "Press a to add one." if self.at is None else "The suite had none then."
            return Preview(row.section.name, Text(f"{row.section.about}\n\n{advice}"))
        body = format_blocks(row.section.blocks(self.suite, row.part))
        return Preview(f"{row.section.noun} {row.name}".strip(), body)

    def action_add(self) -> None:
        row = self.browser.table.current
        items = [PickerItem(each.noun, each.about, each) for each in SECTIONS if not each.single]
        if row and row.part is None:
            self._open(row.section, None)
        else:
            picker = Picker("Add", items, row.section if row else None)
            self.app.push_screen(picker, lambda section: self._open(section, None) if section else None)

    def action_edit(self) -> None:
        if row := self.browser.current_or_warn("There is nothing to edit."):
            self._open(row.section, None if row.part is None else row.name)

    def action_edit_prompt(self) -> None:
        if (row := self.browser.table.current) and isinstance(row.part, TargetSpec | EvaluatorSpec):
            edit_prompt(self.app, self.suite, row.part)
        else:
            self.app.warn("Choose a target or an evaluator to edit its prompt.")

    def action_remove(self) -> None:
        if not (row := self.browser.current_or_warn("There is nothing to remove.")):
            return
        if row.section.single or row.part is None:
            noun = row.section.noun
            why = f"The {noun} can't be removed. e edits it." if row.part else f"There is no {noun} to remove."
            self.app.warn(why)
        else:
            parts, suite = getattr(self.workspace, row.section.name), self.suite.name
            self.app.write(lambda: parts.remove(suite, row.name))

    def action_blame(self) -> None:
        if (row := self.browser.table.current) and row.part is not None:
            self.app.push_screen(BlamePage(self.suite, row.section.noun, row.name or None, self.at))
        else:
            self.app.warn("Choose a part of the setup to see who changed it.")

    def action_sync(self) -> None:
        row, sources, suite = self.browser.table.current, self.workspace.sources, self.suite.name
        names = [row.name] if row and isinstance(row.part, SourceSpec) else []
        if self.suite.sources:
            self.app.write(lambda: sources.sync(suite, *names))
        else:
            self.app.warn("The suite has no source to sync. a adds one.")

    def action_try(self) -> None:
        def back(result: TrialDetail | Exception | None) -> None:
            if isinstance(result, Exception):
                self.app.report(result)

        if (row := self.browser.table.current) and isinstance(row.part, Triable):
            self.app.push_screen(TryScreen(self.suite, row.part, row.name, self._observed), back)
        else:
            self.app.warn("Choose a target, an evaluator or a connection to try.")

    def action_test(self) -> None:
        if (row := self.browser.table.current) and isinstance(row.part, ConnectionSpec):
            self.app.push_screen(ConnectionTestForm(self.suite.name, row.name, row.part))
        else:
            self.app.warn("Choose a connection to test.")

    def _open(self, section: Section, name: str | None) -> None:
        operation = self.workspace.history.latest() or None
        suite = self.workspace.suites.get(self.suite.name, at=operation)
        old = next((part for part in section.parts(suite) if SetupRow(section, part).name == name), None)
        if old is None and name is not None:
            self.app.warn(f"Somebody has just removed or renamed {name!r}.")
            return
        form = section.form(FormContext(suite, operation, self._observed), old)

        def select(edit: Edit | None) -> None:
            if edit:
                self.app.reload()
                self.browser.table.select((section.name, SetupRow(section, form.saved).name))

        self.app.push_screen(form, select)


def _cells(row: SetupRow, *, adds: bool) -> list[Cell]:
    noun = Text(row.section.noun, "dim")
    if row.part is None:
        return [noun, Text("none yet", "dim"), Text("a adds one" if adds else "", "dim")]
    return [noun, row.name, row.section.line(row.part)]
