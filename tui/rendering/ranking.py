"""Renders the ranking of a run's targets to fit the available width."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.table import Table
from rich.text import Text

from evaltrail.engine import Ranking
from evaltrail.engine.frontend import NUMERIC_COLUMNS, ranking_columns, ranking_note, ranking_title
from evaltrail.presentation.literal import literal, one_line

_STYLES = {"leader": "bold green", "worse": "red"}
_OPTIONAL_COLUMNS = ("Adjusted p", "95% interval")
"""The columns that are dropped, in this order, when the table that ranks a run's targets is too wide."""
_NAME_WIDTH = 24


@dataclass(frozen=True)
class RankingTable:
    ranking: Ranking

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = ranking_columns(self.ranking)
        widths = {heading: max(map(cell_len, [heading, *cells])) + 2 for heading, cells in columns.items()}
        widths["Target"] = min(widths["Target"], _NAME_WIDTH)
        for heading in _OPTIONAL_COLUMNS:
            if sum(widths[each] for each in columns) > options.max_width:
                columns.pop(heading, None)
        if self.ranking.metric:
            yield literal(ranking_title(self.ranking), "bold")
        table = Table(box=None, padding=(0, 1), pad_edge=False, header_style="dim")
        for heading in columns:
            justify: JustifyMethod = "right" if heading in NUMERIC_COLUMNS else "left"
            table.add_column(heading.lower(), justify=justify, no_wrap=heading != "Target", overflow="fold")
        for standing, *row in zip(self.ranking.standings, *columns.values(), strict=True):
            styles = {"Verdict": _STYLES.get(standing.verdict or "", "")}
            cells = zip(columns, row, strict=True)
            table.add_row(*(Text(one_line(cell), styles.get(heading, "")) for heading, cell in cells))
        yield table
        yield Text(ranking_note(self.ranking), "dim")
