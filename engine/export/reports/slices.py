"""Prepares the tables of slices for the HTML and Markdown reports, and writes them as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaltrail.domain.results.slices import ComparedSlice, Slice
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing import slice_wording as wording
from evaltrail.engine.analysis.comparing.comparison import Comparison
from evaltrail.engine.analysis.comparing.comparison_wording import side_names, title
from evaltrail.engine.analysis.run_slices import slice_run
from evaltrail.engine.export.reports.markdown_text import Block, code, html_code, table
from evaltrail.engine.export.reports.report import Report

_OPEN_TABLES = 3
_MAX_MARKDOWN_ROWS = 10
_MAX_MARKDOWN_TABLES = 6


@dataclass(frozen=True)
class SliceTable:
    """The slices of one column."""

    column: str
    slices: Sequence[Slice | ComparedSlice]
    rows: list[dict[str, str]]
    notes: list[str]
    is_open: bool
    """False if the table is folded away until the reader opens it."""
    asked: bool = False

    @property
    def reach(self) -> float:
        """The largest change, in either direction, that a chart of a comparison's slices has to hold."""
        return max(abs(bound or 0) for each in self.slices for bound in (each.low, each.high)) or 1


def run_tables(report: Report) -> dict[str, list[SliceTable]]:
    """Return each target's tables for the columns with few values. A target without a pass rate has none."""
    slices, found = slice_run(report.project.log, report.run.id), {}
    for target in (each for each in report.run.targets if each.pass_rate is not None):
        found[target.name] = [
            SliceTable(
                column,
                own,
                wording.slice_rows(own),
                list(filter(None, [wording.overlap_note(own, report.run, target)])),
                is_open=place < _OPEN_TABLES // len(slices),
            )
            for place, (column, own) in enumerate(wording.by_column(slices[target.name]).items())
        ]
    return found


def comparison_tables(comparison: Comparison, quote: wording.Quote = str) -> list[SliceTable]:
    """Return tables for the columns that were asked for, or else for those searched. Worse slices come first."""
    tables, asked = [], bool(comparison.slices)
    for column, own in wording.by_column(comparison.slices or comparison.slice_search.slices).items():
        notes = [wording.correction_note(own if asked else comparison.slice_search.slices)]
        notes += wording.change_notes(own, side_names(comparison), quote)
        is_open = asked or any(each.verdict == "worse" for each in own)
        tables.append(SliceTable(column, own, wording.change_rows(own), notes, is_open, asked))
    return sorted(tables, key=lambda each: not each.is_open)


def run_slice_blocks(report: Report) -> Iterator[Block]:
    for target, tables in run_tables(report).items():
        yield from _blocks(tables, "Pass rate", "weakest", f"### Slices of {code(target)}")


def search_lines(comparison: Comparison) -> Iterator[str]:
    """Yield the list items that go beside a verdict. The comparison's target names must be formatted as code."""
    search = comparison.slice_search
    if said := wording.search_in_words(search, code):
        yield f"- 🔴 **{said}**" if search.worse else f"- {said}"
    yield from (f"  - {sentence}" for sentence in wording.worse_in_words(search, side_names(comparison), code))


def comparison_slice_blocks(comparison: Comparison) -> Iterator[Block]:
    """Yield a comparison's tables. Its target names must be formatted as code."""
    tables = comparison_tables(comparison, code)
    return _blocks(tables, "Change", "worst", f"**Slices:** {title(comparison)}")


def _blocks(tables: Sequence[SliceTable], subject: str, order: str, heading: str) -> Iterator[Block]:
    shown = [each for place, each in enumerate(tables) if each.asked or place < _MAX_MARKDOWN_TABLES]
    for each in shown:
        most = len(each.slices) if each.asked else _MAX_MARKDOWN_ROWS
        headings = [code(each.column, 60), *each.rows[0]]
        rows = [
            [wording.NO_VALUE if own.value is None else code(wording.value_label(own), 60), *row.values()]
            for own, row in zip(each.slices[:most], each.rows, strict=False)
        ]
        right = [index for index, name in enumerate(headings) if name in wording.NUMERIC_HEADINGS]
        cut = [f"These are the {order} {most} of {counted(len(each.slices), 'slice')}."] * (len(each.slices) > most)
        summary = f"<details{' open' * each.is_open}><summary>{subject} by {html_code(each.column, 60)}</summary>"
        parts = [
            heading * (each is shown[0]),
            summary,
            table(headings, rows, right),
            " ".join([*cut, *each.notes]),
            "</details>",
        ]
        yield Block("\n\n".join(filter(None, parts)), "slice table")
    yield Block("", "slice table", len(tables) - len(shown))
