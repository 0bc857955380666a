"""The page that gives a target's pass rate for each value of a column."""

from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from evaltrail.domain.results.figures import percent
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView, Slice, TargetSummary
from evaltrail.engine.frontend import slice_wording as wording
from evaltrail.presentation.literal import literal
from evaltrail.presentation.trial_wording import STYLES
from evaltrail.tui.rendering.interval_line import rate_line
from evaltrail.tui.widgets.slice_page import SlicePage

_COUNT_STYLES = {"Failed": STYLES["failed"], "Erred": STYLES["error"]}


class RunSlices(SlicePage[Slice]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("t", "target", "target", tooltip="Show the next target")]
    chart_after = "Pass rate"
    optional_headings = ("Passed", "Unscored", "Erred", "Failed", "95% interval")

    def __init__(
        self, run: RunView, target: str | None, start: Slice | None, on_pick: Callable[[str, Slice], object]
    ) -> None:
        """Open at a target, and at the slice `start` if given. `on_pick` gets a target's name and one of its slices."""
        super().__init__(start, lambda chosen: on_pick(self._target.name, chosen))
        self._run = run
        self._index = next((index for index, each in enumerate(run.targets) if each.name == target), 0)

    @property
    def _target(self) -> TargetSummary:
        return self._run.targets[self._index]

    def reload(self) -> None:
        if run := self.read_or_close(lambda: self.workspace.runs.get(self._run.id)):
            self._run = run
            self.set_breadcrumbs([run.suite, f"run {run.run}", "slices"])
            super().reload()

    def version(self) -> tuple[Hashable, Hashable]:
        return self._index, (self.app.data_version(), self._run.scored, self._run.finished)

    def read(self, by: Sequence[str] | None) -> list[Slice]:
        target = self._target.name
        return self.workspace.slices.of_run(self._run.id, by)[target]

    def rows(self, slices: Sequence[Slice]) -> list[dict[str, Text]]:
        return [
            {name: Text(cell, "dim" if cell == "0" else _COUNT_STYLES.get(name, "")) for name, cell in row.items()}
            for row in wording.slice_rows(slices)
        ]

    def chart(self, slices: Sequence[Slice], width: int) -> tuple[str, Callable[[Slice], Text]]:
        def draw(each: Slice) -> Text:
            if each.low is None or each.pass_rate is None or each.high is None:
                return Text()
            return rate_line(each.low, each.pass_rate, each.high, width, "cyan")

        return f"0{'100%':>{width - 1}}", draw

    def list_title(self) -> str:
        target = self._target
        rate = "" if target.pass_rate is None else f", {percent(target.pass_rate)} pass"
        return f"{target.name} · {counted(target.cases, 'case')}{rate} · weakest first"

    def notes(self, slices: Sequence[Slice], current: Slice) -> list[Text]:
        overlap = wording.overlap_note(slices, self._run, self._target)
        return [literal(f"Enter lists this slice's trials. {overlap}", "dim")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return len(self._run.targets) > 1 if action == "target" else True

    def action_target(self) -> None:
        self._index = (self._index + 1) % len(self._run.targets)
        self.reload()
