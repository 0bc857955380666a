"""Matches a run's columns to the columns that an output file or table already has."""

from collections.abc import Iterable, Sequence

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.export.reports.rows import ColumnType
from evaltrail.engine.results.cells import RUN_ID, fold_name

TITLE_ROWS = 20
"""How many rows at the top of an output file are searched for its header."""


def match_columns(header: Sequence[str], names: Iterable[str]) -> tuple[list[int], list[str]]:
    """Return each name's column index, and the names that `header` lacks. Those get indexes after the header's end."""
    known = {fold_name(name): index for index, name in reversed(list(enumerate(header)))}
    names = list(names)
    new = [name for name in names if fold_name(name) not in known]
    known |= {fold_name(name): index for index, name in enumerate(new, len(header))}
    return [known[fold_name(name)] for name in names], new


def run_id_index(header: Sequence[str]) -> int | None:
    """Return the index of the header's run id column, or None if it has none."""
    return next((index for index, name in enumerate(header) if fold_name(name) == RUN_ID), None)


def header_index(top: Sequence[Sequence[str]]) -> int | None:
    """Return the header row's index: the row that names the run id column, else the first below any one-cell titles."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    ours = [index for index, row in enumerate(top) if run_id_index(row) is not None]
    fitting = [index for least in (2, 1) for index, count in enumerate(filled) if count >= least]
    return next(iter(ours + fitting), None)


def check_required(required: Iterable[str], filled: Sequence[str]) -> None:
    """Raise Refused if a table's `required` column is not in `filled`. Dotted names pass, as they may be metrics."""
    if unfilled := [name for name in match_columns(filled, required)[1] if "." not in name]:
        raise Refused(f"Its column {unfilled[0]!r} needs a value, and trials have none.", "Give it a default.")


def sql_value(value: Value, type: ColumnType) -> str | float | None:
    """Convert an exported value for SQL: to text if `type` is "value", and otherwise to a number. None stays None."""
    if value is None:
        return None
    if type in ("integer", "boolean"):
        return int(value)
    # PostgreSQL refuses a null character, and SQLite's text functions stop at one.
    return as_text(value).replace("\0", "␀") if type == "value" else float(value)
