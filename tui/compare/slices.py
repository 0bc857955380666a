"""The page that shows how the pass rate changed for each value of a column."""

from collections.abc import Callable, Hashable, Sequence

from rich.text import Text

from evaltrail.engine import ComparedSlice, Comparison
from evaltrail.engine.frontend import comparison_wording
from evaltrail.engine.frontend import slice_wording as wording
from evaltrail.presentation.literal import literal
from evaltrail.tui.compare.marks import change_mark, style_of
from evaltrail.tui.rendering.interval_line import change_line
from evaltrail.tui.widgets.slice_page import SlicePage


class ComparedSlices(SlicePage[ComparedSlice]):
    chart_after = "Change"
    optional_headings = ("Adjusted p", "Improved", "Regressed", "Pass rates", "95% interval")

    def __init__(
        self,
        comparison: Comparison,
        start: ComparedSlice | None,
        on_pick: Callable[[ComparedSlice], object],
        at: int | None = None,
    ) -> None:
        """Open at the slice `start`, or else at the one that got worse by the most."""
        super().__init__(start or next(iter(comparison.worse_slices), None), on_pick)
        self._comparison, self.at = comparison, at
        self._names = comparison_wording.side_names(comparison)

    def on_mount(self) -> None:
        self.set_breadcrumbs([self._comparison.suites[1], " → ".join(self._names), "slices"])

    def version(self) -> tuple[Hashable, Hashable]:
        return None, self.app.data_version()

    def read(self, by: Sequence[str] | None) -> list[ComparedSlice]:
        search = self._comparison.slice_search
        return self.workspace.slices.of_comparison(self._comparison, by or [*search.columns, *search.new_columns])

    def rows(self, slices: Sequence[ComparedSlice]) -> list[dict[str, Text]]:
        rows = [{name: Text(cell) for name, cell in row.items()} for row in wording.change_rows(slices)]
        for each, row in zip(slices, rows, strict=True):
            row["Verdict"] = change_mark(each.verdict)
            if each.verdict == "inconclusive":
                row["Verdict"].stylize("dim")
            else:
                row["Change"].stylize(f"bold {style_of(each.verdict)}")
        return rows

    def chart(self, slices: Sequence[ComparedSlice], width: int) -> tuple[str, Callable[[ComparedSlice], Text]]:
        half = (width - 1) // 2
        reach = max((abs(bound or 0) for each in slices for bound in (each.low, each.delta, each.high)), default=0)

        def draw(each: ComparedSlice) -> Text:
            if each.low is None or each.delta is None or each.high is None:
                return Text()
            return change_line(each.low, each.delta, each.high, half, reach, style_of(each.verdict))

        return f"{'−':<{half}}0{'+':>{half}}", draw

    def list_title(self) -> str:
        return f"{comparison_wording.title(self._comparison, known_suite=self._comparison.suites[1])} · worst first"

    def notes(self, slices: Sequence[ComparedSlice], current: ComparedSlice) -> list[Text]:
        figures = [literal(f"{wording.change_in_words(current, self._names)}.")] if current.paired else []
        caveats = [literal(f"! {note}", "yellow") for note in wording.change_notes(slices, self._names)]
        return [*figures, *caveats, literal(wording.correction_note(slices), "dim")]
