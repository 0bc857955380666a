"""The page on which a person votes on pairs of outputs, one key a pair, without seeing whose output is whose."""

from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from evaltrail.engine import BlindPair, Preference, PreferredCase, Refused, Vote
from evaltrail.engine.frontend import preference_wording as wording
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.app import error_text
from evaltrail.tui.compare.preference_views import PairView
from evaltrail.tui.compare.sides import Sides
from evaltrail.tui.rendering.progress import bar
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import PreviewPane
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.rich_view import RichView
from evaltrail.tui.widgets.typeahead import TypeaheadGuard

_BAR_WIDTH = 16
# A voter judges the whole output, so this limit is much higher than a preview's.
_VALUE_LIMIT = 50_000
_VOTE_WORDS = {"left": "1 is better", "right": "2 is better", "tie": "a tie"}


class VotingScreen(Page):
    AUTO_FOCUS = "PreviewPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "vote('left')", "left", tooltip="Vote that the left output is better"),
        Binding("2", "vote('right')", "right", tooltip="Vote that the right output is better"),
        Binding("equals_sign", "vote('tie')", "tie", tooltip="Vote that neither is better"),
        Binding("d", "vote(None)", "take back", show=False, tooltip="Take back this pair's vote"),
        Binding("left_square_bracket", "step(-1)", "previous", tooltip="Go back a pair, to see or correct its vote"),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Go on without a vote"),
        Binding("escape", "dismiss", "result", tooltip="See the result. The vote can be taken up again"),
    ]

    def __init__(self, suite: str, sides: Sides, votes: Preference, queue: list[PreferredCase]) -> None:
        super().__init__()
        self._suite, self._sides, self._votes, self._queue = suite, sides, votes, queue
        self._voted = {case.key for case in self._queue if case.person}
        self._place = self._next_waiting(-1)
        """The index of the pair on screen. It is the queue's length at its end."""
        self._pair: BlindPair | None = None
        self._unsaved = 0
        self._note = Text()
        self._typeahead = TypeaheadGuard(self)
        self._reader: BackgroundReader[tuple[object, Preference]] = BackgroundReader(self, self.reload)
        self._progress, self._view = Static(id="review-progress"), RichView()
        self._pane = PreviewPane(self._view, classes="pane")

    def body(self) -> ComposeResult:
        yield from (self._progress, self._pane)

    def on_mount(self) -> None:
        self.set_breadcrumbs([self._suite, "pairwise judging", "blind vote"])

    def reload(self) -> None:
        version = self.app.data_version()
        read = partial(self.workspace.preferences.votes, *self._sides, self._votes.criterion)
        read_at, votes = self._reader.get(self._sides, version, lambda: (version, read())) or (None, None)
        # A stale result would ask again for the votes that were given after it was read.
        if votes and read_at == version and not self._unsaved:
            before, self._voted = self._voted, {case.key for case in votes.cases if case.person}
            if undone := before - self._voted:
                places = (place for place, case in enumerate(self._queue) if case.key in undone)
                self._go_to(next(places, self._place), Text("This pair's vote was taken back.", "dim"))
        self._show()

    def _show(self) -> None:
        total, self._pair = len(self._queue), None
        done = sum(case.key in self._voted for case in self._queue)
        line = Text.assemble(bar(done, total, _BAR_WIDTH), f" {done:,} of {total:,} voted on  ", self._note)
        criterion = Text.assemble(("Which is better? ", "bold"), one_line(self._votes.criterion))
        self._progress.update(Text("\n").join([line, criterion]))
        if self._place < total:
            self._view.update(self._read_pair(self._queue[self._place]))
        else:
            self._pane.border_title, self._pane.border_subtitle = "the end of the pairs", ""
            self._view.update(self._end_text(total - done))
        self._typeahead.show(self._place)

    def _read_pair(self, case: PreferredCase) -> RenderableType:
        self._pane.border_title = Text(one_line(case.case, 200))
        self._pane.border_subtitle = position = f"{self._place + 1:,} of {len(self._queue):,}"
        try:
            self._pair = pair = self.workspace.preferences.blind(self._votes, case)
        except Refused as refusal:
            self._pane.border_title = ""
            return literal(f"{refusal.message} ] goes on.")
        if pair.vote:
            self._pane.border_subtitle = f"voted: {_VOTE_WORDS[pair.vote]} · {position}"
        return PairView(("1", "2"), wording.blind_rows(pair, _VALUE_LIMIT))

    def _end_text(self, waiting: int) -> Text:
        if waiting:
            head, keys = f"Still to vote on: {waiting:,}.", "] goes to the first of them, and Esc shows the result."
        elif self._queue:
            head, keys = "Every pair has a vote.", "Esc shows the result, and [ goes back."
        else:
            head, keys = "There is nothing to vote on: no case has two different outputs.", "Esc goes back."
        return Text.assemble("\n", (head, "bold"), f"\n{keys}")

    def _next_waiting(self, after: int) -> int:
        later = range(after + 1, len(self._queue))
        return next((place for place in later if self._queue[place].key not in self._voted), len(self._queue))

    def _go_to(self, place: int, note: Text | None = None) -> None:
        self._place, self._note = place, note or Text()
        self._show()
        self._pane.scroll_home(animate=False)

    def action_step(self, by: int) -> None:
        if (place := self._place + by) < 0:
            self.app.warn("This is the first pair.")
        else:
            self._go_to(self._next_waiting(-1) if place > len(self._queue) else place)

    def action_vote(self, vote: Vote | None) -> None:
        pair, place = self._pair, self._place
        if not pair:
            self.app.warn("There is no pair here to vote on.")
            return
        if not self._typeahead.accepts(place):
            self._note = Text("! That key came before the pair could be read.", "yellow")
            self._show()
            return
        app, preferences = self.app, self.workspace.preferences

        def write() -> None:  # It returns no `Edit`, whose toast would cover the next pair.
            preferences.vote(pair, vote)

        def ended(error: Exception | None) -> None:
            self._unsaved -= 1
            if error:
                app.notify(f"The vote on {pair.case[:60]} was not saved. {error_text(error)}", severity="error")

        self._unsaved += 1
        app.write(write, ended, ended, in_order=True)
        if vote:
            self._voted.add(self._queue[place].key)
            self._go_to(self._next_waiting(place), Text(f"Last vote: {_VOTE_WORDS[vote]}. u undoes it.", "dim"))
        else:
            self._voted.discard(self._queue[place].key)
            self._go_to(place, Text("The vote is taken back.", "dim"))
