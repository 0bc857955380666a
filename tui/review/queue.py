"""The review queue, which shows a random sample of trials one by one, hiding each one's scores until it is labelled."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from evaltrail.domain.events.reviews import Verdict
from evaltrail.engine import Queue, RunView, TrialKey, TrialView
from evaltrail.engine.frontend import review_wording as wording
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.rendering.progress import bar
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.review.forms import SampleForm
from evaltrail.tui.review.labelling import TOO_QUICK, LabellingPage, label_keys
from evaltrail.tui.spans.screen import SPANS_KEY, open_spans, stored_trial
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import PreviewPane
from evaltrail.tui.widgets.rich_view import RichView

_BAR_WIDTH = 16
# A reviewer judges the whole output, so this limit is much higher than a preview's.
_VALUE_LIMIT = 50_000


class QueueScreen(LabellingPage):
    AUTO_FOCUS = "PreviewPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        *label_keys(show=True),
        Binding("left_square_bracket", "step(-1)", "previous", tooltip="Go back a trial, to see or correct its label"),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Go on without a label"),
        Binding("a", "enlarge", "enlarge", show=False, tooltip="Add cases to the sample"),
        SPANS_KEY,
        Binding("escape", "dismiss", "leave", tooltip="Leave the queue. It can be taken up again"),
    ]

    def __init__(self, run: RunView, queue: Queue) -> None:
        super().__init__(run)
        self._queue, self._waiting = queue, set(queue.waiting)
        self._key = next(iter(queue.waiting), None)
        """The key of the trial on screen, or None at the end of the queue."""
        self._trial: TrialView | None = None
        self._labelled_here: set[TrialKey] = set()
        """The trials labelled on this screen. If such a label is undone, the queue returns to its trial."""
        self._note = Text()
        self._shown: object = None
        self._progress, self._view = Static(id="review-progress"), RichView()
        self._pane = PreviewPane(self._view, classes="pane")
        self._reader: BackgroundReader[tuple[object, Queue | None]] = BackgroundReader(self, self.reload)

    @property
    def trial(self) -> TrialView | None:
        return self._trial

    def body(self) -> ComposeResult:
        yield self._progress
        yield self._pane

    def on_mount(self) -> None:
        self.set_breadcrumbs([self.run.suite, f"run {self.run.run}", "review"])

    def reload(self) -> None:
        data_version, reviews = self.app.data_version(), self.workspace.reviews
        latest = self._reader.get(self.run.id, data_version, lambda: (data_version, reviews.queue(self.run.id)))
        read_at, queue = latest or (None, None)
        # A stale queue would ask again for the labels that were given after it was read.
        if queue and read_at == data_version and not self.unsaved:
            self._queue, self._waiting = queue, set(queue.waiting)
            if self._key and self._key not in queue.keys:
                self._key = next(iter(queue.waiting), None)
            if undone := next((key for key in queue.waiting if key in self._labelled_here), None):
                self._labelled_here -= self._waiting
                self._go_to(undone, Text("This trial's label was taken back.", "dim"))
        self._show()

    def _show(self) -> None:
        key, keys = self._key, self._queue.keys
        self._show_progress()
        if (shown := (key, self.app.data_version(), len(self._waiting))) == self._shown:
            return
        self._shown, self._trial = shown, None
        if key is None:
            self._pane.border_title, self._pane.border_subtitle = "the end of the queue", ""
            self._view.update(self._end_text())
        else:
            if not (detail := self.read_or_close(lambda: self.workspace.trials.get(self.run.id, key))):
                return
            self._trial = detail.trial
            self._pane.border_title = Text(one_line(detail.trial.case, 200))
            self._pane.border_subtitle = f"{keys.index(key) + 1:,} of {len(keys):,}"
            self._view.update(TrialReport(detail, _VALUE_LIMIT, blind=not detail.trial.label))
        self.typeahead.show(key)

    def _show_progress(self) -> None:
        total = len(self._queue.keys)
        done = total - len(self._waiting)
        line = Text.assemble(bar(done, total, _BAR_WIDTH), f" {done:,} of {total:,} labelled")
        self._progress.update(Text("\n").join([line, self._note]))

    def _end_text(self) -> Text:
        if self._waiting:
            head, keys = f"Still to label: {len(self._waiting):,}.", "] goes to the first of them."
        elif self._queue.keys:
            head, keys = "The whole sample is labelled.", "A shows the agreement and the corrected pass rate."
        else:
            head, keys = "No trial of the sample has an output to label.", ""
        about = f"The sample is {wording.about_sample(self._queue.sample)}."
        return Text.assemble("\n", (head, "bold"), f"\n{keys}\n[ goes back, and a adds cases.\n\n", (about, "dim"))

    def _go_to(self, key: TrialKey | None, note: Text | None = None) -> None:
        self._key, self._note = key, note or Text()
        self._show()
        self._pane.scroll_home(animate=False)

    def _next_waiting(self, after: int) -> TrialKey | None:
        return next((key for key in self._queue.keys[after + 1 :] if key in self._waiting), None)

    def after_label(self, trial: TrialView, verdict: Verdict | None) -> None:
        if verdict is None:
            self._waiting.add(trial.key)
            self._labelled_here.discard(trial.key)
            self._go_to(trial.key, Text("The label is removed.", "dim"))
        elif trial.key in self._queue.keys:
            self._waiting.discard(trial.key)
            self._labelled_here.add(trial.key)
            note = Text(f"Labelled {one_line(trial.case, 36)} {verdict}. [ goes back.", "dim")
            self._go_to(self._next_waiting(self._queue.keys.index(trial.key)), note)

    def after_failed_save(self, trial: TrialView) -> None:
        self._labelled_here.discard(trial.key)
        if not trial.label:
            self._waiting.add(trial.key)
        self._go_to(trial.key, Text("✗ The label of this trial was not saved.", "red"))

    def warn_too_quick(self) -> None:
        self._note = Text(f"! {TOO_QUICK}", "yellow")
        self._show_progress()

    def action_step(self, by: int) -> None:
        keys = self._queue.keys
        index = (len(keys) if self._key is None else keys.index(self._key)) + by
        if index < 0:
            self.app.warn("This is the start of the queue.")
        elif index > len(keys):
            self._go_to(self._next_waiting(-1))
        else:
            self._go_to(keys[index] if index < len(keys) else None)

    def action_spans(self) -> None:
        if self._key:
            open_spans(self.app, stored_trial(self.workspace, self.run.run, self._key))
        else:
            self.app.warn("There is no trial here.")

    def action_enlarge(self) -> None:
        def drawn(queue: Queue | None) -> None:
            if queue:
                self._queue, self._waiting = queue, set(queue.waiting)
                self._go_to(self._next_waiting(-1))

        self.app.push_screen(SampleForm(self.run, self._queue.sample), drawn)


async def open_queue(app: BaseApp, run: RunView) -> None:
    """Open a run's review queue at the first unlabelled trial. If the run has no sample, ask for its size first."""

    def show(queue: Queue | None) -> None:
        if queue:
            app.push_screen(QueueScreen(run, queue))

    if queue := await asyncio.wrap_future(app.serial_executor.submit(app.workspace.reviews.queue, run.id)):
        show(queue)
    elif run.status != "completed":
        app.warn(f"Run {run.run} is not complete, so it has no sample to give.")
    else:
        app.push_screen(SampleForm(run), show)
