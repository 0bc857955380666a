"""The screen that shows a run's cases by its targets, above the selected case's outputs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from evaltrail.engine import Matrix, MatrixRow, RunView
from evaltrail.engine.frontend import matrix_wording
from evaltrail.presentation.parse_input import split_filter
from evaltrail.tui.base.app import result_or_refusal
from evaltrail.tui.matrix.row_report import LIMITS, RowReport
from evaltrail.tui.matrix.table import MatrixTable
from evaltrail.tui.rendering.progress import progress_note
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview, PreviewPane
from evaltrail.tui.widgets.fields import ChecksField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.listing import Listing
from evaltrail.tui.widgets.page import Page

MATRIX_KEY = Binding("M", "matrix", "matrix", tooltip="Show the run's cases by its targets")
_FRAME_CELLS = 6
"""The width of the list that its columns can't use: borders, the cursor's mark, a margin and the scrollbar."""


@dataclass(frozen=True)
class _Filter:
    """The arguments with which a matrix is read."""

    targets: tuple[str, ...]
    text: str = ""
    where: tuple[str, ...] = ()


class TargetsForm(Form[tuple[str, ...]]):
    def __init__(self, run: RunView, chosen: tuple[str, ...]) -> None:
        super().__init__("Choose the matrix's targets", "Show")
        self._names, self._chosen = [target.name for target in run.targets], chosen

    def fields(self) -> Iterator[Widget]:
        ticked = self._chosen if len(self._chosen) < len(self._names) else ()
        yield ChecksField("targets", "Targets", self._names, ticked, hint="Space ticks. With none ticked, all show.")

    def action_submit(self) -> None:
        # Nothing is written, so this doesn't wait for the app's queue of writes.
        self.dismiss(tuple(self.field_values()["targets"] or self._names))


class MatrixScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("D", "disagree", "disagree", tooltip="Show only the cases where the targets disagree, or all cases"),
        Binding("left,h", "slide(-1)", show=False, tooltip="Scroll to the previous target"),
        Binding("right,l", "slide(1)", "scroll", key_display="←→", tooltip="Scroll to the next target"),
        Binding("t", "targets", "targets", tooltip="Choose the targets"),
        Binding("plus", "more", "more", tooltip="Show more of this case's long values"),
        Binding("escape", "dismiss", "back", tooltip="Return to the run"),
    ]
    optional_keys = ("u",)

    def __init__(self, run: RunView) -> None:
        super().__init__()
        self.run = run
        self._filter = _Filter(tuple(target.name for target in run.targets))
        self._matrix: Matrix | None = None
        self._listed = self._filter, False
        """The filter of `_matrix`, and whether it has only disagreements. Both lag until a new matrix has been read."""
        self._only_disagreements = False
        self._table: MatrixTable | None = None
        self._first_target = 0
        self._limit_steps: dict[int, int] = {}
        self._matrices: BackgroundReader[Matrix | str] = BackgroundReader(self, self._show_rows)
        self._browser: Browser[MatrixRow] = Browser(self._listing, self._preview, takes_conditions=True)

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        if run := self.read_or_close(lambda: self.workspace.runs.get(self.run.id)):
            self.run = run
            self.set_breadcrumbs([run.suite, f"run {run.run}", "matrix"], progress_note(run))
            self._read()

    def on_resize(self) -> None:
        self._browser.reload()

    def _read(self) -> Matrix | str | None:
        """Return the latest matrix for the filter, if one has been read, and read it again if the log has changed."""
        read = partial(self.workspace.trials.matrix, self.run.id, **asdict(self._filter))
        found = self._matrices.get(
            self._filter, (self.workspace.stamp(), self.run.status), partial(result_or_refusal, read)
        )
        return found.disagreements() if self._only_disagreements and isinstance(found, Matrix) else found

    def _show_rows(self) -> None:
        """Show the latest matrix. The cursor stays on its case, or goes to the top if a new filter hides that."""
        matrix, row = self._read(), self._browser.table.current
        is_new = self._listed != (self._filter, self._only_disagreements)
        is_hidden = is_new and row and isinstance(matrix, Matrix) and matrix.index_of(row.place) is None
        self._browser.reload(keep=not is_hidden)
        self.refresh_bindings()

    def _listing(self, text: str) -> Listing[MatrixRow]:
        words, where = split_filter(text, self._columns) if text else ("", ())
        self._filter = replace(self._filter, text=words, where=where)
        # The old rows stay until the new ones are read, since an empty list would say "nothing matches".
        if isinstance(latest := self._read(), Matrix):
            self._matrix, self._listed = latest, (self._filter, self._only_disagreements)
        if isinstance(latest, str) or not (matrix := self._matrix):
            self._browser.set_title("cases")
            message = latest if isinstance(latest, str) else "Reading…"
            return Listing.of([], [], lambda _: (), key=lambda row: row.place, empty=message, pending=True)
        width = self.app.size.width - _FRAME_CELLS
        self._table = table = MatrixTable(matrix, width, self._first_target)
        self._first_target = table.shown.start
        self._browser.set_title(" · ".join([*self._title(matrix, table), *([] if latest else ["searching…"])]))
        return Listing(
            columns=table.columns(),
            cells=table.cells,
            key=lambda row: row.place,
            count=lambda: matrix.count,
            page=matrix.page,
            index_of=matrix.index_of,
            empty=self._why_empty(matrix),
            pending=not latest or bool(matrix.matching),
        )

    @cached_property
    def _columns(self) -> list[str]:
        return [column.name for column in self.workspace.suites.of_run(self.run.id).columns]

    def _title(self, matrix: Matrix, table: MatrixTable) -> Iterator[str]:
        count, only_disagreements = len(matrix.targets), self._listed[1]
        share = f"{matrix.disagreeing:,} of {matrix.matching:,}"
        yield f"only disagreements: {share}" if only_disagreements else "cases"
        if count > 1 and not only_disagreements:
            yield f"targets disagree on {share}"
        if matrix.not_started:
            yield f"{matrix.not_started:,} {'to come' if matrix.run.status == 'running' else 'not run'}"
        if table.scrolls:
            yield f"columns {table.shown.start + 1}–{table.shown.stop} of {count}"
        elif count < len(matrix.run.targets):
            yield f"{count} of {len(matrix.run.targets)} targets"

    def _why_empty(self, matrix: Matrix) -> str:
        if matrix.matching:
            return f"{matrix_wording.disagreement(matrix)}\nD shows them all."
        return "Waiting for the first result…" if matrix.run.status == "running" else "There is no result to show."

    def _preview(self, row: MatrixRow) -> Preview:
        assert self._matrix
        run, trials = self._matrix.run, self.workspace.trials
        # The targets in view come first, so that the preview scrolls with the table.
        in_order = row.cells[self._first_target :] + row.cells[: self._first_target]
        cells = [(cell, trials.get(run.id, cell.trial.key) if cell.trial else None) for cell in in_order]
        limit = LIMITS[self._limit_steps.get(row.place, 0)]
        return Preview(row.case, RowReport(run, self._matrix.inputs(row), cells, limit))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        allowed = {
            "slide": bool(self._table and self._table.scrolls),
            "targets": len(self.run.targets) > 1,
            "more": isinstance(self.focused, PreviewPane),
        }
        return allowed.get(action, True)

    def action_disagree(self) -> None:
        if len(self._filter.targets) > 1:
            self._only_disagreements = not self._only_disagreements
            self._show_rows()
        elif len(self.run.targets) > 1:
            self.app.warn("One target can't disagree with itself. t chooses more.")
        else:
            self.app.warn(f"Run {self.run.run} has one target. On its page, C compares it with another run.")

    def action_slide(self, step: int) -> None:
        self._first_target += step
        self._browser.reload()

    def action_targets(self) -> None:
        def choose(targets: tuple[str, ...] | None) -> None:
            if targets:
                self._only_disagreements &= len(targets) > 1
                self._filter, self._first_target = replace(self._filter, targets=targets), 0
                self._show_rows()

        self.app.push_screen(TargetsForm(self.run, self._filter.targets), choose)

    def action_more(self) -> None:
        if not (row := self._browser.table.current):
            return
        if (step := self._limit_steps.get(row.place, 0) + 1) == len(LIMITS):
            self.notify(f"A screen shows no more. The rest is in: evaltrail run matrix {self.run.run} --json")
        else:
            self._limit_steps = {row.place: step}
            self._browser.reload()
