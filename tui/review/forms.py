"""The forms of a review: a label's reason, the sample's size, and a file of labels."""

from collections.abc import Callable, Iterator
from typing import Any

from rich.text import Text
from textual.widget import Widget

from evaltrail.domain.events.reviews import Verdict
from evaltrail.domain.text.wording import counted
from evaltrail.engine import LabelImport, Queue, Refused, RunView, Sample, TrialView
from evaltrail.engine.frontend import DEFAULT_SAMPLE_SIZE, about_import
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.parse_input import typed_whole
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.preview_form import PreviewingForm


class ReasonForm(Form[bool]):
    """`seen` says whether the trial, which shows behind the form, has been in view."""

    def __init__(self, run: RunView, trial: TrialView, verdict: Verdict, seen: Callable[[], bool]) -> None:
        super().__init__(f"{verdict.capitalize()} {one_line(trial.case, 50)}", verdict.capitalize())
        self._run, self._key, self._verdict, self._seen = run, trial.key, verdict, seen
        self._before = trial.label.reason or "" if trial.label and trial.label.verdict == verdict else ""

    def fields(self) -> Iterator[Field]:
        yield TextField("reason", "Reason", self._before)

    def action_submit(self) -> None:
        if self._seen():
            super().action_submit()
        else:
            self._say("Not labelled yet: the trial had only just appeared. Enter saves.")

    def save(self, values: dict[str, Any]) -> bool:
        return self.app.in_order.submit(self._label, values["reason"]).result()

    def _label(self, reason: str) -> bool:
        reviews = self.workspace.reviews
        if self._before and not reason.strip():  # the same verdict again would keep its reason
            reviews.unlabel(self._run.id, self._key)
        reviews.label(self._run.id, self._key, self._verdict, reason)
        return True


class SampleForm(Form[Queue]):
    def __init__(self, run: RunView, drawn: Sample | None = None) -> None:
        super().__init__("Enlarge the sample" if drawn else f"Review a random sample of run {run.run}", "Draw")
        self._run, self._drawn = run, drawn

    def fields(self) -> Iterator[Field]:
        each = len(self._run.targets) * self._run.iterations
        cases = self._run.trials // each
        size = self._drawn.size if self._drawn else min(DEFAULT_SAMPLE_SIZE, cases)
        trials = f", with {each:,} trials each" * (each > 1)
        yield TextField("size", "Cases", str(size), hint=f"Of {counted(cases, 'case')}{trials}. It can only grow.")
        if not self._drawn:
            yield TextField("seed", "Seed", placeholder="optional; default: a random one")

    def save(self, values: dict[str, Any]) -> Queue:
        seed = typed_whole(values["seed"], field="seed") if values.get("seed", "").strip() else None
        return self.workspace.reviews.draw(self._run.id, typed_whole(values["size"], field="size"), seed=seed)


class LabelsForm(PreviewingForm[LabelImport, LabelImport]):
    asks_why = True
    waiting = (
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

    def rehearse(self, values: dict[str, Any]) -> LabelImport | None:
        return self._import(values, dry_run=True) if values["path"] else None

    def describe(self, outcome: LabelImport, width: int) -> Text:
        warnings = (literal(f"! {warning}", "yellow") for warning in outcome.warnings)
        return Text("\n").join([literal(about_import(outcome), "bold"), *warnings])

    def save(self, values: dict[str, Any]) -> LabelImport:
        if not values["path"]:
            raise Refused("Name the file.", field="path")
        return self._import(values, dry_run=False)

    def _saved(self, result: LabelImport) -> None:
        self.app.announce(about_import(result), self.unread(result.warnings))
        super()._saved(result)
