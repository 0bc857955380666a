"""The page that compares each evaluator with reviewers' labels, and shows the corrected pass rate."""

from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import Agreement, Disagreement, EvaluatorAgreement, RunView
from evaltrail.engine.frontend import review_wording as wording
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.rendering.marks import label_mark, outcome_mark
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.review.forms import LabelsForm
from evaltrail.tui.spans.screen import SPANS_KEY, open_spans, stored_trial
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import TWO_PANE_WIDTH, Browser, Preview, PreviewPane
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.rich_view import RichView

_COLUMNS = [Column("evaluator", min_width=16), Column("agreement, and each disagreement", min_width=32)]
_NO_LABELS = "No trial has a label yet.\nOn the run's page, L reviews a random sample. i imports labels."


class _Row(NamedTuple):
    evaluator: EvaluatorAgreement
    disagreement: Disagreement | None = None

    def key(self) -> object:
        return self.evaluator.name, self.disagreement and self.disagreement.trial.key


def _matrix(found: EvaluatorAgreement) -> Text:
    _, passes, fails = wording.MATRIX_HEADERS
    lines = [Text(f"{'':8}{passes}  {fails}", "dim")]
    for said, left, right in wording.matrix_rows(found):
        lines.append(Text.assemble((f"{said:8}", "dim"), f"{left:>{len(passes)}}  {right:>{len(fails)}}"))
    return Text("\n").join([*lines, Text(wording.about_evaluator(found))])


def _one_line_summary(found: EvaluatorAgreement) -> str:
    table = found.confusion
    kappa = "undefined" if table.kappa is None else f"{table.kappa:.2f}"
    return f"kappa {kappa} · agrees with {table.agreed:,} of {table.total:,}"


class AgreementScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "import", "import labels", tooltip="Import labels from a file"),
        SPANS_KEY,
        Binding("escape", "dismiss", "back", tooltip="Go back"),
    ]

    def __init__(self, run: RunView) -> None:
        super().__init__()
        self.run, self._targets = run, short_names(run, 30)
        self._agreement: Agreement | None = None
        self._summary = RichView()
        self._pane = PreviewPane(self._summary, classes="pane", id="summary")
        self._browser: Browser[_Row] = Browser(self._listing, self._preview, title="evaluators against labels")
        self._reader: BackgroundReader[Agreement] = BackgroundReader(self, self.reload)

    def body(self) -> ComposeResult:
        yield self._pane
        yield self._browser

    def on_mount(self) -> None:
        self.set_breadcrumbs([self.run.suite, f"run {self.run.run}", "agreement"])
        self.watch(self, "focused", self._follow_focus, init=False)

    def _follow_focus(self) -> None:
        self._pane.display = self.focused is self._pane or not isinstance(self.focused, PreviewPane)

    def on_resize(self) -> None:
        self._show_summary()

    def reload(self) -> None:
        workspace, run = self.workspace, self.run.id
        self._agreement = self._reader.get(run, workspace.stamp(), lambda: workspace.reviews.agreement(run))
        self._browser.reload()
        self._show_summary()

    def _show_summary(self) -> None:
        if not (agreement := self._agreement):
            return
        lines, row = [], self._browser.table.current
        # A narrow screen has no preview beside the list, so the confusion matrix is shown here.
        if row and self.size.width < TWO_PANE_WIDTH:
            self._pane.border_title = Text(one_line(wording.title(row.evaluator), 60))
            lines.append(_matrix(row.evaluator))
        else:
            self._pane.border_title = "pass rate"
        for rate in agreement.rates:
            lines.append(Text.assemble((one_line(rate.target), "bold"), "  ", wording.about_rate(rate)))
        lines.append(literal(" ".join(wording.overview(agreement)), "dim"))
        self._summary.update(Text("\n").join(lines))

    def _listing(self, text: str) -> Listing[_Row]:
        rows, agreement = [], self._agreement
        if agreement and agreement.labelled:
            for found in wording.shown(agreement):
                rows += [_Row(found), *(_Row(found, each) for each in found.disagreements)]
        if text:
            rows = [row for row in rows if text.casefold() in " ".join(map(str, self._cells(row))).casefold()]
        empty = _NO_LABELS if agreement else "Reading…"
        return Listing.of(rows, _COLUMNS, self._cells, key=_Row.key, empty=empty, pending=agreement is None)

    def _cells(self, row: _Row) -> list[Cell]:
        if not row.disagreement:
            return [Text(one_line(wording.title(row.evaluator), 40), "bold"), _one_line_summary(row.evaluator)]
        trial, said = row.disagreement.trial, row.disagreement.said
        where = [one_line(trial.case, 30)]
        if len(self.run.targets) > 1:
            where.append(self._targets[trial.target])
        if self.run.iterations > 1:
            where.append(f"#{trial.iteration}")
        verdicts = Text.assemble(outcome_mark(said, said), ", ", label_mark(trial.label))
        if trial.label and trial.label.reason:
            verdicts.append(f": {one_line(trial.label.reason, 120)}")
        return ["  " + " · ".join(where), verdicts]

    def _preview(self, row: _Row) -> Preview:
        self._show_summary()
        if not row.disagreement:
            return Preview(wording.title(row.evaluator), _matrix(row.evaluator))
        trial = row.disagreement.trial
        return Preview(trial.case, TrialReport(self.workspace.trials.get(self.run.id, trial.key)))

    def action_spans(self) -> None:
        if (row := self._browser.table.current) and row.disagreement:
            open_spans(self.app, stored_trial(self.workspace, self.run.run, row.disagreement.trial.key))
        else:
            self.app.warn("There is no trial here.")

    def action_import(self) -> None:
        self.app.push_screen(LabelsForm(self.run))
