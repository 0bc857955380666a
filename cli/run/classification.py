"""Prints a target's classifications in a run's summary: the overall figures, each class, and the confusion matrix."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from evaltrail.cli.printing import say
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results import class_wording
from evaltrail.domain.results.classification import Classification
from evaltrail.presentation.literal import literal, one_line

_CLASSES = 20
_MISTAKES = 8
_NAME_WIDTH = 24
_MATRIX_WIDTH = 78


def print_classification(name: str, found: Classification) -> None:
    say()
    say(Text.assemble(literal(name, "bold"), f": {class_wording.overall_in_words(found)}"), indent=2)
    if found.confusion:
        shown = class_wording.shown_classes(found, _CLASSES)
        rows = ([one_line(label, 60), *_class_cells(found, label)] for label in shown)
        print_table(class_wording.CLASS_HEADINGS, rows, right=[4], whole=[1, 2, 3], wrap=True, indent=2)
        if note := class_wording.classes_note(found, _CLASSES):
            say(f"{note} --json has them all.", "dim", indent=2)
        say()
        _print_matrix(found)
    for note in class_wording.notes(found):
        say(note, indent=2)
    say()


def _class_cells(found: Classification, label: str) -> list[Cell]:
    figures = class_wording.class_figures(own := found.classes[label], short=True)
    return [*(Text.assemble(f"{value:>5} ", (bounds, "dim")) for value, bounds in figures), f"{own.support:,}"]


def _print_matrix(found: Classification) -> None:
    """Print the confusion matrix or, if it would not fit a terminal, its fullest cells."""
    rows, columns = class_wording.grid_of(found)
    names = max(cell_len(one_line(each, _NAME_WIDTH)) for each in (class_wording.CORNER, *rows))
    if headings := _headings(columns, _MATRIX_WIDTH - names, digits=len(f"{found.trials:,}")):
        cells = (
            [one_line(row, _NAME_WIDTH), *(class_wording.cell_count(found, row, column) for column in columns)]
            for row in rows
        )
        print_table([class_wording.CORNER, *headings], cells, right=range(1, len(columns) + 1), indent=2)
    elif mistakes := list(class_wording.mistakes(found).items())[:_MISTAKES]:
        lines = ([row, class_wording.column_name(column), f"{count:,}"] for (row, column), count in mistakes)
        say("The commonest mistakes:", indent=2)
        print_table(class_wording.MISTAKE_HEADINGS, lines, right=[2], indent=2)


def _headings(columns: Sequence[str], room: int, *, digits: int) -> list[str] | None:
    """Return the columns' headings, cut until they fit in `room`, or None if they could then not be told apart."""
    for width in range(_NAME_WIDTH, 3, -1):
        headings = [one_line(class_wording.column_name(each), width if each else None) for each in columns]
        if sum(max(cell_len(each), digits) + 2 for each in headings) <= room:
            return headings if len(set(headings)) == len(columns) else None
    return None
