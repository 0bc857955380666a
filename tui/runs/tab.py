"""The Runs tab: a suite's runs, newest first, with a summary of the one under the cursor."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from evaltrail.domain.results.figures import DASH
from evaltrail.domain.stats.histogram import Histogram
from evaltrail.engine import Import, RunView
from evaltrail.presentation.times import local_time
from evaltrail.tui.erasure import PruneForm
from evaltrail.tui.matrix.screen import MATRIX_KEY
from evaltrail.tui.rendering import marks
from evaltrail.tui.rendering.run_summary import RunSummary
from evaltrail.tui.runs.actions import RunActions
from evaltrail.tui.runs.forms import BundleImportForm, DeleteForm
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.paged_table import PagedTable
from evaltrail.tui.widgets.tabbed_page import Tab

_COLUMNS = (
    Column("run", right=True),
    Column("status", min_width=13),
    Column("result"),
    Column("started", min_width=11),
    Column("ended", min_width=5),
    Column("data file", min_width=6),
)


class RunList(RunActions, Vertical):
    """A list of runs with the keys that act on them. A subclass implements `endings` to say which runs are listed."""

    columns: ClassVar[tuple[Column, ...]] = _COLUMNS
    empty, empty_hint = "No runs yet.", "Press r to start one."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("C", "compare", "compare", tooltip="Compare the run with its baseline, or the run before"),
        Binding("exclamation_mark", "run_failures", "rerun failed", show=False, tooltip="Run the failed cases again"),
        MATRIX_KEY,
        Binding("x", "export", "export", tooltip="Write the run to a file"),
        Binding("i", "import", "import", tooltip="Import a run from a bundle"),
        Binding("a", "output", "add to output", show=False, tooltip="Add the run's trials to the suite's output"),
        Binding("v", "view", "view suite", show=False, tooltip="View the suite as it stood for this run"),
        Binding("s", "stop", "stop", tooltip="Stop the run"),
        Binding("R", "rescore", "rescore", show=False, tooltip="Score the run's outputs under today's evaluators"),
        Binding("c", "resume", "resume", show=False, tooltip="Resume the run, or retry its errors"),
        Binding("X", "prune", "prune", show=False, tooltip="Erase old runs' traces, to give their space back"),
        Binding("d", "delete", "delete", tooltip="Delete the run"),
    ]

    def __init__(self) -> None:
        super().__init__(classes="runs")
        self._browser: Browser[RunView] = Browser(self._listing, self._preview, title="runs", opens=True)
        self._ended_cache: dict[tuple[int, int], RunView] = {}
        self._data_version: object = None
        self._histograms: BackgroundReader[dict[str, dict[str, Histogram]]] = BackgroundReader(self, self.show_runs)

    def compose(self) -> ComposeResult:
        yield self._browser

    def endings(self) -> dict[int, int | None]:
        raise NotImplementedError

    def cells(self, run: RunView) -> list[Cell]:
        started, ended = local_time(run.started), local_time(run.finished)
        day = len("2026-01-05 ")
        ended = ended[day:] if ended[:day] == started[:day] else ended.partition("-")[2] or DASH
        status = marks.status(run)
        if run.status == "running":
            status.append(f" {run.scored * 100 // run.trials}%")
        data = Text("imported", "magenta") if run.imported else ", ".join(run.data_files) or DASH
        return [str(run.run), status, marks.result(run), started.partition("-")[2], ended, data]

    def show_runs(self) -> None:
        self._browser.reload()

    def open_run(self, number: int) -> None:
        self.show_runs()
        self._browser.table.select(number)
        self.app.push_screen(RunScreen(self.workspace.runs.get(number)))

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        event.stop()
        self.open_run(event.item.run)

    def _listing(self, text: str) -> Listing[RunView]:
        runs = self.workspace.runs
        endings = self.endings()
        # A redaction may have erased the reason that a cached run gives for its failure.
        if (data_version := self.app.data_version()) != self._data_version:
            self._data_version, self._ended_cache = data_version, {}

        def view(number: int) -> RunView:
            """Return a run, cached if it has ended, because the list reloads five times a second during a run."""
            if (ending := endings[number]) is None:
                return runs.get(number)
            if (number, ending) not in self._ended_cache:
                self._ended_cache[number, ending] = runs.get(number)
            return self._ended_cache[number, ending]

        numbers = [number for number in endings if not text or text.casefold() in _search_text(view(number))]
        return Listing(
            columns=self.columns,
            cells=self.cells,
            key=lambda run: run.run,
            count=numbers.__len__,
            page=lambda offset, limit: [view(number) for number in numbers[offset : offset + limit]],
            index_of={number: index for index, number in enumerate(numbers)}.get,
            empty=f"{self.empty}\n{self.empty_hint}",
        )

    def _preview(self, run: RunView) -> Preview:
        trials = self.workspace.trials
        histograms = self._histograms.get(run.run, run.scored, lambda: trials.histograms(run.run))
        return Preview(f"run {run.run}", RunSummary(run, histograms or {}))

    def chosen_run(self) -> RunView | None:
        return self._browser.current_or_warn(f"There is no run here. {self.empty_hint}")

    def action_import(self) -> None:
        def imported(done: Import | None) -> None:
            if done and done.run in self.endings():
                self.show_runs()
                self._browser.table.select(done.run)
            elif done and done.changed:  # the run belongs to another suite
                self.open_run(done.run)

        self.app.push_screen(BundleImportForm(), imported)

    def action_prune(self) -> None:
        if run := self.chosen_run():
            self.app.push_screen(PruneForm(run))

    def action_delete(self) -> None:
        if run := self.chosen_run():
            self.app.push_screen(DeleteForm(run))


class RunsTab(Tab, RunList):
    def endings(self) -> dict[int, int | None]:
        return self.workspace.runs.endings(self.suite.name)

    def reload(self) -> None:
        self.show_runs()


def _search_text(run: RunView) -> str:
    tags = (f"{name}={value}" for name, value in run.tags.items())
    words = [str(run.run), run.status, marks.gate(run).plain, local_time(run.started), run.commit or "", *tags]
    words += ["imported", run.suite, run.imported.actor] if run.imported else []
    return "\n".join([*words, *run.data_files, *(target.name for target in run.targets)]).casefold()
