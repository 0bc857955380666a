"""The screen of one run, with its progress and metrics above its trials."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer

from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.stats.histogram import Histogram
from evaltrail.engine import Ranking, Refused, RunView, Slice, SliceSearch, TrialFilter, TrialKey, TrialView
from evaltrail.engine.frontend import against_baseline, slice_wording
from evaltrail.presentation.parse_input import split_filter
from evaltrail.tui.base.app import result_or_refusal
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.matrix.screen import MATRIX_KEY
from evaltrail.tui.rendering.run_summary import RunSummary, Shows
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.review.forms import LabelsForm
from evaltrail.tui.review.labelling import LabellingPage, label_keys
from evaltrail.tui.review.queue import open_queue
from evaltrail.tui.runs.actions import RunActions
from evaltrail.tui.runs.confusion import CONFUSION_KEY, cell_title, open_confusion
from evaltrail.tui.runs.slices import RunSlices
from evaltrail.tui.runs.trial_listing import trial_listing
from evaltrail.tui.setup.prompt_editing import edit_target_of_run
from evaltrail.tui.spans.screen import SPANS_KEY, open_spans, stored_trial
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview, PreviewPane
from evaltrail.tui.widgets.listing import Listing
from evaltrail.tui.widgets.rich_view import RichView
from evaltrail.tui.widgets.slice_page import SLICES_KEY

_OUTCOME_FILTERS: list[tuple[Outcome, ...]] = [(), *((outcome,) for outcome in OUTCOMES)]
_MIN_HEIGHT_FOR_METRICS = 30
_REFRESH_SECONDS = 0.4
_VALUE_LIMITS = (2_000, 10_000, 50_000)


def _summary_height(run: RunView, searches: Mapping[str, SliceSearch]) -> int:
    """Estimate how many lines a run's summary takes with its metric tables."""
    lines = 3 if run.has_verdict else 7
    lines += 6 if run.until_decided and run.status != "completed" else 0
    lines += sum(len(target.metrics) + len(target.classification) + 4 for target in run.targets)
    if len(run.targets) > 1:  # the ranking
        lines += len(run.targets) + 2
    if run.baseline:
        lines += len(run.targets) + 2 + sum(len(slice_wording.worse_than_baseline(each)) for each in searches.values())
    return lines + sum(len(line.notes) for line in against_baseline(run))


