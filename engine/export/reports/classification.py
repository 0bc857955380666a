"""Writes the classifications of a run for the Markdown report, and chooses what the HTML page shows of them."""

from collections.abc import Iterator
from typing import NamedTuple

from evaltrail.domain.results import class_wording
from evaltrail.domain.results.class_wording import MatrixAxes
from evaltrail.domain.results.classification import ClassFigures, Classification
from evaltrail.domain.scoring.predictions import NO_LABEL
from evaltrail.engine.export.reports.markdown_text import Block, code, table
from evaltrail.engine.export.reports.report import Report

_MISTAKES = 15
_SHADES = 4


class ClassificationSection(NamedTuple):
    """What a report shows of one evaluator's classification of one target."""

    target: str
    evaluator: str
    found: Classification
    classes: dict[str, ClassFigures]
    grid: MatrixAxes | None
    """The matrix's rows and columns, or None if it is too large, and `mistakes` stands in for it."""
    mistakes: list[tuple[tuple[str, str], int]]
    notes: list[str]

    def shade(self, row: str, column: str) -> int:
        """Return a cell's share of its row in quarters, rounded up."""
        return -(-_SHADES * self.found.confusion[row].get(column, 0) // self.found.classes[row].support)


def sections(report: Report, *, most_classes: int = 200, most_columns: int = 30) -> Iterator[ClassificationSection]:
    for target in report.run.targets:
        for evaluator, found in target.classification.items():
            grid = class_wording.grid_of(found)
            fits = 0 < len(grid.columns) <= most_columns
            yield ClassificationSection(
                target.name,
                evaluator,
                found,
                class_wording.shown_classes(found, most_classes),
                grid if fits else None,
                [] if fits else list(class_wording.mistakes(found).items())[:_MISTAKES],
                list(filter(None, [class_wording.classes_note(found, most_classes), *class_wording.notes(found)])),
            )


def classification_blocks(report: Report) -> Iterator[Block]:
    for section in sections(report, most_classes=25, most_columns=12):
        title = f"### Classification of {code(section.target)} by {code(section.evaluator)}"
        overall = f"Over all classes: {class_wording.overall_in_words(section.found)}."
        parts = [title, " ".join([overall, *section.notes])]
        if rows := [[code(name), *class_wording.class_cells(own)] for name, own in section.classes.items()]:
            parts.append(table(class_wording.CLASS_HEADINGS, rows, right=(4,)))
        yield Block("\n\n".join([*parts, *_matrix(section)]), "classification")


def _matrix(section: ClassificationSection) -> Iterator[str]:
    def heading(column: str) -> str:
        return class_wording.NO_LABEL_HEADING if column == NO_LABEL else code(column, 40)

    def cell(row: str, column: str) -> str:
        count = class_wording.cell_count(section.found, row, column)
        return f"**{count}**" if row == column and section.shade(row, column) else count

    if grid := section.grid:
        rows = ([code(row), *(cell(row, column) for column in grid.columns)] for row in grid.rows)
        yield table([class_wording.CORNER, *map(heading, grid.columns)], rows, right=range(1, len(grid.columns) + 1))
    elif section.mistakes:
        rows = ([code(row), heading(column), f"{count:,}"] for (row, column), count in section.mistakes)
        yield "The commonest mistakes:"
        yield table(class_wording.MISTAKE_HEADINGS, rows, right=(2,))
