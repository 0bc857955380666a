"""Renders a comparison's verdict with its evidence, and the table of its metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.results.figures import percent
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Comparison, RateComparison
from evaltrail.engine.frontend import comparison_wording as wording
from evaltrail.engine.frontend import interval_in_words, passed_over_in_words, points, slice_wording
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.compare.marks import change_mark, signed_figure, style_of
from evaltrail.tui.rendering.interval_line import change_line

_NAMED_SLICES = 3
_RIGHT = ("first", "second", "change", "p", "cases")
# The metric table uses the first of these sets of columns that fits.
_LAYOUTS = (
    ("metric", "first", "second", "change", "95% interval", "p", "verdict", "cases"),
    ("metric", "first", "second", "change", "95% interval", "p", "verdict"),
    ("metric", "first", "second", "change", "95% interval", "verdict"),
    ("metric", "first", "second", "change", "verdict"),
)


@dataclass(frozen=True)
class VerdictSummary:
    comparison: Comparison
    with_chart: bool = False
    """True if there is room to draw the confidence interval as a chart."""
    passed_over: Sequence[int] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        comparison, width = self.comparison, options.max_width
        mark = change_mark(comparison.verdict, comparison.verdict.capitalize())
        mark.stylize("bold")
        yield Text.assemble(mark, literal(f": {wording.verdict_reason(comparison)}"))
        (_, basis), *others = wording.rule_sets(comparison)
        if basis.paired:
            bounds = interval_in_words(basis.low, basis.high)
            yield from _wrap_parts([_rates(basis, "bold"), Text(f"95% interval {bounds}", "dim")], width)
            if self.with_chart:
                yield _interval_chart(basis, width)
        if comparison.worse_slices:
            yield from _wrap_parts(list(_worse_slices(comparison, width)), width)
        if comparison.cases_needed:
            yield Text(f"About {comparison.cases_needed:,} cases in all would settle it.", "dim")
        changes, caveats = list(_changes(basis)), list(_caveats(comparison))
        beside = [Text.assemble((f"{one_line(label, 60)}: ", "dim"), _rates(rates)) for label, rates in others]
        if wording.differs_as_scored(comparison):
            beside.append(Text.assemble(("as scored: ", "dim"), _rates(comparison)))
        together = list(_wrap_parts([*changes, *caveats], width))
        yield from together if len(together) == 1 else (*_wrap_parts(changes, width), *_wrap_parts(caveats, width))
        yield from _wrap_parts(beside, width) if beside else ()
        for run, outages in zip(comparison.runs, comparison.outages, strict=True):
            if outages:
                yield Text(f"{counted(outages, 'case')} hit an outage: evaltrail run resume {run} --errors", "yellow")
        for run in comparison.decided_runs:
            yield Text(f"Run {run} stopped once decided. Its page has the interval that allows for that.", "yellow")
        if self.passed_over:
            yield Text(passed_over_in_words(self.passed_over), "dim")


def _rates(rates: RateComparison | Comparison, style: str = "") -> Text:
    if not rates.paired:
        return Text("no case compared", "dim")
    change = signed_figure(points(rates.delta))
    return Text.assemble((" → ".join(map(percent, rates.pass_rates)), style), "  ", change, " points")


def _worse_slices(comparison: Comparison, width: int) -> Iterator[Text]:
    worse = comparison.worse_slices
    yield change_mark("worse", f"{len(worse):,} of {counted(len(comparison.slice_search.slices), 'slice')} worse")
    for each in worse[:_NAMED_SLICES]:
        label = one_line(slice_wording.slice_label(each), min(40, width - 8))
        yield Text.assemble((label, "bold"), " ", signed_figure(points(each.delta)))
    yield Text("B lists them" if worse[_NAMED_SLICES:] else "B slices", "dim")


def _wrap_parts(parts: list[Text], width: int) -> Iterator[Text]:
    """Join pieces of text with " · " into lines of at most `width` characters, never breaking inside a piece."""
    line = parts[0]
    for part in parts[1:]:
        if (longer := Text.assemble(line, (" · ", "dim"), part)).cell_len > width:
            yield line
            longer = part
        line = longer
    yield line


def _changes(comparison: RateComparison) -> Iterator[Text]:
    yield Text(f"{comparison.paired:,} paired")
    for change, count in (("regressed", comparison.regressed), ("improved", comparison.improved)):
        yield change_mark(change, f"{count:,} {change}") if count else Text(f"0 {change}", "dim")


def _caveats(comparison: Comparison) -> Iterator[Text]:
    unscored = max(rates.unchecked for _, rates in wording.rule_sets(comparison))
    for word, count in (
        ("removed", comparison.removed),
        ("added", comparison.added),
        ("unchecked", comparison.unchecked or unscored),
    ):
        if count:
            yield Text(f"{count:,} {word}", "yellow")
    if comparison.accept_changes:
        yield Text("the gate accepted the changes", "yellow")
    for word, counts in (
        ("unpaired", [sum(comparison.unpaired)]),
        ("erred", comparison.errors),
        ("flaky", [comparison.flaky]),
    ):
        figures = " → ".join(f"{count:,}" for count in counts)
        yield Text(f"{figures} {word}", "yellow") if any(counts) else Text(f"0 {word}", "dim")
    if comparison.unscored:
        yield Text(f"{comparison.unscored:,} unscored", "yellow")
    if any(comparison.pending):
        yield Text(f"{sum(comparison.pending):,} not scored yet", "yellow")
    if len(set(comparison.iterations)) > 1:
        yield Text("iterations differ", "yellow")


def _interval_chart(comparison: RateComparison, width: int) -> Text:
    """Draw the confidence interval of the change in pass rate, on an axis with zero in the middle."""
    low, delta, high = (each or 0 for each in (comparison.low, comparison.delta, comparison.high))
    half = max(4, min(24, (width - len("worse  better")) // 2 - 1))
    line = change_line(low, delta, high, half, max(abs(low), abs(high)), style_of(comparison.verdict))
    return Text.assemble(("worse ", "dim"), line, (" better", "dim"))


@dataclass(frozen=True)
class MetricComparisonTable:
    comparison: Comparison
    with_evidence: bool = False
    """True to list the statistics behind the comparison's verdict, and all its caveats, below the table."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        comparison = self.comparison
        if comparison.metrics:
            yield from self._table(options.max_width)
        else:
            yield Text("The two sides have no metric in common.", "dim")
        if self.with_evidence:
            yield Text()
            yield from map(literal, wording.evidence(comparison))
            search, names = comparison.slice_search, wording.side_names(comparison)
            yield from map(literal, filter(None, [slice_wording.search_in_words(search)]))
            yield from (literal(f"▼ {each}", "red") for each in slice_wording.worse_in_words(search, names))
            yield from (literal(f"! {caveat}", "yellow") for caveat in wording.caveats(comparison))

    def _table(self, width: int) -> Iterator[Text]:
        headings = {key: Text(key, "dim") for key in _LAYOUTS[0]}
        if max(map(cell_len, names := wording.side_names(self.comparison))) <= 12:
            headings["first"], headings["second"] = (Text(one_line(name), "dim") for name in names)
        rows = [headings]
        for name, metric in self.comparison.metrics.items():
            row = {key: Text(figure) for key, figure in wording.metric_figures(metric).items()}
            row["metric"] = Text(one_line(name, max(12, min(40, width - 52))))
            row["verdict"] = change_mark(metric.verdict)
            if metric.verdict == "inconclusive":
                row["verdict"].stylize("dim")
            else:
                row["change"].stylize(f"bold {style_of(metric.verdict)}")
            rows.append(row)
        widths = {key: max(row[key].cell_len for row in rows) for key in headings}
        fitting = (each for each in _LAYOUTS if sum(widths[key] + 2 for key in each) - 2 <= width)
        columns = next(fitting, _LAYOUTS[-1])
        for row in rows:
            for key in columns:
                row[key].align("right" if key in _RIGHT else "left", widths[key])
            yield Text("  ").join(row[key] for key in columns)
