"""The Cases tab: a table of a suite's cases, with the selected case shown in full beside it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from evaltrail.domain.results.figures import DASH
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import Value, as_text, quoted
from evaltrail.engine import CaseView, ColumnSpec, Edit, SuiteView
from evaltrail.engine.frontend import checks_in_brief, checks_text
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.parse_input import split_filter
from evaltrail.presentation.trial_wording import case_in_list
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.blame import BlamePage
from evaltrail.tui.cases.form import CaseForm
from evaltrail.tui.cases.import_form import ImportForm
from evaltrail.tui.cases.outcomes import CaseOutcomes
from evaltrail.tui.cases.source_file import edit_in_source
from evaltrail.tui.columns.screen import ColumnsPage
from evaltrail.tui.erasure import RedactForm
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.tabbed_page import Tab

_NUMBERS = ("integer", "float")
_MAX_PREVIEW_LENGTH = 10_000
_EMPTY = """No cases yet.

Press a to add one, i to import a file,
or c to set up the columns."""


class CasesTab(Tab):
    @dataclass
    class BreakRequested(Message):
        """Asks the suite's screen to show where a case broke, on one target or on any."""

        case: CaseView
        target: str | None

    read_only_actions = ("blame", "outcomes", "target", "all_cases")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "add", tooltip="Add a case"),
        Binding("e", "edit", "edit", tooltip="Edit the case"),
        Binding("E", "edit('editor')", "$EDITOR", show=False, tooltip="Edit the case, or its file, in $EDITOR"),
        Binding("n", "edit('name')", "suggest name", show=False, tooltip="Suggest a descriptive name for the case"),
        Binding("D", "duplicate", "duplicate", show=False, tooltip="Duplicate the marked cases, or this one"),
        Binding("d", "remove", "remove", tooltip="Remove the marked cases, or this one"),
        Binding("X", "redact", "redact", show=False, tooltip="Erase the marked cases, or this one, from all history"),
        Binding("o", "outcomes", "outcomes", show=False, tooltip="Show always failing, newly failing or flaky cases"),
        Binding("w", "why", "why", show=False, tooltip="Show the run and the change at which the case broke"),
        Binding("t", "target", "target", show=False, tooltip="Show only the next target's outcomes"),
        Binding("i", "import", "import", tooltip="Import cases from a file"),
        Binding("c", "columns", "columns", show=False, tooltip="Edit the columns"),
        Binding("b", "blame", "blame", show=False, tooltip="Show who last changed each value, when and why"),
        Binding("escape", "all_cases", "all cases", tooltip="Show all cases, whatever their outcomes"),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self.browser = Browser(self._listing, self._preview, title="cases", markable=True, takes_conditions=True)
        self._outcomes = CaseOutcomes(self, self._show)
        self._shown_version: object = None
        self._has_checks = False

    def compose(self) -> ComposeResult:
        yield self.browser

    def reload(self) -> None:
        # A run writes all the time, and filtering many cases is slow. So this waits for an edit or a run's end.
        endings = self.workspace.runs.endings(self.current_name(self.suite))
        if (shown := (self.at, self.app.data_version(), tuple(endings.items()))) == self._shown_version:
            return
        self._has_checks = self.workspace.cases.has_checks(self.suite.name, at=self.at)
        self._outcomes.reset(shown, has_runs=bool(endings))
        self._show()
        self._shown_version = shown

    def _show(self) -> None:
        files = listed([source.path or source.name for source in self.suite.sources], 2)
        parts = ["cases", self._outcomes.title, files and f"linked to {files}", self._outcomes.keys]
        self.browser.set_title(" · ".join(filter(None, parts)))
        self.browser.reload()
        self.refresh_bindings()

    def action_outcomes(self) -> None:
        self._outcomes.next_pattern()

    def action_target(self) -> None:
        self._outcomes.next_target()

    def action_all_cases(self) -> None:
        self._outcomes.clear_pattern()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "all_cases":
            return self._outcomes.pattern is not None
        return super().check_action(action, parameters)

    def action_why(self) -> None:
        if not (self._chosen("explain") and (case := self.browser.table.current)):
            return
        if histories := self._outcomes.of(case):
            matching = [each.target for each in histories if each.pattern and each.pattern == self._outcomes.pattern]
            self.post_message(self.BreakRequested(case, self._outcomes.target or next(iter(matching), None)))
        else:
            self.app.warn("No run has an outcome for this case yet. Press r to start one.")

    def action_add(self) -> None:
        if self._can_change([]):
            self._open_form(None)

    def action_edit(self, start: Literal["form", "editor", "name"] = "form") -> None:
        if not self._chosen("edit") or not (case := self.browser.table.current):
            return
        if start == "editor" and case.source:
            if self._can_change([]):
                edit_in_source(self.app, self.suite.name, case.name)
        elif self._can_change([case]):
            self._open_form(case.name, start)

    def action_duplicate(self) -> None:
        if names := [case.name for case in self._chosen("duplicate")]:
            self._write(partial(self.workspace.cases.duplicate, self.suite.name, *names))

    def action_remove(self) -> None:
        if (chosen := self._chosen("remove")) and self._can_change(chosen):
            self._write(partial(self.workspace.cases.remove, self.suite.name, *(case.name for case in chosen)))

    def action_redact(self) -> None:
        if names := [case.name for case in self._chosen("redact")]:
            self.app.push_screen(RedactForm(self.suite.name, names))

    def action_import(self) -> None:
        if self._can_change([]):
            self.app.push_screen(ImportForm(self.suite), self._select_added)

    def action_blame(self) -> None:
        if self._chosen("blame") and (case := self.browser.table.current):
            self.app.push_screen(BlamePage(self.suite, "case", case.name, self.at))

    def action_columns(self) -> None:
        self.app.push_screen(ColumnsPage(self.suite))

    def _open_form(self, name: str | None, start: Literal["form", "editor", "name"] = "form") -> None:
        # The table may be stale, so read the case again at the operation that the form checks conflicts against.
        opened = self.workspace.history.latest()
        suite = self.workspace.suites.get(self.suite.name, at=opened)
        case = None if name is None else self.workspace.cases.get(suite.name, name, at=opened)
        form = CaseForm(suite, case, opened, in_editor=start == "editor", suggest_name=start == "name")
        self.app.push_screen(form, self._select_added)

    def _chosen(self, verb: str) -> list[CaseView]:
        if not (chosen := self.browser.table.chosen()):
            add_hint = "Press a to add one." if self.at is None else ""
            hint = "Esc clears the filter." if self._is_filtered else add_hint
            self.app.warn(f"There is no case to {verb}. {hint}")
        return chosen

    def _can_change(self, cases: list[CaseView]) -> bool:
        """True if the cases are editable. If they aren't, show a warning that says why, before any form is opened."""
        if self.suite.archived:
            why = f"The suite {self.suite.name!r} is archived. Restore it first."
        elif case := next((case for case in cases if case.source), None):
            why = f"{quoted(case.name)} is read-only: it comes from {self._path(case)}. E opens that; D copies it."
        else:
            return True
        self.app.warn(why)
        return False

    def _write(self, work: Callable[[], Edit]) -> None:
        def done(edit: Edit) -> None:
            self.browser.table.clear_marks()
            self._select_added(edit)

        self.app.write(lambda: with_undo_hint(work()), done)

    def _select_added(self, edit: Edit | None) -> None:
        """Move the cursor to the first case that an edit added, unless the list is filtered."""
        if edit and edit.added:
            self.reload()
            if not self._is_filtered:
                self.browser.table.move_to(self.browser.table.count - edit.added)

    @property
    def _is_filtered(self) -> bool:
        return bool(self.browser.text or self._outcomes.pattern)

    def _path(self, case: CaseView) -> str | None:
        return next((each.path for each in self.suite.sources if each.name == case.source), None) or case.source

    def _listing(self, text: str) -> Listing[CaseView]:
        cases, suite, outcomes = self.workspace.cases, self.suite, self._outcomes
        typed = [_column(column, beside_strips=bool(outcomes.columns)) for column in suite.columns]
        typed += [Column("checks", min_width=16)] if self._has_checks else []
        words, where = split_filter(text, (column.name for column in suite.columns))
        listing = Listing(
            columns=[
                Column("case", min_width=18),
                *outcomes.columns,
                *typed,
                *([Column("origin")] if suite.sources else []),
            ],
            cells=lambda case: _cells(suite, case, outcomes.cells(case), has_checks=self._has_checks),
            key=lambda case: case.id,
            count=partial(cases.count, suite.name, text=words, where=where, at=self.at),
            page=partial(cases.page, suite.name, text=words, where=where, at=self.at),
            index_of=partial(cases.index_of, suite.name, text=words, where=where, at=self.at),
            empty=_EMPTY if self.at is None else "The suite had no cases then.",
        )
        return outcomes.applied(listing, words, where)

    def _preview(self, case: CaseView) -> Preview:
        body = self._outcomes.preview(case)
        for column in self.suite.columns:
            body.append(one_line(column.name), "bold").append(f" {one_line(column.type)}\n", "dim")
            body.append(_full_value(case.values.get(column.name))).append("\n\n")
        if case.checks:
            body.append("Checks\n", "bold").append(_full_value(checks_text(case.checks))).append("\n\n")
        if case.must_pass:
            body.append("★ Must pass, or the gate fails.\n")
        origin = f"From {self._path(case)}, so read-only here." if case.source else "Kept in the suite."
        return Preview(case.name, body.append(literal(origin, "dim")))


