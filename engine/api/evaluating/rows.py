"""Turns the rows that `evaluate` is given, as dicts, objects or a DataFrame, into the cases of a suite."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.calls.workers.runtime.tables import is_missing, table_columns
from evaltrail.engine.sources.formats.check_cells import read_cell
from evaltrail.engine.suitefile.python_data import stored_value

_WHAT = "Give a list of dicts, a DataFrame or the path of a file."


def listed_cases(
    given: Iterable[Any], key: str | None, checks: str | None, to_check: Callable[[Any], Json]
) -> list[dict[str, Any]]:
    """Return the rows as a suite file's cases. `key` and `checks` name fields, and `to_check` reads one check."""
    rows, cases = list(_rows(given, checks)), []
    for argument, field in (("key", key), ("checks", checks)):
        if rows and field is not None and not any(field in row for row in rows):
            raise unknown("field", str(field), {str(name): None for row in rows for name in row}, field=argument)
    numbers: dict[str, int] = {}
    for number, row in enumerate(rows, 1):
        case: dict[str, Any] = {"values": row}
        try:
            if key is not None:
                case["name"] = name = _name(row.get(key), key)
                if numbers.setdefault(name, number) != number:
                    raise Refused(f"The key {quoted(name)} is in row {numbers[name]} too.", "Give each row its own.")
            if checks is not None:
                case["values"] = {name: value for name, value in row.items() if name != checks}
                case["checks"] = [to_check(each) for each in _checks(row.get(checks))]
        except Refused:
            with within(f"Row {number}", "cases"):
                raise
        cases.append(case)
    return cases


def _rows(given: Iterable[Any], checks: str | None) -> Iterator[Mapping[Any, Any]]:
    if table_columns(given) is not None:
        yield from _table_rows(given, checks)
        return
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise Refused(f"`cases` is of type {type(given).__name__}.", _WHAT, field="cases")
    for number, row in enumerate(given, 1):
        if type(row) is not dict and not isinstance(row, Mapping):
            with within(f"Row {number}", "cases"):
                fields = stored_value(row)
                if not isinstance(decode(fields), dict):
                    raise Refused(f"It is of type {type(row).__name__}, which has no fields.", _WHAT)
            row = fields
        yield row


def _table_rows(table: Any, checks: str | None) -> list[dict[str, Any]]:
    # A pandas column of checks may hold callables, which are not values to convert.
    apart = checks is not None and hasattr(table, "iloc") and checks in table.columns
    with within("The table", "cases"):
        rows: list[dict[str, Any]] = stored_value(table.drop(columns=checks) if apart else table)
    return [row | {checks: own} for row, own in zip(rows, table[checks], strict=True)] if checks and apart else rows


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or is_missing(value)


def _name(value: Any, key: str) -> str:
    if type(value) is not str:
        value = "" if _is_empty(value) else str(value) if type(value) is int else as_text(decode(stored_value(value)))
    if not (name := str(value).strip()):
        raise Refused(f"The key {key!r} is empty.", "Give each row a key of its own.")
    return name


def _checks(cell: Any) -> Iterable[Any]:
    """Return the checks in a row's field, which holds a list of them, a single one, or text as a file's cell does."""
    if _is_empty(cell):
        return ()
    if isinstance(cell, str):
        return read_cell(cell)
    return [cell] if isinstance(cell, Mapping) or not isinstance(cell, Iterable) else cell
