"""Renders a pairwise judging's result, and a pair of outputs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.engine import PairOutcome, Preference
from evaltrail.engine.frontend import SideBySideRow
from evaltrail.engine.frontend import preference_wording as wording
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.compare import marks
from evaltrail.tui.compare.grid import MAX_LABEL_WIDTH, Grid, pieces_text

_MARKS = {"win": "improved", "loss": "regressed", "tie": "unchanged", "error": "erred"}


def outcome_mark(outcome: PairOutcome, names: tuple[str, str]) -> Text:
    return marks.change_mark(_MARKS.get(outcome, "unscored"), one_line(wording.outcome_in_words(outcome, names), 50))


def preference_summary(preference: Preference, *, with_settings: bool) -> Text:
    verdict = marks.change_mark(preference.verdict, f"{preference.verdict.capitalize()}:")
    verdict.stylize("bold")
    lines = [verdict + literal(f" {wording.verdict_reason(preference)}")]
    lines += map(literal, wording.evidence(preference))
    lines += [literal(f"! {sentence}", "yellow") for sentence in wording.caveats(preference)]
    lines += map(literal, wording.judge_checks(preference))
    settings = list(wording.settings(preference).items())
    lines += [
        Text(f"{label}: {one_line(text, 140)}", "dim") for label, text in settings[: None if with_settings else 1]
    ]
    return Text("\n").join(lines)


@dataclass(frozen=True)
class PairView:
    """Shows the rows that both sides share across the width, and the others under a heading for each side."""

    headings: tuple[str, str]
    rows: Sequence[SideBySideRow]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widest = max(cell_len(row.label) for row in self.rows)
        grid = Grid(console, min(widest, MAX_LABEL_WIDTH, options.max_width // 4), options.max_width)
        for place, row in enumerate(self.rows):
            if row.same:
                yield from grid.across(row.label, pieces_text(row.first))
                continue
            if place:
                yield Text()
            yield from grid.beside("", *(Text(one_line(heading, 60), "bold") for heading in self.headings))
            yield grid.rule()
            yield from grid.beside(row.label, pieces_text(row.first), pieces_text(row.second))
            yield Text()
