"""The Compare tab, which compares two runs or targets: it shows the verdict, its causes and the cases."""

from typing import Any, ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from evaltrail.engine import ComparedSlice, Comparison, RunView, SuiteView
from evaltrail.engine.frontend import COMPARISON_FORMATS
from evaltrail.engine.frontend import comparison_wording as wording
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.compare.cases import ComparedCases
from evaltrail.tui.compare.causes import CauseRow, CauseSummary, cause_listing, cause_preview
from evaltrail.tui.compare.loading import ExplanationResult, load_comparison, load_explanation
from evaltrail.tui.compare.picker import SidePicker
from evaltrail.tui.compare.preferences import PreferenceScreen
from evaltrail.tui.compare.sides import ChosenSide, Sides, latest_sides, pairs_of, sides_of_run
from evaltrail.tui.compare.slices import ComparedSlices
from evaltrail.tui.compare.verdict import MetricComparisonTable, VerdictSummary
from evaltrail.tui.export_forms import BaseExportForm, ExportResult
from evaltrail.tui.spans.screen import SPANS_KEY, open_spans
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import TWO_PANE_WIDTH, Browser, Preview, PreviewPane
from evaltrail.tui.widgets.rich_view import RichView
from evaltrail.tui.widgets.slice_page import SLICES_KEY
from evaltrail.tui.widgets.tabbed_page import Tab

_View = Literal["cases", "causes", "metrics"]
_EMPTY = "Comparing takes two complete runs, or one of two targets.\nPress r to run the suite."
_EMPTY_THEN = "There was nothing to compare yet.\nPress > to step on."
_CAUSES = "causes · c lists its cases · o goes to its operation"
_TALL_HEIGHT = 26
_MAX_INLINE_METRICS = 5
_ROWS_WITHOUT_METRICS = 27


class CompareTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "operation", "operation", tooltip="Go to the cause's operation in the history"),
        Binding("c", "moved", "its cases", tooltip="List the cases that this cause moved"),
        Binding("w", "view('causes')", "why", tooltip="List why the score moved, or return to the cases"),
        SLICES_KEY,
        Binding("n", "regression(1)", "regression", tooltip="Go to the next regression"),
        Binding("N", "regression(-1)", "previous", show=False, tooltip="Go to the previous regression"),
        Binding("f", "pick(0)", "first", show=False, tooltip="Pick the first side: a run and a target"),
        Binding("s", "pick(1)", "second", show=False, tooltip="Pick the second side"),
        Binding("m", "view('metrics')", "metrics", tooltip="Show the metrics and all caveats, or return to the cases"),
        Binding("t", "target", "target", show=False, tooltip="Compare the next target"),
        Binding("S", "swap", "swap", show=False, tooltip="Swap the two sides"),
        Binding("x", "export", "export", tooltip="Write the comparison to a file"),
        Binding("P", "prefer", "prefer", tooltip="Ask a judge which side's outputs are better, or vote blind"),
        Binding("plus", "more", "more", show=False, tooltip="Show more of this case's long values"),
        SPANS_KEY,
        Binding("escape", "back", "all cases", tooltip="Return to all the cases"),
    ]
    read_only_actions = (
        "operation",
        "moved",
        "view",
        "regression",
        "pick",
        "target",
        "swap",
        "more",
        "spans",
        "slices",
        "back",
    )

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self._sides: Sides | None = None
        self._picked = False
        """True once the user has chosen what to compare. Until then, the tab compares the latest runs."""
        self._runs: list[RunView] = []
        self._passed_over: list[int] = []
        """The numbers of the runs between the two compared runs that lack some of the second run's cases."""
        self._state: object = None
        self._view: _View = "cases"
        self._comparing: BackgroundReader[Comparison | str] = BackgroundReader(self, self._show)
        self._explaining: BackgroundReader[ExplanationResult] = BackgroundReader(self, self._show)
        self._cases = ComparedCases(self, self.workspace)
        self._causes: Browser[CauseRow] = Browser(
            lambda text: cause_listing(self._cases.why, text), self._preview_cause, title=_CAUSES, id="causes"
        )
        self._verdict, self._why, self._metrics = RichView(), RichView(), RichView()
        self._verdict_pane = Vertical(self._verdict, classes="pane", id="verdict")
        self._why_pane = Vertical(self._why, classes="pane", id="why")
        self._top = Horizontal(self._verdict_pane, self._why_pane, id="top")
        self._metric_pane = PreviewPane(self._metrics, classes="pane", id="metrics")
        self._why_pane.border_title, self._metric_pane.border_title = "why it moved", "metrics"

    def compose(self) -> ComposeResult:
        yield from (self._top, self._metric_pane, self._cases.browser, self._causes)

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._arrange, init=False)

    def on_resize(self) -> None:
        self._arrange()

    def take_focus(self) -> None:
        table = self._cases.browser.table if self._view == "cases" else self._causes.table
        self._arrange()
        self.screen.set_focus(self._metric_pane if self._view == "metrics" else table)

    def show_run(self, run: RunView) -> None:
        if sides := sides_of_run(self.workspace, self.suite.name, run):
            self.set_sides(sides)
        else:
            self.app.warn(f"There is nothing to compare run {run.run} with. r runs the suite again.")

    def reload(self) -> None:
        runs = self.workspace.runs
        endings = runs.endings(self.suite.name) | runs.endings(imported=True)
        if (state := (endings, self.app.data_version(), self.at)) != self._state:
            self._state = state
            gone = any(run.run not in endings or run.operation > (self.at or run.operation) for run in self._runs)
            self._picked = self._picked and not gone
            if not self._picked:
                self._sides = latest_sides(self.workspace, self.suite.name, self.at)
            self._runs = []
        self._show()

    def set_sides(self, sides: Sides) -> None:
        self._sides, self._picked, self._runs = sides, True, []
        self._show()

    def _show(self) -> None:
        sides, cases, workspace = self._sides, self._cases, self.workspace
        found: Comparison | str | None = _EMPTY if self.at is None else _EMPTY_THEN
        why = None
        if sides:
            if not self._runs or any(run.status == "running" for run in self._runs):
                self._runs = [workspace.runs.get(side.run) for side in sides]
                self._passed_over = workspace.runs.passed_over(sides[1].run, since=sides[0].run)
            version = self.app.data_version(), *((run.scored, run.finished) for run in self._runs)
            found = self._comparing.get(sides, version, lambda: load_comparison(workspace, sides))
            if isinstance(found, Comparison):
                why = self._explaining.get(sides, version, lambda: load_explanation(workspace, sides))
        comparison = found if isinstance(found, Comparison) else None
        empty = found if isinstance(found, str) else "Comparing…"
        if comparison is cases.comparison and why is cases.why and empty == cases.empty:
            return
        if why is not cases.why and _cause_names(why) != _cause_names(cases.why):
            cases.cause = None
        if not (keep := _same_sides(comparison, cases.comparison)):
            cases.slice = None
        cases.comparison, cases.why, cases.empty = comparison, why, empty
        cases.browser.reload(keep=keep)
        self._causes.reload(keep=keep)
        if comparison is None and self._view != "cases":
            self._open("cases")
        self._arrange()
        self.refresh_bindings()

    def _arrange(self) -> None:
        """Show the Compare tab's panes that fit the screen. The user opens a hidden one by pressing `w` or `m`."""
        if not self.display:
            return
        comparison, view, (width, height) = self._cases.comparison, self._view, self.size
        wide, tall = width >= TWO_PANE_WIDTH, height >= _TALL_HEIGHT
        reading = isinstance(self.screen.focused, PreviewPane) and view != "metrics"
        self._top.display = comparison is not None and not reading
        self._why_pane.display = wide
        self._cases.browser.display, self._causes.display = view == "cases", view == "causes"
        beside = comparison is not None and 0 < len(comparison.metrics) <= height - _ROWS_WITHOUT_METRICS
        self._metric_pane.display = view == "metrics" or (beside and view == "cases" and not reading)
        self._metric_pane.can_focus = view == "metrics"
        self._metric_pane.set_class(view == "metrics", "-whole")
        if comparison is None:
            return
        verdict = VerdictSummary(comparison, with_chart=wide or tall, passed_over=self._passed_over)
        why = CauseSummary(self._cases.why, 6 if wide or tall else 3)
        # With no pass rate there is nothing to explain, and the metrics take the explanation's place.
        unrated = comparison.unscored and not comparison.paired and not beside
        below = MetricComparisonTable(comparison) if unrated and len(comparison.metrics) <= _MAX_INLINE_METRICS else why
        stacked = Group(verdict, Text(), below) if tall else Group(verdict, below)
        self._verdict.update(verdict if wide or view == "metrics" else stacked)
        self._why.update(why)
        # Side by side, both panes get the height of the taller one.
        room = self.app.console_options.update(width=width // 2 - 4, height=None)
        lines = max(len(self.app.console.render_lines(part, room)) for part in (verdict, why)) if wide else 0
        self._verdict_pane.styles.height = self._why_pane.styles.height = lines + 2 if wide else None
        self._metrics.update(MetricComparisonTable(comparison, with_evidence=view == "metrics"))
        title = wording.title(comparison, known_suite=self.suite.name)
        self._verdict_pane.border_title = Text(one_line(title, 200), "bold")
        pairs = self._pairs()
        keys = ["f s pick sides", "S swap"]
        if self._sides in pairs and len(pairs) > 1:
            keys.append(f"t target {pairs.index(self._sides) + 1} of {len(pairs)}")
        self._verdict_pane.border_subtitle = " · ".join(keys)

    def _pairs(self) -> list[Sides]:
        return pairs_of(self._runs[0], self._runs[1], self._sides[0].target) if self._sides and self._runs else []

    def _preview_cause(self, row: CauseRow) -> Preview:
        why = self._cases.why
        return cause_preview(row, why.explanation) if why and why.explanation else Preview("", "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.is_blocked(action) or self._sides is None:
            return False
        allowed = {
            "operation": self._view == "causes",
            "moved": self._view == "causes",
            "regression": self._view == "cases",
            "more": self._view == "cases",
            "back": self._view != "cases" or self._cases.cause is not None or self._cases.slice is not None,
            "slices": self._cases.comparison is not None,
            "view": self._cases.comparison is not None,
            "target": any(pair != self._sides for pair in self._pairs()),
        }
        return allowed.get(action, True)

    def _open(self, view: _View) -> None:
        self._view = view
        for browser in (self._cases.browser, self._causes):
            browser.remove_class("-detail")
        if self.display:
            self.take_focus()
        self.refresh_bindings()

    def action_view(self, view: _View) -> None:
        self._open("cases" if view == self._view else view)

    def action_back(self) -> None:
        if self._view == "cases":
            self._cases.cause = self._cases.slice = None
            self._cases.browser.reload()
        self._open("cases")

    def action_moved(self) -> None:
        if not (row := self._causes.table.current) or not row.cause.case_count:
            self.app.warn("There is no case that it moved.")
            return
        self._cases.cause, self._cases.slice = row.position, None
        self._cases.browser.clear_filter()
        self._cases.browser.reload(keep=False)
        self._open("cases")

    def action_slices(self) -> None:
        def show(chosen: ComparedSlice) -> None:
            self._cases.show_slice(chosen)
            self._open("cases")

        if comparison := self._cases.comparison:
            self.app.push_screen(ComparedSlices(comparison, self._cases.slice, show, self.at))

    def action_operation(self) -> None:
        if (row := self._causes.table.current) and row.operation:
            self.app.call_later(self.app.show_operation, row.operation.operation)
        else:
            self.app.warn("No operation is behind this cause.")

    def action_regression(self, step: int) -> None:
        if not self._cases.step_regression(step):
            self.notify("No case listed here regressed.")

    def action_more(self) -> None:
        if not self._cases.show_more():
            self.notify("A screen shows no more. The rest is in: evaltrail run results RUN --json")

    def action_spans(self) -> None:
        if self._view == "cases" and (trials := self._cases.traced_trials()):
            open_spans(self.app, *trials)
        else:
            self.app.warn("Select a case to see its spans.")

    def action_pick(self, side_index: int) -> None:
        if not (sides := self._sides):
            return

        def on_pick(side: ChosenSide) -> None:
            other = sides[side_index] if side == sides[1 - side_index] else sides[1 - side_index]
            self.set_sides((other, side) if side_index else (side, other))

        self.app.push_screen(SidePicker(self.suite.name, sides, at=self.at, side_index=side_index, on_pick=on_pick))

    def action_swap(self) -> None:
        if self._sides:
            self.set_sides((self._sides[1], self._sides[0]))

    def action_target(self) -> None:
        pairs = self._pairs()
        self.set_sides(next_item(pairs, self._sides))

    def action_prefer(self) -> None:
        if self._sides:
            self.app.push_screen(PreferenceScreen(self.suite.name, self._sides))

    def action_export(self) -> None:
        if self._sides:
            self.app.push_screen(ComparisonForm(self.suite.name, self._sides))


def _cause_names(why: ExplanationResult | None) -> list[str]:
    return [cause.what for cause in why.explanation.causes] if why and why.explanation else []


def _same_sides(one: Comparison | None, other: Comparison | None) -> bool:
    return one is not None and other is not None and (one.runs, one.targets) == (other.runs, other.targets)


class ComparisonForm(BaseExportForm):
    def __init__(self, suite: str, sides: Sides) -> None:
        first, second = sides
        stem = f"{first.run} vs {second.run}" if first.run != second.run else f"{first.target} vs {second.target}"
        super().__init__("Export the comparison", f"{suite} {stem}", COMPARISON_FORMATS)
        self._sides = sides

    def write(self, file: str, values: dict[str, Any], *, replace: bool) -> ExportResult:
        done = self.workspace.runs.export_comparison(*self._sides, file, replace=replace)
        return f"The comparison is written to {done.file}.", done.warnings
