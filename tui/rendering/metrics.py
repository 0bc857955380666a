"""Renders one target's pass rate, metric table and gate failures to fit the available width."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from evaltrail.domain.results.class_wording import overall_figures
from evaltrail.domain.results.classification import OverallFigures
from evaltrail.domain.results.figures import (
    DASH,
    attempt_figures,
    case_counts,
    interval,
    metric_figures,
    number,
    percent,
    spending_of,
)
from evaltrail.domain.stats.histogram import BINS, Histogram
from evaltrail.domain.text.wording import counted
from evaltrail.engine import MetricSummary, TargetSummary
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.rendering.marks import outcome_mark, with_math_signs
from evaltrail.tui.rendering.progress import DOT

_LEVELS = "▁▂▃▄▅▆▇█"
_COUNTS = ("scored", "erred", "skipped")
_FIGURES = ("mean", *_COUNTS)
_CORE = ("metric", "mean", "95% interval")
# The table uses the first of these sets of columns that fits. Figures without a column go on a line of their own.
_LAYOUTS = (
    (*_CORE, "objective", *_COUNTS, "spread"),
    (*_CORE, "objective", "spread"),
    (*_CORE, "objective"),
    _CORE,
)


@dataclass(frozen=True)
class MetricTable:
    target: TargetSummary
    histograms: Mapping[str, Histogram] = field(default_factory=dict)
    final: bool = True
    """True if the run is complete. Gate failures are shown only then."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from heading(self.target, options.max_width)
        if self.target.metrics:
            yield from self._table(options.max_width)
        yield from classification_lines(self.target)
        if rows := attempt_figures(self.target):
            yield _attempts_table(rows)
        for who, spent in spending_of(self.target).items():
            yield hanging_indent(Text(f"{who:<7}", "dim"), Text(spent))
        if self.final and self.target.gate_failures:
            yield hanging_indent(outcome_mark("failed", "gate"), literal("\n".join(self.target.gate_failures)))

    def _table(self, width: int) -> Iterator[Text]:
        metrics = self.target.metrics
        rows = [_cells(name, metric, self.histograms.get(name), width) for name, metric in metrics.items()]
        widths = {key: max(cell_len(key), *(row[key].cell_len for row in rows)) for key in _LAYOUTS[0]}
        columns = next((each for each in _LAYOUTS if sum(widths[key] + 2 for key in each) - 2 <= width), _CORE)
        shared = len({_counts(metric).plain for metric in metrics.values()}) == 1

        def line(cells: Mapping[str, Text]) -> Text:
            fitted = [cells[key].copy() for key in columns]
            for key, cell in zip(columns, fitted, strict=True):
                cell.align("right" if key in _FIGURES else "left", widths[key])
            return Text("  ").join(fitted)

        yield line({key: Text(key, "dim") for key in columns})
        for row, metric in zip(rows, metrics.values(), strict=True):
            yield line(row)
            # A boolean's bar only repeats its mean, and isn't worth a line.
            spare = ("objective",) if metric.boolean else ("objective", "spread")
            rest = [row[key] for key in spare if key not in columns and row[key].plain != DASH]
            if "scored" not in columns and not shared:
                rest.append(_counts(metric))
            if metric.unusable:
                rest.append(outcome_mark("failed", f"not measurable on {counted(metric.unusable, 'output')}"))
            if rest := [part for part in rest if part]:
                yield Text("  ") + DOT.join(rest)
        if "scored" not in columns and shared:
            yield Text.assemble(("each: " if len(rows) > 1 else "", "dim"), _counts(next(iter(metrics.values()))))


def overall_line(found: OverallFigures) -> Text:
    figures = overall_figures(found).items()
    parts = (Text.assemble(f"{name} ", (value, "bold"), (f" {bounds}", "dim")) for name, (value, bounds) in figures)
    return Text("  ").join(parts)


def classification_lines(target: TargetSummary) -> Iterator[Table]:
    """Yield each classification's accuracy and macro F1. A run that isn't complete has stored neither."""
    for name, overall in target.classification.overall.items():
        figures = overall_line(overall) if overall else Text("its figures come when the run is complete", "dim")
        yield hanging_indent(Text(one_line(name, 20)), figures)


def _attempts_table(rows: list[dict[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", no_wrap=True)
    grid.add_row(Text("k", "dim"), Text("pass^k: all pass", "dim"), Text("pass@k: any passes", "dim"))
    for row in rows:
        cells = (
            Text.assemble((f"{row[name]:>5}", "bold"), (f" ({row[f'{name} interval']})", "dim"))
            for name in ("pass^k", "pass@k")
        )
        grid.add_row(row["k"], *cells)
    return grid


def hanging_indent(label: Text, body: Text) -> Table:
    """Lay out a label with a body that wraps beside it."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(label, body)
    return grid


def _sparkline(histogram: Histogram) -> Text:
    most = max(histogram.counts)
    bars = "".join(_LEVELS[(count * len(_LEVELS) - 1) // most] if count else " " for count in histogram.counts)
    ends = number(histogram.low), number(histogram.high)
    words = f"all {ends[0]}" if histogram.low == histogram.high else " to ".join(ends)
    return Text.assemble((bars.ljust(BINS), "cyan"), (f" {words}", "dim"))


def heading(target: TargetSummary, width: int) -> Iterator[Text]:
    name = one_line(target.name)
    rate = Text.assemble((name, "bold"), "  ")
    if cell_len(name) > max(12, width - 36):  # truncated names of variants would look alike
        yield Text(name, "bold", overflow="fold")
        rate = Text()
    if target.pass_rate is None:
        rate.append("nothing judged", "dim")
    else:
        rate.append(f"{percent(target.pass_rate)} passed", "bold")
        rate.append(f" ({interval(target.low, target.high, as_percent=True)})", "dim")
    tally = Text("  ").join(outcome_mark(outcome, words) for outcome, words in case_counts(target).items())
    if rate.cell_len + 2 + tally.cell_len <= width:
        yield rate + "  " + tally
    else:
        yield from (rate, tally)


def _cells(name: str, metric: MetricSummary, histogram: Histogram | None, width: int) -> dict[str, Text]:
    chart = _sparkline(histogram) if histogram else Text()
    if metric.boolean and metric.mean is not None:
        filled = int(metric.mean * BINS)
        chart = Text.assemble(("━" * filled, "cyan"), ("┄" * (BINS - filled), "dim"))
    figures = metric_figures(metric)
    return {
        "metric": Text(one_line(name, max(12, min(40, width - 30)))),
        "mean": Text(figures["mean"], "bold"),
        "95% interval": Text(figures["95% interval"]),
        "objective": Text(with_math_signs(figures["objective"]), "" if metric.decides else "dim"),
        "scored": Text(figures["scored"]),
        "erred": outcome_mark("error", figures["erred"]) if metric.errors else Text("0", "dim"),
        "skipped": Text(figures["skipped"], "" if metric.skipped else "dim"),
        "spread": chart,
    }


def _counts(metric: MetricSummary) -> Text:
    erred = outcome_mark("error", f"{metric.errors:,} erred") if metric.errors else Text("0 erred", "dim")
    return DOT.join([Text(f"{metric.scored:,} scored", "dim"), erred, Text(f"{metric.skipped:,} skipped", "dim")])
