"""Formats slices as table cells and sentences, for the CLI, the TUI and exports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TypeAlias, TypeVar

from evaltrail.domain.results.figures import DASH, interval, percent
from evaltrail.domain.results.slices import ComparedSlice, Slice, SliceName
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.engine.analysis.comparing.slices import SliceSearch
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.verdict_wording import BASELINE_SIDES, interval_in_words, p_figure, p_in_words, points

S = TypeVar("S", bound=SliceName)
Quote: TypeAlias = Callable[[str], str]
"""A function that makes users' text safe within a sentence, such as by formatting it as Markdown code."""

NO_VALUE = "(no value)"
NUMERIC_HEADINGS = {"Pass rate", "Cases", "Passed", "Failed", "Erred", "Unscored"}
NUMERIC_HEADINGS |= {"Change", "Adjusted p", "Regressed", "Improved"}
_NAMED_SLICES = 5


def by_column(slices: Iterable[S]) -> dict[str, list[S]]:
    return {column: list(own) for column, own in groupby(slices, attrgetter("column"))}


def value_label(each: SliceName) -> str:
    """Return a slice's value as text. Quotes keep a value with outer spaces apart from one without."""
    text = as_text(each.value)
    if text == NO_VALUE or text != text.strip():
        return quoted(text, len(text) * 6 + 2)
    return text or NO_VALUE


def slice_label(each: SliceName) -> str:
    return f"{each.column}={value_label(each)}"


def slice_rows(slices: Sequence[Slice]) -> list[dict[str, str]]:
    """Return a table row for each slice of a run, by heading and without its value. Rare counts show only if any."""
    rows = list(map(_slice_figures, slices))
    unused = [heading for heading in ("Erred", "Unscored") if all(row[heading] == "0" for row in rows)]
    return [{heading: cell for heading, cell in row.items() if heading not in unused} for row in rows]


def _slice_figures(each: Slice) -> dict[str, str]:
    counts = {"Cases": each.cases, "Passed": each.passed, "Failed": each.failed, "Erred": each.errors}
    rate = {"Pass rate": percent(each.pass_rate), "95% interval": interval(each.low, each.high, as_percent=True)}
    return rate | {heading: f"{count:,}" for heading, count in (counts | {"Unscored": each.unscored}).items()}


def change_rows(slices: Sequence[ComparedSlice]) -> list[dict[str, str]]:
    """Return a table row for each slice of a comparison, by heading and without its value."""
    return list(map(_change_figures, slices))


def _change_figures(each: ComparedSlice) -> dict[str, str]:
    return {
        "Verdict": each.verdict,
        "Change": points(each.delta),
        "95% interval": DASH if each.low is None else interval_in_words(each.low, each.high),
        "Cases": f"{each.cases:,}",
        "Pass rates": " → ".join(map(percent, each.pass_rates)) if each.paired else DASH,
        "Regressed": f"{each.regressed:,}",
        "Improved": f"{each.improved:,}",
        "Adjusted p": p_figure(each.adjusted_p_value) if each.paired else DASH,
    }


def _under(each: ComparedSlice, names: tuple[str, str]) -> str:
    return f"under the rules of {names[each.rules == 'second']}" if each.rules else ""


def change_in_words(each: ComparedSlice, names: tuple[str, str]) -> str:
    """Return a clause with the figures behind a slice's verdict. `names` are those of the comparison's sides."""
    rates = " → ".join(map(percent, each.pass_rates))
    counts = f"{each.regressed:,} regressed and {each.improved:,} improved of {counted(each.paired, 'case')}"
    p_value = f"adjusted {p_in_words(each.adjusted_p_value)}"
    return ", ".join(filter(None, [rates, counts, p_value, _under(each, names)]))


