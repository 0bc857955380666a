"""The page that shows which of two sides a judge or people prefer, with each pair's outputs and reasons."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from evaltrail.domain.text.wording import counted
from evaltrail.engine import EvaltrailError, Preference, PreferredCase
from evaltrail.engine.frontend import preference_wording as wording
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.compare.preference_forms import AskForm, BackgroundJudging, VoteForm
from evaltrail.tui.compare.preference_views import PairView, outcome_mark, preference_summary
from evaltrail.tui.compare.sides import Sides
from evaltrail.tui.compare.voting import VotingScreen
from evaltrail.tui.rendering.progress import DOT, bar
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview, PreviewPane
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.rich_view import RichView

_EMPTY = (
    "Which side's outputs are better?\n"
    "Press a to ask a judge, which sees each pair in both orders.\n"
    "Press v to vote yourself, without seeing whose output is whose."
)
_POLL_SECONDS = 0.2
_VALUE_LIMIT = 8_000
_BAR_WIDTH = 16
_TALL_HEIGHT = 28


class PreferenceScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "ask", "ask a judge", tooltip="Ask a model which output is better, or have it go on"),
        Binding("v", "vote", "vote", tooltip="Vote on each pair, without seeing whose output is whose"),
        Binding("t", "next_result", "next result", tooltip="Show the result of another judge or criterion"),
        Binding("s", "stop", "stop", tooltip="Stop asking the judge. Its answers are kept"),
        Binding("escape", "dismiss", "back", tooltip="Return to the comparison"),
    ]

    def __init__(self, suite: str, sides: Sides) -> None:
        super().__init__()
        self._suite, self._sides = suite, sides
        self._results: list[Preference] = []
        self._chosen: str | None = None
        """The id of the result to show. The default is the newest one."""
        self._listed: str | None = None
        self._empty = "Reading…"
        self._judging: BackgroundJudging | None = None
        self._reader: BackgroundReader[list[Preference] | str] = BackgroundReader(self, self.reload)
        self._summary, self._progress = RichView(), RichView()
        self._top = Vertical(self._summary, classes="pane", id="preference")
        self._browser: Browser[PreferredCase] = Browser(self._listing, self._preview, title="cases")
        self._top.display = self._progress.display = False

    @property
    def _shown(self) -> Preference | None:
        return next((each for each in self._results if each.id == self._chosen), next(iter(self._results), None))

    def body(self) -> ComposeResult:
        yield from (self._progress, self._top, self._browser)

    def on_mount(self) -> None:
        sides = " → ".join(f"{side.run}:{side.target}" for side in self._sides)
        self.set_breadcrumbs([self._suite, "pairwise judging"], sides)
        self.set_interval(_POLL_SECONDS, self._follow_judging)
        self.watch(self, "focused", self._show_summary, init=False)

    def on_resize(self) -> None:
        self._show_summary()

    def on_unmount(self) -> None:
        if self._judging:
            self._judging.cancel.set()
            self.app.notify("The judge is no longer asked. Its answers are kept, and asking again goes on.")

    def reload(self) -> None:
        found = self._reader.get(self._sides, self.workspace.stamp(), self._read)
        if found is not None and found is not self._results:
            self._results, self._empty = ([], found) if isinstance(found, str) else (found, _EMPTY)
            self._show()

    def _read(self) -> list[Preference] | str:
        try:
            return self.workspace.preferences.list(*self._sides)
        except EvaltrailError as error:
            return error.message

    def _show(self) -> None:
        id, table = self._shown.id if self._shown else None, self._browser.table
        # New answers reorder the cases, so a cursor that was never moved stays at the top.
        self._browser.reload(keep=id == self._listed and table.cursor > 0)
        self._listed = id
        self._show_summary()
        self.refresh_bindings()

    def _show_summary(self) -> None:
        shown, tall = self._shown, self.size.height >= _TALL_HEIGHT
        self._top.display = bool(shown) and (tall or not isinstance(self.focused, PreviewPane))
        if shown:
            self._summary.update(preference_summary(shown, with_settings=tall))
            self._top.border_title = Text(f"judged by {one_line(wording.judge_name(shown), 50)}", "bold")
            place = [each.id for each in self._results].index(shown.id) + 1
            self._top.border_subtitle = f"t result {place} of {len(self._results)}" if self._results[1:] else ""

    def _listing(self, text: str) -> Listing[PreferredCase]:
        shown, wanted = self._shown, text.casefold()
        names, cases = (wording.side_names(shown), shown.cases) if shown else (("", ""), [])
        beside = bool(shown and shown.agreement.cases)
        columns = [Column("case"), Column("judge" if beside else "result"), *([Column("person")] if beside else [])]

        def cells(case: PreferredCase) -> list[Cell]:
            row: list[Cell] = [case.case, outcome_mark(case.outcome, names)]
            return [*row, outcome_mark(case.person, names) if case.person else ""] if beside else row

        if wanted:
            cases = [case for case in cases if wanted in case.case.casefold() or wanted == case.outcome]
        return Listing.of(cases, columns, cells, key=lambda case: case.key, empty=self._empty)

    def _preview(self, case: PreferredCase) -> Preview:
        if not (shown := self._shown):
            return Preview("", "")
        if shown.model is None and case.outcome == "pending":
            return Preview(case.case, Text("The outputs stay hidden until the pair has a vote. v goes on.", "dim"))
        try:
            detail, names = self.workspace.preferences.detail(shown, case), wording.side_names(shown)
        except EvaltrailError as error:
            return Preview(case.case, literal(error.message))
        return Preview(detail.case, PairView(names, wording.detail_rows(detail, names, _VALUE_LIMIT)))

    def _follow_judging(self) -> None:
        if not (judging := self._judging):
            return
        if judging.result.done():
            self._judging = None
            self._announce(judging)
            self.reload()
            self._show()
        elif progress := judging.progress:
            verb = "stopping" if judging.cancel.is_set() else "judging"
            counts = Text.assemble(
                bar(progress.done, progress.total, _BAR_WIDTH), f" {progress.done:,}/{progress.total:,}"
            )
            errors = f"! {counted(progress.errors, 'error')}" if progress.errors else ""
            notes = [Text(progress.spent), Text(errors, "yellow"), literal(progress.waiting or "", "yellow")]
            notes.append(Text("s stops", "dim"))
            self._progress.update(
                Text.assemble(" ", ("▶ ", "cyan"), f"{verb}  ", DOT.join(filter(None, [counts, *notes])))
            )
        self._progress.display = bool(self._judging)

    def _announce(self, judging: BackgroundJudging) -> None:
        if error := judging.result.exception():
            self.app.report(error)
            return
        result = judging.result.result()
        self._chosen = result.id
        if result.stopped:
            self.app.warn_all([f"The judging stopped. {result.stopped} Its answers are kept, and a goes on."])
        else:
            self.notify(f"The judge was asked {counted(result.calls, 'question')}.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return {"stop": bool(self._judging), "next_result": len(self._results) > 1}.get(action, True)

    def action_ask(self) -> None:
        def begun(judging: BackgroundJudging | None) -> None:
            if judging:
                self._judging, self._chosen = judging, None
                self._follow_judging()
                self.refresh_bindings()

        if self._judging:
            self.app.warn("A judge is being asked already. s stops it.")
        else:
            self.app.push_screen(AskForm(self.workspace.suites.get(self._suite), self._sides, self._shown), begun)

    def action_stop(self) -> None:
        if self._judging:
            self._judging.cancel.set()

    def action_vote(self) -> None:
        def begin(votes: Preference | None) -> None:
            if votes:
                # A judge's result stays, since it is the one that shows the agreement with these votes.
                judged = (each for each in (self._shown, *self._results) if each and each.model)
                self._chosen = next((each.id for each in judged if each.criterion == votes.criterion), votes.id)
                queue = self.workspace.preferences.queue(votes)
                self.app.push_screen(VotingScreen(self._suite, self._sides, votes, queue))

        self.app.push_screen(VoteForm(self._sides, self._shown), begin)

    def action_next_result(self) -> None:
        if shown := self._shown:
            self._chosen = next_item([each.id for each in self._results], shown.id)
            self._show()
