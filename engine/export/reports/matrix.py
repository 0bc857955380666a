"""The matrix of cases by targets in the HTML and Markdown reports of a run with several targets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from evaltrail.domain.text.wording import counted
from evaltrail.engine.export.reports.markdown_text import Block, code, table
from evaltrail.engine.export.reports.plain_text import one_line
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.results.matrix import Matrix, MatrixCell, MatrixRow
from evaltrail.engine.results.matrix_wording import (
    cell_gist,
    cell_mark,
    disagreement,
    gist,
    name_parts,
    not_started,
    outcome_in_words,
    pass_rate,
    passes,
)
from evaltrail.eventstore.queries.trials import TrialSelection

MOST_HTML_CELLS = 2_000
MOST_MARKDOWN_CASES = 10
_HTML_LENGTH = 240
_HTML_INPUTS = 2
_MARKDOWN_LENGTH = 60
_MOST_MARKDOWN_OUTPUTS = 4
"""With more targets than this, a comment is too narrow for their outputs, and shows only their marks."""


@dataclass(frozen=True)
class HtmlCell:
    outcome: str
    mark: str
    words: str
    text: str
    reason: str


@dataclass(frozen=True)
class HtmlRow:
    place: int
    case: str
    disagree: bool
    inputs: list[tuple[str, str]]
    cells: list[HtmlCell]


@dataclass(frozen=True)
class HtmlMatrix:
    headings: list[tuple[list[str], str]]
    """The parts of each target's name, and its pass rate."""
    summary: str
    rows: list[HtmlRow]
    left_out: str | None


def _read(report: Report) -> Matrix | None:
    if len(report.run.targets) < 2 or not report.run.executed:
        return None
    return Matrix(report.project, report.run, report.suite, TrialSelection(report.started))


def _summary(matrix: Matrix) -> str:
    return f"{disagreement(matrix)} {not_started(matrix)}".rstrip()


def html_matrix(report: Report) -> HtmlMatrix | None:
    """Choose the rows of a page's matrix: cases where the targets disagree, and others in the room that is left."""
    if not (whole := _read(report)):
        return None
    most = max(1, MOST_HTML_CELLS // len(whole.targets))
    rows = [_html_row(whole, row) for row in islice(whole.disagreements(), most)]
    unlisted = whole.disagreeing - len(rows)
    rows += [_html_row(whole, row) for row in islice((row for row in whole if not row.disagree), most - len(rows))]
    left_out = None
    if rest := whole.count - len(rows):
        left_out = (
            f"To stay quick, the matrix leaves out {counted(rest, 'case')}. The targets disagree on "
            f"{f'{unlisted:,}' if unlisted else 'none'} of them. `run matrix --limit 0` lists them all."
        )
    headings = [(name_parts(target.name), pass_rate(target)) for target in whole.targets]
    return HtmlMatrix(headings, _summary(whole), sorted(rows, key=lambda row: row.place), left_out)


def _html_row(matrix: Matrix, row: MatrixRow) -> HtmlRow:
    def shown(cell: MatrixCell) -> HtmlCell:
        reason = gist(cell.trial.reason) if cell.trial and cell.outcome == "failed" and cell.trial.reason else ""
        words = outcome_in_words(cell, matrix.run)
        if passes(cell, matrix.run):
            words = f"({words})" if cell.errors or cell.unscored or cell.pending else "passed"
        return HtmlCell(
            outcome=cell.outcome or "unscored",
            mark=cell_mark(cell, matrix.run),
            words=words,
            text=one_line(cell_gist(cell, matrix.run), _HTML_LENGTH) if cell.trial else "",
            reason=one_line(reason, _HTML_LENGTH // 2),
        )

    first = islice(matrix.inputs(row).items(), _HTML_INPUTS)
    inputs = [(one_line(name, 40), one_line(gist(value), _HTML_LENGTH // 2)) for name, value in first]
    return HtmlRow(row.place, one_line(row.case, _HTML_LENGTH), row.disagree, inputs, list(map(shown, row.cells)))


def matrix_blocks(report: Report, marks: Mapping[str, str]) -> Iterator[Block]:
    """Yield the first cases where the targets disagree, as Markdown. `marks` has the symbol of each outcome."""
    if not (whole := _read(report)):
        return
    matrix, run, with_outputs = whole.disagreements(), whole.run, len(whole.targets) <= _MOST_MARKDOWN_OUTPUTS

    def shown(cell: MatrixCell) -> str:
        text = code(cell_gist(cell, run), _MARKDOWN_LENGTH) if cell.trial else cell_gist(cell, run)
        words = [marks[cell.outcome] if cell.outcome else "…", passes(cell, run), text if with_outputs else ""]
        return " ".join(filter(None, words))

    parts, names = ["### Where the targets disagree", _summary(matrix)], [code(each.name) for each in matrix.targets]
    if rows := matrix.page(0, MOST_MARKDOWN_CASES):
        headings = names if with_outputs else [str(number) for number in range(1, len(names) + 1)]
        parts.append(table(["Case", *headings], ([code(row.case, 80), *map(shown, row.cells)] for row in rows), ()))
        if not with_outputs:
            parts.append(" · ".join(f"**{number}** {name}" for number, name in zip(headings, names, strict=True)))
    if len(rows) < matrix.count:
        parts.append(f"These are the first {len(rows)}. `evaltrail run matrix {run.run} --disagree` lists more.")
    yield Block("\n\n".join(parts), "disagreement table")
