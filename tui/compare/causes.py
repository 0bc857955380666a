"""Renders the causes of a change in score: as a short summary, as a list, and one cause in full."""

from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.history.commits import authors, commit_line
from evaltrail.domain.results.explaining import wording
from evaltrail.domain.results.figures import DASH
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Cause, CitedOperation, Explanation
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.tui.compare.loading import ExplanationResult
from evaltrail.tui.compare.marks import signed_figure
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.rendering.operations import author_of, byline, commit_text, reason, short_time
from evaltrail.tui.widgets.browser import Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing

_COLUMNS = (
    Column("points", right=True),
    Column("cause", min_width=30),
    Column("cases", right=True),
    Column("operation", min_width=9),
    Column("when", min_width=11),
)
# These aren't called "removed" and "added", because a run may also lack a case that it skipped or hasn't scored yet.
_UNPAIRED_LABELS = {"cases_removed": "only in first", "cases_added": "only in second"}
_BAR_WIDTH = 6
_MAX_LISTED_CASES = 12


class CauseRow(NamedTuple):
    """A row in the list of causes of a change in score. A cause with several operations gets a row for each."""

    position: int
    cause: Cause
    points: str
    operation: CitedOperation | None


@dataclass(frozen=True)
class CauseSummary:
    """Renders the largest causes of a change in score, in about `lines` lines."""

    why: ExplanationResult | None
    lines: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not self.why or not (explanation := self.why.explanation) or not explanation.causes:
            yield literal(_placeholder(self.why), "dim")
            return
        total, *figures = wording.points(explanation)
        # These causes include unpaired cases, so they don't sum to the verdict's figure. Show their own total.
        if any(cause.cause in (*_UNPAIRED_LABELS, "iterations") for cause in explanation.causes):
            yield Text(f"{total} points over all of each side's cases:", "dim")
        ranked = sorted(zip(figures, explanation.causes, strict=True), key=lambda each: -abs(each[1].share))
        shown = ranked if len(ranked) <= self.lines else ranked[: self.lines - 1]
        spacious = len(ranked) + sum(bool(cause.operations or cause.commits) for _, cause in ranked) <= self.lines
        most, room = abs(ranked[0][1].share), max(map(len, figures))
        for figure, cause in shown:
            length = max(1, round(abs(cause.share) / most * _BAR_WIDTH)) if cause.share else 0
            bar = ("■" * length).ljust(_BAR_WIDTH), "green" if cause.share > 0 else "red"
            line = Text.assemble(signed_figure(figure), " ", bar, " ", one_line(cause.what, 200))
            line.pad_left(room - len(figure))
            lines = [line]
            if (cited := _citation(cause)) and spacious:
                lines.append(Text(" " * (room + _BAR_WIDTH + 2)) + cited)
            elif cited:
                line.append("  ").append(cited)
            for line in lines:
                line.truncate(options.max_width, overflow="ellipsis")
                yield line
        if rest := len(ranked) - len(shown):
            yield Text(f"… and {counted(rest, 'smaller cause')}", "dim")


def cause_label(cause: Cause) -> str:
    return _UNPAIRED_LABELS.get(cause.cause) or cause.cause.replace("_", " ")


def _placeholder(why: ExplanationResult | None) -> str:
    if why is None:
        return "Working out why…"
    return wording.sentence(why.explanation) if why.explanation else why.refusal


def _citation(cause: Cause) -> Text:
    """Return the author and message of the latest operation behind a change in score, or else of a git commit."""
    if cause.operations:
        latest = cause.operations[-1]
        signed_by, why = _signed_by(latest), reason(latest)
        more = len(cause.operations) - 1 + len(cause.commits_between)
    elif cause.commits:
        commit, more = cause.commits[0], len(cause.commits) - 1
        signed_by = Text.assemble((f"{commit.hash} ", "dim"), (one_line(commit.author, 14), "cyan"))
        why = commit.subject
    else:
        return Text()
    quoted = f" “{one_line(why, 100)}”" if why else ""
    return Text.assemble(signed_by, (quoted, "italic dim"), (f" and {more:,} more" if more else "", "dim"))


def _signed_by(operation: CitedOperation) -> Text:
    return Text.assemble((f"#{operation.operation} ", "dim"), (one_line(author_of(operation), 14), "cyan"))


def cause_listing(why: ExplanationResult | None, text: str) -> Listing[CauseRow]:
    rows = []
    if why and why.explanation:
        figures = wording.points(why.explanation)[1:]
        for index, (figure, cause) in enumerate(zip(figures, why.explanation.causes, strict=True)):
            rows += [CauseRow(index, cause, figure, operation) for operation in cause.operations or [None]]
    rows = [row for row in rows if text.casefold() in _search_text(row)]
    return Listing.of(rows, _COLUMNS, _cells, key=lambda row: (row.position, row.operation), empty=_placeholder(why))


def _search_text(row: CauseRow) -> str:
    cited = wording.operation_line(row.operation, local_time(row.operation.time)) if row.operation else ""
    commits = *(row.operation.commits if row.operation else ()), *row.cause.commits_between
    return " ".join([row.cause.what, cited, *map(commit_line, commits)]).casefold()


def _cells(row: CauseRow) -> list[Cell]:
    cause, operation = row.cause, row.operation
    change: list[Cell] = [signed_figure(row.points), cause.what, f"{cause.case_count:,}"]
    if operation:
        if operation != cause.operations[0]:
            change = ["", Text("  and", "dim"), ""]
        return [*change, _signed_by(operation), short_time(operation.time)]
    if commits := cause.commits:
        return [*change, Text(one_line(authors(commits), 17), "cyan"), short_time(commits[0].time)]
    return [*change, Text(DASH, "dim"), ""]


def cause_preview(row: CauseRow, explanation: Explanation) -> Preview:
    cause = row.cause
    blocks = [Text.assemble(signed_figure(row.points), " points from ", literal(cause.what, "bold"))]
    if operation := row.operation:
        blocks.append(Text("\n").join([literal(f"#{operation.operation} {operation.summary}"), byline(operation)]))
    if cause.commits_between:
        blocks.append(Text("\n").join([Text("Commits between the runs:"), *map(commit_text, cause.commits_between)]))
    blocks += [literal(note) for note in cause.notes]
    if cause.commands:
        blocks.append(Text("\n").join([Text("To settle it:"), *(literal(each, "cyan") for each in cause.commands)]))
    lines = []
    for moved in cause.cases(0, _MAX_LISTED_CASES):
        outcomes = (outcome_mark(each) if each else Text(DASH, "dim") for each in (moved.before, moved.after))
        lines.append(Text(" → ").join(outcomes).append(f"  {one_line(moved.case, 60)}"))
        lines[-1].append("  what-if" if moved.what_if else "", "dim")
    if (rest := cause.case_count - len(lines)) > 0:
        lines.append(Text(f"… and {rest:,} more", "dim"))
    blocks.append(Text("\n").join(lines) or Text("It moved no case.", "dim"))
    whole = [f"{wording.heading(explanation)}.", *explanation.notes]
    return Preview(cause_label(cause), Text("\n\n").join([*blocks, literal("\n".join(whole), "dim")]))