class RunScreen(RunActions, LabellingPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "outcome", "outcome", tooltip="Show only the next outcome"),
        Binding("t", "target", "target", tooltip="Show only the next target"),
        SLICES_KEY,
        MATRIX_KEY,
        CONFUSION_KEY,
        Binding("m", "metrics", "metrics", tooltip="Show all metric tables, or return to the trials"),
        Binding("plus", "more", "more", tooltip="Show more of this trial's long values"),
        SPANS_KEY,
        Binding("L", "review", "review", tooltip="Label a random sample, one trial at a time"),
        *label_keys(show=False),
        Binding("i", "import", "import labels", show=False, tooltip="Import labels from a file"),
        Binding("exclamation_mark", "run_failures", "rerun ✗", tooltip="Run the failed cases again"),
        Binding("C", "compare", "compare", tooltip="Compare the run with its baseline, or the run before"),
        Binding("E", "edit_prompt", "edit", tooltip="Edit the target's prompt or function in $EDITOR"),
        Binding("x", "export", "export", tooltip="Write the run to a file"),
        Binding("a", "output", "add to output", show=False, tooltip="Add the run's trials to the suite's output"),
        Binding("s", "stop", "stop", tooltip="Stop the run"),
        Binding("R", "rescore", "rescore", show=False, tooltip="Score the run's outputs under today's evaluators"),
        Binding("c", "resume", "resume", tooltip="Resume the run, or retry its errors"),
        Binding("v", "view", "view suite", show=False, tooltip="View the suite as it stood for this run"),
        Binding("escape", "back", "back", tooltip="Return to the list of runs"),
    ]
    # `u` can't undo anything on this screen, and `m`, `K` and `B` are also shown on the summary's border.
    optional_keys = ("u", "m", "K", "L", "t", "B", "slash", "T", "x", "M", "E", "o")

    def __init__(self, run: RunView, trial: TrialKey | None = None, *, only: TrialFilter | None = None) -> None:
        super().__init__(run)
        self._first_trial = trial
        """The trial to put the cursor on when the page opens."""
        self._filter = only or TrialFilter()
        self._slice: Slice | None = None
        """The slice that was last picked, at which the slices open again."""
        self._refreshed_at = 0.0
        self._pending_refresh: Timer | None = None
        self._limit_steps: dict[TrialKey, int] = {}
        self._summary = RichView()
        self._pane = PreviewPane(self._summary, classes="pane", id="summary")
        self._pane.border_title = f"run {run.run}"
        self._browser: Browser[TrialView] = Browser(self._listing, self._preview, takes_conditions=True)
        self._histograms: BackgroundReader[dict[str, dict[str, Histogram]]] = BackgroundReader(self, self._show_summary)
        self._rankings: BackgroundReader[Ranking | None] = BackgroundReader(self, self._show_summary)
        self._slice_searches: BackgroundReader[dict[str, SliceSearch]] = BackgroundReader(self, self._show_summary)
        self._search: BackgroundReader[tuple[TrialKey, ...] | str] = BackgroundReader(self, self._browser.reload)
        self._found: tuple[TrialKey, ...] | None = () if only else None

    @property
    def trial(self) -> TrialView | None:
        return None if self.focused is self._pane else self._browser.table.current

    def body(self) -> ComposeResult:
        yield self._pane
        yield self._browser

    def on_mount(self) -> None:
        self._show_breadcrumbs()
        self.set_interval(1, self._tick)
        self.watch(self, "focused", self._follow_focus, init=False)  # unlike a focus message, runs before the repaint

    def _show_breadcrumbs(self) -> None:
        self.set_breadcrumbs([self.run.suite, f"run {self.run.run}"])

    def _tick(self) -> None:
        """Refresh a running run, so that its elapsed time and its wait advance even while nothing is being logged."""
        if self.run.status == "running" and time.monotonic() - self._refreshed_at > 1:
            self.reload()

    def reload(self) -> None:
        # A live run writes without pause. Throttling the refreshes leaves time for handling keys.
        if self.run.status == "running" and (wait := self._refreshed_at + _REFRESH_SECONDS - time.monotonic()) > 0:
            self._pending_refresh = self._pending_refresh or self.set_timer(wait + 0.01, self._refresh_run)
        elif not self._pending_refresh:
            self._refresh_run()

    def _refresh_run(self) -> None:
        before, self._refreshed_at, self._pending_refresh = self.run, time.monotonic(), None
        try:
            self.run = self.workspace.runs.get(self.run.run)
        except Refused as refusal:
            if self.is_active:
                self.app.warn(refusal.message)
                self.app.pop_screen()
            return
        if before.status != self.run.status:
            self.refresh_bindings()
        if before.suite != self.run.suite:
            self._show_breadcrumbs()
        self._show_summary()
        self._browser.reload()
        if self._first_trial:
            self._browser.table.select(self._first_trial)
            self._first_trial = None

    def on_resize(self) -> None:
        self._show_summary()

    def _follow_focus(self) -> None:
        """Expand the run's summary when it has the focus, and hide it when a trial's preview has the focus."""
        expanded = self.focused is self._pane
        # A CSS class on the screen would restyle every widget, so the panes are changed directly.
        self._pane.display = expanded or not isinstance(self.focused, PreviewPane)
        if expanded != self._pane.has_class("-whole"):
            self._pane.set_class(expanded, "-whole")
            self._browser.styles.height = 0 if expanded else None
            self._show_summary()

    def _show_summary(self) -> None:
        run, trials, expanded = self.run, self.workspace.trials, self._pane.has_class("-whole")
        searches: dict[str, SliceSearch] = {}
        if run.baseline and run.baseline.verdicts:
            # Slices have users' values, so they are read again after each operation, which may be a redaction.
            search = partial(self.workspace.slices.against_baseline, run)
            searches = self._slice_searches.get(run.run, (run.finished, self.app.data_version()), search) or {}
        fits = _summary_height(run, searches) <= self.size.height * 0.55 and self.size.height >= _MIN_HEIGHT_FOR_METRICS
        histograms = ranking = None
        if expanded or fits:
            histograms = self._histograms.get(run.run, run.scored, lambda: trials.histograms(run.run))
        if run.status == "completed" and len(run.targets) > 1:
            ranking = self._rankings.get(run.run, run.finished, partial(self.workspace.runs.rank, run))
        shows: Shows = "all" if expanded else "metrics" if fits else "rates"
        self._summary.update(RunSummary(run, histograms or {}, shows=shows, ranking=ranking, searches=searches))
        keys = ["B slices", *(["K confusion matrix"] if any(target.classification for target in run.targets) else [])]
        keys += ["m trials"] if expanded else [] if fits else ["m metric tables"]
        self._pane.border_subtitle = " · ".join(keys)

    def _listing(self, text: str) -> Listing[TrialView]:
        run, workspace = self.run, self.workspace
        words, where = split_filter(text, self._columns) if text else ("", ())
        only = replace(self._filter, text=words, where=(*self._filter.where, *where))
        title = ["trials", *only.outcomes, *([only.target] if only.target else [])]
        title += [*self._filter.where, *cell_title(only)]
        found = None
        if searches := bool(text or only.where or cell_title(only)):
            search = partial(workspace.trials.keys, run.run, only)
            found = self._search.get(only, (run.executed, run.scored), partial(result_or_refusal, search))
        if searches and found is None:
            # The old rows stay until the search is done, since an empty list would say "nothing matches".
            title.append("searching…")
        else:
            self._found = () if isinstance(found, str) else found
        self._browser.set_title(" · ".join(title))
        listing = trial_listing(workspace, run, self._filter, self._found)
        return replace(listing, empty=found, pending=True) if isinstance(found, str) else listing

    @cached_property
    def _columns(self) -> list[str]:
        return [column.name for column in self.workspace.suites.of_run(self.run.id).columns]

    def _preview(self, trial: TrialView) -> Preview:
        self.typeahead.show(trial.key)
        return Preview(trial.case, self._report(trial))

    def _report(self, trial: TrialView) -> TrialReport:
        limit = _VALUE_LIMITS[self._limit_steps.get(trial.key, 0)]
        return TrialReport(self.workspace.trials.get(self.run.run, trial.key), limit)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        in_list = not isinstance(self.focused, PreviewPane)
        running = self.run.status == "running"
        allowed = {
            "stop": running,
            "run_failures": not running,
            "resume": not running and not self.run.imported and (self.run.resumable or self.run.may_retry),
            "outcome": in_list,
            "target": in_list and len(self.run.targets) > 1,
            "more": not in_list and self.focused is not self._pane,
        }
        return allowed.get(action, True)

    def action_outcome(self) -> None:
        following = next_item(_OUTCOME_FILTERS, self._filter.outcomes)
        self._set_filter(replace(self._filter, outcomes=following))

    def action_target(self) -> None:
        names = [None, *(target.name for target in self.run.targets)]
        self._set_filter(replace(self._filter, target=next_item(names, self._filter.target)))

    def _set_filter(self, only: TrialFilter) -> None:
        self._filter = only
        self._browser.reload(keep=False)

    def action_slices(self) -> None:
        self.app.push_screen(RunSlices(self.run, self._filter.target, self._slice, self._show_slice))

    def _show_slice(self, target: str, chosen: Slice) -> None:
        self._slice, self._found, self._pane.display = chosen, (), True
        self._browser.remove_class("-detail")
        self.set_focus(self._browser.table)
        self._browser.clear_filter()
        self._set_filter(TrialFilter(target if len(self.run.targets) > 1 else None, where=(chosen.where,)))

    def action_metrics(self) -> None:
        opening = self.focused is not self._pane
        self._pane.display = True
        self._browser.remove_class("-detail")
        self.set_focus(self._pane if opening else self._browser.table)

    def action_more(self) -> None:
        if not (trial := self._browser.table.current):
            return
        if not self._report(trial).is_truncated():
            self.notify("No value of this trial is cut short.")
        elif (step := self._limit_steps.get(trial.key, 0) + 1) == len(_VALUE_LIMITS):
            self.notify(f"A screen shows no more. The rest is in: evaltrail run results {self.run.run} --json")
        else:
            self._limit_steps = {trial.key: step}
            self._browser.reload()

    def action_confusion(self) -> None:
        open_confusion(self.app, self.run, self._filter.target, lambda run, only: RunScreen(run, only=only))

    def action_spans(self) -> None:
        if trial := self._browser.current_or_warn("There is no trial here."):
            open_spans(self.app, stored_trial(self.workspace, self.run.run, trial.key))

    async def action_review(self) -> None:
        await open_queue(self.app, self.run)

    def action_edit_prompt(self) -> None:
        trial = self._browser.table.current
        edit_target_of_run(self.app, self.run, trial.target if trial else self._filter.target)

    def action_import(self) -> None:
        self.app.push_screen(LabelsForm(self.run))

    def chosen_run(self) -> RunView:
        return self.run

    def open_run(self, number: int) -> None:
        self.app.switch_screen(RunScreen(self.workspace.runs.get(number)))

    def action_back(self) -> None:
        if self.focused is self._pane:
            self.action_metrics()
        elif self._filter.where:
            self._set_filter(TrialFilter())
        else:
            self.app.pop_screen()
