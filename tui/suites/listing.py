"""The first screen, which lists every suite with its recent results."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.text.wording import counted
from evaltrail.engine import Conversion, Edit, SuiteView
from evaltrail.engine.frontend import Starter, create_demo, find_config
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.runs.imported import ImportedRunsScreen
from evaltrail.tui.suites.convert_form import ConvertedForm, ConvertForm
from evaltrail.tui.suites.forms import ApplyForm, ExportForm, NameForm, usual_suite_file
from evaltrail.tui.suites.init_form import InitForm
from evaltrail.tui.suites.rag_form import RagForm
from evaltrail.tui.suites.screen import SuiteScreen
from evaltrail.tui.suites.status import COLUMNS, SuiteStatus, SuiteStatusCache, cells, preview
from evaltrail.tui.widgets.browser import Browser
from evaltrail.tui.widgets.listing import Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.paged_table import PagedTable

_EMPTY = """No suites here yet.

{first_step}

Press a to create an empty suite, or i to apply any suite file.
Press J to judge a table of RAG answers, or I for imported runs.
Press D to write a demo project into this folder."""
_ALL_ARCHIVED = "Every suite here is archived.\n\nPress A to show them, or a to create a new one."


class SuitesScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "create", "new", tooltip="Create a suite"),
        Binding("n", "init", "init", show=False, tooltip="Write a first suite from the files in this folder"),
        Binding("e", "rename", "rename", tooltip="Rename the suite"),
        Binding("d", "archive", "archive", tooltip="Archive the suite"),
        Binding("d", "restore", "restore", tooltip="Restore the archived suite"),
        Binding("r", "run", "run", tooltip="Run the suite"),
        Binding("i", "apply", "apply", show=False, tooltip="Apply a suite file"),
        Binding("C", "convert", "convert", show=False, tooltip="Convert a promptfoo configuration"),
        Binding("J", "rag", "RAG", show=False, tooltip="Judge a table of RAG answers"),
        Binding("I", "imported", "imported runs", show=False, tooltip="List imported runs, or import one"),
        Binding("x", "export", "export", show=False, tooltip="Export the suite as a suite file"),
        Binding("A", "toggle_archived", "archived", show=False, tooltip="Show the archived suites, or hide them"),
        Binding("D", "demo", "demo", show=False, tooltip="Write a demo project into this folder"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._suites: list[SuiteView] = []
        self._shows_archived = False
        self._browser = Browser(self._listing, preview, title="suites", opens=True)

    def body(self) -> ComposeResult:
        self._statuses = SuiteStatusCache(self.workspace)
        yield self._browser

    def reload(self) -> None:
        self.set_breadcrumbs([], self.workspace.root.name)
        self._browser.reload()

    def _listing(self, text: str) -> Listing[SuiteStatus]:
        self._suites = self.workspace.suites.list(archived=True)
        active = [suite for suite in self._suites if not suite.archived]
        archived = [suite for suite in self._suites if suite.archived]
        note = f" · {len(archived):,} archived, A to {'hide' if self._shows_archived else 'show'}" if archived else ""
        if imported := len(self.workspace.runs.endings(imported=True)):
            note += f" · {counted(imported, 'imported run')}, I to list"
        self._browser.set_title(f"suites{note}")
        suites = active + archived if self._shows_archived else active
        found = [self._statuses.of(suite) for suite in suites if text.casefold() in suite.name.casefold()]
        empty = _ALL_ARCHIVED if archived else _EMPTY.format(first_step=self._first_step())
        return Listing.of(found, COLUMNS, cells, key=lambda status: status.suite.id, empty=empty)

    def _first_step(self) -> str:
        if file := usual_suite_file(self.workspace.folder):  # as in a new clone, which has no log
            return f"Press i to apply {file}."
        if config := find_config(self.workspace.folder):
            return f"Press C to convert {config}, or n to write a new suite."
        return "Press n to write one from the files in this folder."

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        if self.is_current:
            self.app.push_screen(SuiteScreen(event.item.suite))

    def on_paged_table_highlighted(self) -> None:
        self.refresh_bindings()  # `d` archives or restores, depending on the row

    @property
    def suite(self) -> SuiteView | None:
        """The suite at the cursor."""
        return status.suite if (status := self._browser.table.current) else None

    def _is_on_archived(self) -> bool:
        return bool(self.suite and self.suite.archived)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._is_on_archived() == (action == "restore") if action in ("archive", "restore") else True

    def _chosen(self, verb: str) -> SuiteView | None:
        status = self._browser.current_or_warn(f"There is no suite to {verb}. {self._first_step()}")
        return status.suite if status else None

    def _select(self, edit: Edit | None, *, then_open: bool = False) -> None:
        if edit is None:
            return
        self.reload()
        if suite := next((suite for suite in self._suites if suite.name == edit.suite), None):
            self._browser.table.select(suite.id)
            if then_open:
                self.app.push_screen(SuiteScreen(suite))

    def action_create(self) -> None:
        self.app.push_screen(NameForm(), lambda edit: self._select(edit, then_open=True))

    def action_init(self) -> None:
        def show(starter: Starter) -> None:
            if self.is_current:
                self.app.push_screen(InitForm(starter), lambda edit: self._select(edit, then_open=True))

        self.app.write(lambda: Starter(self.workspace), show)

    def action_rename(self) -> None:
        if suite := self._chosen("rename"):
            self.app.push_screen(NameForm(suite))

    def action_apply(self) -> None:
        self.app.push_screen(ApplyForm(), self._select)

    def action_convert(self) -> None:
        def converted(conversion: Conversion | None) -> None:
            if conversion:
                self.app.push_screen(ConvertedForm(conversion), lambda edit: self._select(edit, then_open=True))

        self.app.push_screen(ConvertForm(), converted)

    def action_export(self) -> None:
        if suite := self._chosen("export"):
            self.app.push_screen(ExportForm(suite), lambda file: self.notify(f"wrote {file}") if file else None)

    def action_archive(self) -> None:
        if suite := self._chosen("archive"):
            self.app.write(lambda: with_undo_hint(self.workspace.suites.archive(self.current_name(suite))))

    def action_restore(self) -> None:
        if suite := self._chosen("restore"):
            self.app.write(lambda: self.workspace.suites.restore(self.current_name(suite)))

    def action_toggle_archived(self) -> None:
        if any(suite.archived for suite in self._suites):
            self._shows_archived = not self._shows_archived
            self.reload()
        else:
            self.app.warn("No suite is archived.")

    async def action_run(self) -> None:
        if self._is_on_archived():
            self.app.warn("This suite is archived. Press d to restore it.")
        elif suite := self._chosen("run"):
            await self.app.push_screen(screen := SuiteScreen(suite))
            screen.run_cases()

    def action_rag(self) -> None:
        async def started(number: int | None) -> None:
            if number is not None:
                suite = self.workspace.suites.get(self.workspace.runs.get(number).suite)
                await self.app.push_screen(screen := SuiteScreen(suite))
                await screen.show_run(number)
                self.notify("The report is written when the run ends.")

        self.app.push_screen(RagForm(), started)

    def action_imported(self) -> None:
        self.app.push_screen(ImportedRunsScreen())

    def action_demo(self) -> None:
        if any(worker.group == "writes" for worker in self.app.workers):
            return
        if self._suites:
            # Undo doesn't delete files, so a stray key must not write the demo's files into a real project.
            self.app.warn("This folder has suites. `evaltrail demo` makes the demo in its own.")
        else:
            self.notify("Writing the demo, and running it…")
            self.app.write(lambda: create_demo(self.workspace))
