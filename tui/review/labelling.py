"""The keys and actions that label a trial, which a run's screen and the review queue share."""

from functools import partial

from textual.binding import Binding

from evaltrail.domain.events.reviews import Verdict
from evaltrail.engine import RunView, TrialView
from evaltrail.tui.base.app import error_text
from evaltrail.tui.review.agreement import AgreementScreen
from evaltrail.tui.review.forms import ReasonForm
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.typeahead import TypeaheadGuard

TOO_QUICK = "Not labelled: that key came before this trial could be read."


def label_keys(*, show: bool) -> list[Binding]:
    return [
        Binding("p", "label('pass')", "pass", show=show, tooltip="Label the trial: pass"),
        Binding("f", "label('fail')", "fail", show=show, tooltip="Label the trial: fail"),
        Binding("P", "reason('pass')", "pass, why", show=False, tooltip="Label the trial: pass, with a reason"),
        Binding("F", "reason('fail')", "fail, why", show=show, tooltip="Label the trial: fail, with a reason"),
        Binding("d", "label(None)", "unlabel", show=False, tooltip="Remove the trial's label"),
        Binding("A", "agreement", "agreement", show=False, tooltip="Show how the evaluators agree with the labels"),
    ]


class LabellingPage(Page):
    """A page for labelling trials. A subclass implements `trial`, and calls `typeahead.show` when it shows a trial."""

    def __init__(self, run: RunView) -> None:
        super().__init__()
        self.run = run
        self.typeahead = TypeaheadGuard(self)
        self.unsaved = 0
        self._warned = False

    @property
    def trial(self) -> TrialView | None:
        raise NotImplementedError

    def after_label(self, trial: TrialView, verdict: Verdict | None) -> None:
        """A hook called as soon as the user labels or unlabels a trial, possibly before the change is saved."""

    def after_failed_save(self, trial: TrialView) -> None:
        """A hook for subclasses, called when a trial's label could not be saved. The error is already shown."""

    def warn_too_quick(self) -> None:
        if not self._warned:  # a key that is held down would fill the screen
            self._warned = True
            self.notify(TOO_QUICK, severity="warning", timeout=2)
            self.set_timer(2, partial(setattr, self, "_warned", False))

    def _trial_to_label(self) -> TrialView | None:
        if self.app.in_past:
            self.app.action_refuse_in_past()
        elif not (trial := self.trial):
            self.app.warn("There is no trial here to label.")
        elif trial.error:
            self.app.warn("The target erred on this trial, so there is no output to label.")
        else:
            return trial
        return None

    def action_label(self, verdict: Verdict | None) -> None:
        if not (trial := self._trial_to_label()):
            return
        if not self.typeahead.accepts(trial.key):
            self.warn_too_quick()
            return
        if not (verdict or trial.label or self.unsaved):
            self.app.warn("This trial has no label.")
            return
        app, reviews, run = self.app, self.workspace.reviews, self.run.id

        def write() -> None:
            if verdict:
                reviews.label(run, trial.key, verdict)
            else:
                reviews.unlabel(run, trial.key)

        def ended(error: Exception | None) -> None:
            self.unsaved -= 1
            if error:
                message = f"The label of {trial.case[:60]} was not saved. {error_text(error)}"
                app.notify(message, severity="error", timeout=20)
                if self in app.screen_stack:
                    self.after_failed_save(trial)

        self.unsaved += 1
        app.write(write, ended, ended, in_order=True)
        self.after_label(trial, verdict)

    def action_reason(self, verdict: Verdict) -> None:
        # The form opens even for a key that was typed ahead. Otherwise the reason's letters would run shortcuts.
        if trial := self._trial_to_label():
            form = ReasonForm(self.run, trial, verdict, was_seen=partial(self.typeahead.accepts, trial.key))
            self.app.push_screen(form, lambda saved: self.after_label(trial, verdict) if saved else None)

    def action_agreement(self) -> None:
        self.app.push_screen(AgreementScreen(self.run))