def search_in_words(search: SliceSearch, quote: Quote = str) -> str:
    """Say how many slices got worse, and how many were looked at. The text is empty if there was nothing to look at."""
    sentences = []
    if any(each.paired and "biased" not in each.doubts for each in search.slices):
        looked = f"the {counted(len(search.slices), 'slice')} by {listed([*map(quote, search.columns)])}"
        sentences.append(f"Of {looked}, {len(search.worse) or 'none'} got worse beyond chance.")
        sentences += _doubts_in_words(search.slices, lambda each: quote(slice_label(each)))
    elif any(each.paired for each in search.slices):
        sentences.append("No slice has a verdict, since the cases were chosen by their earlier outcome.")
    elif search.slices:
        sentences.append("No slice has a verdict, since no case passed or failed on both sides.")
    if search.new_columns:
        sentences.append(
            f"Not searched, since only the later run has such a column: {listed([*map(quote, search.new_columns)])}."
        )
    return " ".join(sentences)


def _doubts_in_words(slices: Sequence[ComparedSlice], label: Callable[[ComparedSlice], str]) -> Iterator[str]:
    """Name the slices that may have got worse although they have no such verdict."""
    if biased := [label(each) for each in slices if "biased" in each.doubts]:
        yield f"No verdict, since the cases were chosen by their earlier outcome: {listed(biased)}."
    if doubted := [label(each) for each in slices if {"outage", "unchecked"} & set(each.doubts)]:
        yield f"The cases that could not be compared could make these worse: {listed(doubted)}."


def worse_in_words(search: SliceSearch, names: tuple[str, str], quote: Quote = str) -> Iterator[str]:
    """Yield a sentence for each of the worst slices, and then one that counts any others."""
    for each in search.worse[:_NAMED_SLICES]:
        yield f"{quote(slice_label(each))}: {change_in_words(each, names)}."
    if rest := search.worse[_NAMED_SLICES:]:
        yield f"And {listed([quote(slice_label(each)) for each in rest])}."


def worse_than_baseline(search: SliceSearch | None) -> list[str]:
    """Return the sentences on a target's worse slices for the summary of a run with a baseline, if it has any."""
    return [search_in_words(search), *worse_in_words(search, BASELINE_SIDES)] if search and search.worse else []


def overlap_note(slices: Sequence[Slice], run: RunView, target: TargetSummary) -> str:
    """Say why one column's slices add up to more than a target's cases. The text is empty if they don't."""
    # The slices of a run that is going on may have been read later than its totals.
    overlap = run.status != "running" and sum(each.cases for each in slices) > target.cases
    return "A case with several values counts in the slice of each." if overlap else ""


def correction_note(tested: Sequence[ComparedSlice]) -> str:
    return f"Changes are in points. Verdicts are corrected for testing {counted(len(tested), 'slice')}."


def change_notes(slices: Sequence[ComparedSlice], names: tuple[str, str], quote: Quote = str) -> Iterator[str]:
    """Yield the caveats of one column's slices in a comparison."""
    if not slices:
        return
    first = slices[0]

    def label(each: ComparedSlice) -> str:
        return quote(value_label(each))

    def counts(count: Callable[[ComparedSlice], int]) -> str:
        return listed([f"{count(each):,} of {label(each)}" for each in slices if count(each)])

    if first.of_outputs:
        yield "These values are a target's outputs, which choose the cases by their outcome, so there is no verdict."
    if first.new_column:
        yield (
            f"Only run {first.run} has these values. If they were given to cases for their earlier outcome, "
            "chance alone can make a slice look better or worse."
        )
    if moved := counts(attrgetter("moved")):
        yield f"Cases that were given another value count under the one that they had in run {first.run}: {moved}."
    for rules in ("first", "second"):
        if own := [each for each in slices if each.rules == rules]:
            labels = listed(list(map(label, own)))
            yield f"Both sides are scored {_under(own[0], names)}, which show the worse change: {labels}."
    if removed := counts(attrgetter("removed")):
        yield f"Removed or given other inputs, and not among the cases: {removed}."
    if unpaired := counts(lambda each: each.cases - each.paired):
        yield f"Left out of the rates, for a missing score or an outage: {unpaired}."
    if not first.of_outputs:
        yield from _doubts_in_words(slices, label)
