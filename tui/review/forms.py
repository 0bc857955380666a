"""The forms that ask for a label's reason, a review sample's size, and a file of labels to import."""

from collections.abc import Callable, Iterator
from typing import Any

from rich.text import Text
from textual.widget import Widget

from evaltrail.domain.events.reviews import Verdict
from evaltrail.domain.text.wording import counted
from evaltrail.engine import LabelImport, Queue, Refused, RunView, Sample, TrialView
from evaltrail.engine.frontend import DEFAULT_SAMPLE_SIZE, about_import
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.parse_input import parse_integer
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.preview_form import PreviewForm


class ReasonForm(Form[bool]):
    """The form that labels a trial with a reason. It saves only once `was_seen` says that the trial could be read."""

    def __init__(self, run: RunView, trial: TrialView, verdict: Verdict, *, was_seen: Callable[[], bool]) -> None:
        super().__init__(f"{verdict.capitalize()} {one_line(trial.case, 50)}", verdict.capitalize())
        self._run, self._key, self._verdict, self._was_seen = run, trial.key, verdict, was_seen
        self._old_reason = trial.label.reason or "" if trial.label and trial.label.verdict == verdict else ""

    def fields(self) -> Iterator[Field]:
        yield TextField("reason", "Reason", self._old_reason)

    def action_submit(self) -> None:
        if self._was_seen():
            super().action_submit()
        else:
            self.show_status("Not labelled yet: the trial had only just appeared. Enter saves.")

    def save(self, values: dict[str, Any]) -> bool:
        return self.app.serial_executor.submit(self._label, values["reason"]).result()

    def _label(self, reason: str) -> bool:
        reviews = self.workspace.reviews
        if self._old_reason and not reason.strip():  # labelling with the same verdict would keep the old reason
            reviews.unlabel(self._run.id, self._key)
        reviews.label(self._run.id, self._key, self._verdict, reason)
        return True


class SampleForm(Form[Queue]):
    def __init__(self, run: RunView, sample: Sample | None = None) -> None:
        super().__init__("Enlarge the sample" if sample else f"Review a random sample of run {run.run}", "Draw")
        self._run, self._sample = run, sample

    def fields(self) -> Iterator[Field]:
        trials_per_case = len(self._run.targets) * self._run.iterations
        cases = self._run.trials // trials_per_case
        size = self._sample.size if self._sample else min(DEFAULT_SAMPLE_SIZE, cases)
        trials = f", with {trials_per_case:,} trials each" if trials_per_case > 1 else ""
        yield TextField("size", "Cases", str(size), hint=f"Of {counted(cases, 'case')}{trials}. It can only grow.")
        if not self._sample:
            yield TextField("seed", "Seed", placeholder="optional; default: a random one")

    def save(self, values: dict[str, Any]) -> Queue:
        seed = parse_integer(values["seed"], field="seed") if values.get("seed", "").strip() else None
        return self.workspace.reviews.draw(self._run.id, parse_integer(values["size"], field="size"), seed=seed)


class LabelsForm(PreviewForm[LabelImport, LabelImport]):
    asks_for_message = True
    placeholder = (
        "A table with the columns case and label (pass or fail), and optionally reason, target and iteration. "
        "An export of this run with a label column added will do."
    )

    def __init__(self, run: RunView) -> None:
        super().__init__(f"Import labels for run {run.run}", "Import")
        self._run = run

    def fields(self) -> Iterator[Widget]:
        yield FileFields(
            self.workspace.folder,
            {},
            TextField("label_column", "Label column", placeholder="default: label"),
            TextField("reason_column", "Reason column", placeholder="default: reason"),
        )

    def _import(self, values: dict[str, Any], *, dry_run: bool) -> LabelImport:
        return self.workspace.reviews.import_file(
            values["path"],
            self._run.id,
            label_column=values["label_column"].strip() or None,
            reason_column=values["reason_column"].strip() or None,
            dry_run=dry_run,
            message=self.message,
            **file_settings(values),
        )

    def compute_preview(self, values: dict[str, Any]) -> LabelImport | None:
        return self._import(values, dry_run=True) if values["path"] else None

    def format_preview(self, outcome: LabelImport, width: int) -> Text:
        warnings = (literal(f"! {warning}", "yellow") for warning in outcome.warnings)
        return Text("\n").join([literal(about_import(outcome), "bold"), *warnings])

    def save(self, values: dict[str, Any]) -> LabelImport:
        if not values["path"]:
            raise Refused("Name the file.", field="path")
        return self._import(values, dry_run=False)

    def finish(self, result: LabelImport) -> None:
        self.app.announce(about_import(result), self.unseen_warnings(result.warnings))
        super().finish(result)
