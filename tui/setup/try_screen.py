"""The dialog that tries a target, an evaluator or a connection on one case at a time, without recording anything."""

from functools import partial
from typing import ClassVar, TypeAlias

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from evaltrail.engine import ConnectionSpec, EvaluatorSpec, SuiteView, TargetSpec, TrialDetail
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.setup.observed_paths import ObservedPaths
from evaltrail.tui.spans.screen import SPANS_KEY, TracedTrial, open_spans
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.browser import PreviewPane
from evaltrail.tui.widgets.rich_view import RichView

Triable: TypeAlias = TargetSpec | EvaluatorSpec | ConnectionSpec


class TryScreen(Guarded, ModalScreen[TrialDetail | Exception | None]):
    """A dialog that tries a target, evaluator or connection on a case. Its result is the last trial, or an error."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "back"),
        Binding("right_square_bracket", "step(1)", "next case"),
        Binding("left_square_bracket", "step(-1)", "previous case"),
        SPANS_KEY,
    ]

    def __init__(self, suite: SuiteView, draft: Triable, replacing: str | None, observed: ObservedPaths) -> None:
        super().__init__(classes="dialog-screen")
        self._suite, self._draft, self._replacing, self._observed = suite, draft, replacing, observed
        self._view = RichView()
        self._pane = PreviewPane(self._view, classes="dialog")
        self._index = 0
        self._busy = False
        self._detail: TrialDetail | None = None

    def compose(self) -> ComposeResult:
        self._pane.border_subtitle = Text("nothing is recorded · ] next case · [ previous · esc back")
        yield self._pane

    def on_mount(self) -> None:
        self.action_step(0)

    def action_step(self, cases: int) -> None:
        if self._busy:
            return
        workspace, suite = self.workspace, self._suite
        self._index = (self._index + cases) % max(1, suite.case_count)
        case = next((case.name for case in workspace.cases.page(suite.name, self._index, 1)), None)
        self._busy = True
        self._pane.border_title = Text(f"Try {one_line(self._draft.name, 24)} on {one_line(case or 'a case', 36)}")
        self._view.update(Text("… trying", "dim"))
        trial = partial(workspace.trials.try_one, suite.name, case=case, draft=self._draft, replacing=self._replacing)
        run_in_background(self, trial, self._show)

    def _show(self, result: TrialDetail | Exception) -> None:
        self._busy = False
        if isinstance(result, Exception):
            while self.is_current and self.app.screen is not self:
                self.app.pop_screen()
            self.dismiss(result)
        else:
            self._detail = result
            self._observed.add_output(result)
            self._view.update(TrialReport(result))

    def action_spans(self) -> None:
        if (detail := self._detail) and not self._busy:
            open_spans(self.app, TracedTrial("try", lambda: detail))

    def action_back(self) -> None:
        self.dismiss(self._detail)
