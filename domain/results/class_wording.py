"""Formats a classification's figures, classes and confusion matrix for the CLI, the TUI and the exports."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evaltrail.domain.results.classification import ClassFigures, Classification, OverallFigures
from evaltrail.domain.results.confusion import MAX_UNEXPECTED
from evaltrail.domain.results.figures import interval, percent
from evaltrail.domain.scoring.predictions import NO_LABEL
from evaltrail.domain.stats.intervals import Interval
from evaltrail.domain.text.wording import counted

NO_LABEL_HEADING = "no label"
CLASS_HEADINGS = ("Class", "Precision", "Recall", "F1", "Support")
MISTAKE_HEADINGS = ("Expected", "Predicted", "Trials")
CORNER = "expected ↓ predicted →"
_MANY_UNEXPECTED = 3


class MatrixAxes(NamedTuple):
    """The classes that head a confusion matrix's rows and columns. NO_LABEL is the last column, if it is used."""

    rows: list[str]
    columns: list[str]


def with_interval(value: float | None, bounds: Interval | None, *, short: bool = False) -> tuple[str, str]:
    """Return a figure such as `90.0%`, and its interval as `(81.2% to 95.0%)` or, if `short`, as `(81–95)`."""
    if bounds and short:  # Rounding outwards keeps the figure inside its interval.
        return percent(value), f"({math.floor(round(bounds.low * 100, 6))}–{math.ceil(round(bounds.high * 100, 6))})"
    return percent(value), f"({interval(*bounds, as_percent=True)})" if bounds else ""


def overall_figures(found: OverallFigures) -> dict[str, tuple[str, str]]:
    return {
        "accuracy": with_interval(found.accuracy, found.accuracy_interval),
        "macro F1": with_interval(found.macro_f1, found.macro_f1_interval),
    }


def overall_in_words(found: OverallFigures) -> str:
    return ", ".join(f"{name} {value} {bounds}".rstrip() for name, (value, bounds) in overall_figures(found).items())


def class_figures(own: ClassFigures, *, short: bool = False) -> list[tuple[str, str]]:
    """Return a class's precision, recall and F1 as `with_interval` formats them."""
    pairs = (own.precision, own.precision_interval), (own.recall, own.recall_interval), (own.f1, own.f1_interval)
    return [with_interval(*pair, short=short) for pair in pairs]


def class_cells(own: ClassFigures) -> list[str]:
    """Return a class's cells under CLASS_HEADINGS, apart from its name."""
    return [*(" ".join(figure).rstrip() for figure in class_figures(own)), f"{own.support:,}"]


def shown_classes(found: Classification, limit: int) -> dict[str, ClassFigures]:
    """Return all classes in order or, if there are more than `limit`, those with the lowest F1. Expected ones win."""
    if len(found.classes) <= limit:
        return found.classes
    return dict(sorted(found.classes.items(), key=lambda item: (not item[1].support, item[1].f1 or 0))[:limit])


def classes_note(found: Classification, limit: int) -> str:
    total = len(found.classes)
    return f"These are the {limit} weakest of {total:,} classes, with expected ones first." if total > limit else ""


def grid_of(found: Classification) -> MatrixAxes:
    predicted = {name for row in found.confusion.values() for name in row}
    columns = [name for name in (*found.classes, NO_LABEL) if name in predicted or name in found.confusion]
    return MatrixAxes(list(found.confusion), columns)


def cell_count(found: Classification, row: str, column: str) -> str:
    count = found.confusion[row].get(column)
    return f"{count:,}" if count else "·"


def mistakes(found: Classification) -> dict[tuple[str, str], int]:
    """Return the number of trials in each (expected, predicted) cell off the diagonal, with the fullest first."""
    cells = {(row, column): n for row, own in found.confusion.items() for column, n in own.items() if row != column}
    return dict(Counter(cells).most_common())


def notes(found: Classification) -> Iterator[str]:
    """Yield sentences on what the figures leave out or count as wrong. They quote no label."""
    if missing := sum(row.get(NO_LABEL, 0) for row in found.confusion.values()):
        errors = sum(each.errors for each in found.classes.values())
        counts = {"error": errors, "unusable output": missing - errors}
        causes = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        yield f"No label, and so wrong: {causes}."
    if found.unlabelled:
        yield f"Left out: {counted(found.unlabelled, 'trial')} without a usable expected label."
    unexpected = sum(not each.support and each.f1 is not None for each in found.classes.values())
    if found.unlisted:
        yield (
            f"{unexpected + found.unlisted:,} different outputs are no expected label. The {MAX_UNEXPECTED} commonest "
            "are classes with an F1 of 0, and the rest count as no label. Set `labels`, or `extract` the label."
        )
    elif unexpected >= _MANY_UNEXPECTED:
        yield f"{unexpected} classes are never expected, and each adds a 0 to macro F1. `labels` limits the classes."
    if found.erased:
        kept = " Accuracy and macro F1 still cover them." if found.trials > _trials_in_matrix(found) else ""
        yield f"The classes and the matrix lack {counted(found.erased, 'trial')} whose labels were erased.{kept}"


def _trials_in_matrix(found: Classification) -> int:
    return sum(each.support for each in found.classes.values())


def column_name(name: str) -> str:
    """Return a column's heading. A class that is spelled like the column of errors is put in quotes."""
    return f'"{name}"' if name.casefold() == NO_LABEL_HEADING else name or NO_LABEL_HEADING
