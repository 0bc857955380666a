"""The page that lists all imported runs, including those of suites that this project doesn't have."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import RunView
from evaltrail.tui.rendering import marks
from evaltrail.tui.rendering.operations import short_time
from evaltrail.tui.runs.tab import RunList
from evaltrail.tui.widgets.listing import Cell, Column
from evaltrail.tui.widgets.page import Page


class _ImportedRuns(RunList):
    columns = (
        Column("run", right=True),
        Column("suite"),
        Column("status", min_width=13),
        Column("result"),
        Column("started", min_width=11),
        Column("by", min_width=6),
    )
    empty, empty_hint = "No run has been imported.", "Press i to import a .evaltrail bundle."

    def endings(self) -> dict[int, int | None]:
        return self.workspace.runs.endings(imported=True)

    def cells(self, run: RunView) -> list[Cell]:
        started, actor = short_time(run.started).plain, run.imported.actor if run.imported else ""
        return [str(run.run), run.suite, marks.status(run), marks.result(run), started, actor]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("stop", "output")


class ImportedRunsScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.pop_screen", "back", tooltip="Return to the suites")
    ]

    def body(self) -> ComposeResult:
        yield _ImportedRuns()

    def reload(self) -> None:
        self.set_breadcrumbs(["imported runs"])
        self.query_one(RunList).show_runs()
