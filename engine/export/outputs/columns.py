"""A run's columns, placed among those that a file or table has already."""

from collections.abc import Iterable, Sequence

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.export.reports.rows import Sort
from evaltrail.engine.results.cells import RUN_ID, fold_name

TITLE_ROWS = 20
"""How far down a header is looked for."""


def placed(header: Sequence[str], names: Iterable[str]) -> tuple[list[int], list[str]]:
    """Each name's place, and the names that the header lacks, which go after it."""
    known = {fold_name(name): place for place, name in reversed(list(enumerate(header)))}
    names = list(names)
    new = [name for name in names if fold_name(name) not in known]
    known |= {fold_name(name): place for place, name in enumerate(new, len(header))}
    return [known[fold_name(name)] for name in names], new


def id_place(header: Sequence[str]) -> int | None:
    """Of the column that tells whether a run is there already."""
    return next((place for place, name in enumerate(header) if fold_name(name) == RUN_ID), None)


def header_place(top: Sequence[Sequence[str]]) -> int | None:
    """Among the first rows: the one that names the runs' ids, or else the first that is more than a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    ours = [place for place, row in enumerate(top) if id_place(row) is not None]
    fitting = [place for least in (2, 1) for place, count in enumerate(filled) if count >= least]
    return next(iter(ours + fitting), None)


def check_required(required: Iterable[str], filled: Sequence[str]) -> None:
    """A name with a dot may be a metric's or a note's, which only the trials know."""
    if unfilled := [name for name in placed(filled, required)[1] if "." not in name]:
        raise Refused(f"Its column {unfilled[0]!r} needs a value, and trials have none.", "Give it a default.")


def sql_value(value: Value, sort: Sort) -> str | float | None:
    """Only counts and metrics are numbers, so that a column keeps its type from run to run. True is 1."""
    if value is None:
        return None
    if sort in ("integer", "boolean"):
        return int(value)
    # PostgreSQL refuses a null character, and SQLite's text functions stop at one.
    return as_text(value).replace("\0", "␀") if sort == "value" else float(value)