def _column(column: ColumnSpec, *, beside_strips: bool) -> Column:
    # The minimum width is large, since the preview shows any columns that don't fit.
    note = "" if column.type == "string" else column.type
    return Column(column.name, note, right=column.type in _NUMBERS, min_width=20 if beside_strips else 26)


def _cells(suite: SuiteView, case: CaseView, strips: list[Cell], *, has_checks: bool) -> list[Cell]:
    values = [case.values.get(column.name) for column in suite.columns]
    values += [checks_in_brief(case.checks) or None] if has_checks else []
    origin = [Text(one_line(case.source or "suite", 40), "dim")] if suite.sources else []
    shown: list[Cell] = [Text(DASH, "dim") if value is None else as_text(value) for value in values]
    name = case_in_list(case.name)
    return [f"★ {name}" if case.must_pass else name, *strips, *shown, *origin]


def _full_value(value: Value) -> Text:
    if value is None or value == "":
        return Text(DASH if value is None else "(empty)", "dim")
    text = as_text(value, indent=2)
    shown = literal(text[:_MAX_PREVIEW_LENGTH])
    if (rest := len(text) - _MAX_PREVIEW_LENGTH) > 0:
        shown.append(f"\n… and {rest:,} more characters: `evaltrail case show` prints them all", "dim")
    return shown
