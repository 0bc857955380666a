"""Finds the rows in a parsed JSON or YAML document, by the `rows` setting or else by the document's shape."""

from collections.abc import Iterator

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import encode, quoted
from evaltrail.engine.sources.formats import layouts
from evaltrail.engine.sources.formats.layouts import Table
from evaltrail.engine.sources.formats.reading import Reading, Record

LIST_HINT = 'Write the rows as a list of objects, such as [{"question": "Why?"}].'
_ENTRIES, _COLUMNS = "*", "*.*"
"""The endings of a `rows` path which say that a map's keys are the ids of rows, or the names of columns."""


def check_size(reading: Reading, limit: int) -> None:
    if reading.file.stat().st_size > limit:
        message = f"{reading.shown} is larger than {limit // 10**6} MB."
        raise Refused(message, "Save it as JSON Lines, which can be of any size.")


def find_rows(reading: Reading, document: Json, *, one_line: bool = False) -> list[Json]:
    """Return a document's rows. A document on `one_line` may be JSON Lines with a single row."""
    if path := reading.table.rows:
        return _rows_at(reading, document, path)
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise Refused("It holds no list of objects.", LIST_HINT)
    if (rows := _evident_rows(reading, document, "")) is not None:
        return rows
    lists = dict(_object_lists(document))
    if len(lists) > 1:
        message = f"It holds several lists of objects: {listed([*lists], 10)}."
        hint = "Choose one with `rows`."
        if all(isinstance(value, dict) for value in document.values()):
            hint += f" If they are cells, set it to {_ENTRIES!r} for a map of rows or {_COLUMNS!r} for one of columns."
        raise Refused(message, hint, field="rows")
    for path, rows in lists.items():
        reading.warnings.append(f"{reading.shown}: only the list at {path!r} was read. Set `rows` to say so.")
        return rows
    if one_line and [] not in document.values() and (plain := _plain_keys(document)):
        lengths = [len(value) for value in document.values() if isinstance(value, list)]
        if len(lengths) > 1 and min(lengths) == max(lengths) > 1 and not layouts.has_usual_field(plain):
            advice = f"If its lists are columns, set `rows` to {_COLUMNS!r}."
            reading.warnings.append(f"{reading.shown} was read as a single row. {advice}")
        return [document]
    return _guessed_rows(reading, document, "")


def records(reading: Reading, rows: list[Json]) -> Iterator[Record]:
    reading.unit = "item"
    for number, row in enumerate(rows, 1):
        try:
            yield Record(number, fields_of(row, LIST_HINT))
        except Refused as error:
            reading.problem(number, error.message, error.hint)


def fields_of(row: Json, hint: str) -> dict[str, Json]:
    fields: dict[str, Json] = encode(row)
    if not isinstance(row, dict):
        cause = ", so its values have no column names" if isinstance(row, list) else ""
        raise Refused(f"{quoted(row)} is not an object{cause}.", hint)
    return fields


def _rows_at(reading: Reading, document: Json, path: str) -> list[Json]:
    ending = next((each for each in (_COLUMNS, _ENTRIES) if f".{path}".endswith(f".{each}")), "")
    path = path.removesuffix(ending).removesuffix(".") if ending else path
    value = _value_at(document, path)
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        if ending:
            return layouts.rows_from_entries(value) if ending == _ENTRIES else layouts.rows_from_columns(value)[0]
        if (rows := _evident_rows(reading, value, path)) is not None:
            return rows
        if layouts.id_likeness(value) and len(_plain_keys(value)) == len(value):
            return _columns(reading, {path.rpartition(".")[2]: value})
        if not any(_object_lists(value)):
            return _guessed_rows(reading, value, path)
    others = [*dict(_object_lists(document))]
    hint = f"Choose from: {listed(others, 10)}." if others else LIST_HINT
    raise Refused(f"What is at {path!r} is not a list.", hint, field="rows")


def _evident_rows(reading: Reading, table: Table, path: str) -> list[Json] | None:
    """Return the rows of a map that is plainly a table even if some of its cells are lists of objects, or else None."""
    if (rows := layouts.pandas_rows(table)) is not None:
        return rows
    if len(table) > 1 and layouts.is_default_index(table) and all(isinstance(row, dict) for row in table.values()):
        return layouts.rows_from_entries(table)
    lengths = {len(value) if isinstance(value, list) else 0 for value in table.values()}
    simple = [name for name, value in table.items() if not _is_object_list(value)]
    if len(lengths) == 1 and 0 not in lengths and layouts.has_usual_field(simple):
        return _columns(reading, table)
    # Maps of ids may also be values of a single row, or something that a list of rows refers to.
    plain = _plain_keys(table)
    if len(simple) == len(table) and not layouts.has_usual_field(plain) and layouts.has_columns_of_ids(table):
        return _guess_announced(reading, _columns(reading, table), _joined(path, _COLUMNS))
    return None


def _guessed_rows(reading: Reading, table: Table, path: str) -> list[Json]:
    """Return the rows of a map that holds no list of objects. Raise Refused if its layout is ambiguous."""
    plain = _plain_keys(table)
    nested = {name: value for name, value in table.items() if name not in plain}
    if not any(nested.values()):
        raise Refused("It holds no list of objects.", LIST_HINT)
    name, inner = next(iter(nested.items()))
    if len(nested) == 1 and _is_whole_table(inner):
        path = _joined(path, name)
        reading.warnings.append(f"{reading.shown}: only the table at {path!r} was read. Set `rows` to say so.")
        return _rows_at(reading, {path: inner}, path)
    if all(isinstance(value, list) for value in table.values()):
        return _columns(reading, table)
    if all(isinstance(value, dict) for value in table.values()):
        return _rows_of_maps(reading, table, path)
    hint = f"If they are columns, set `rows` to {_joined(path, _COLUMNS)!r}. If it is one row, put it in a list."
    message = f"It has lists or maps at {listed([*map(repr, nested)])}, beside values of another sort."
    raise Refused(message, hint, field="rows")


def _rows_of_maps(reading: Reading, table: Table, path: str) -> list[Json]:
    """Return the rows of a map of maps, whose outer keys may be either the ids of rows or the names of columns."""
    inner = dict.fromkeys(key for value in table.values() for key in value)
    entries, columns = _joined(path, _ENTRIES), _joined(path, _COLUMNS)
    # Each is positive if the outer keys look more like the names of columns, and negative if the inner keys do.
    by_ids = layouts.id_likeness(inner) - layouts.id_likeness(table)
    by_names = layouts.has_usual_field(table) - layouts.has_usual_field(inner)
    if by_ids > 0 or (by_names > 0 and any(map(_plain_keys, table.values()))):
        return _guess_announced(reading, _columns(reading, table), columns)
    if min(by_ids, by_names) < 0 and any(map(_plain_keys, table.values())):
        return _guess_announced(reading, layouts.rows_from_entries(table), entries)
    raise Refused(
        f"Its keys, {listed([*map(quoted, table)])}, could name rows, columns or tables.",
        f"Set `rows` to {entries!r} for rows, to {columns!r} for columns, or to the path of one table.",
        field="rows",
    )


def _guess_announced(reading: Reading, rows: list[Json], setting: str) -> list[Json]:
    """Return the rows, and warn that their layout is a guess unless their fields have usual names."""
    if not layouts.has_usual_field(rows[0]):
        read = f"{counted(len(rows), 'row')} with the fields {listed([*map(repr, rows[0])])}"
        reading.warnings.append(f"{reading.shown} was read as {read}. Set `rows` to {setting!r} to say so.")
    return rows


def _columns(reading: Reading, table: Table) -> list[Json]:
    rows, left_out = layouts.rows_from_columns(table)
    if left_out:
        names = listed([*map(repr, left_out)])
        reading.warnings.append(f"{reading.shown}: left out {names}, for lack of a value for each row.")
    return rows


def _is_whole_table(value: Json) -> bool:
    """True if a value is a map of columns or of rows, rather than one row or one column."""
    if not isinstance(value, dict) or len(_plain_keys(value)) == len(value):
        return False
    if layouts.id_likeness(value):
        return all(isinstance(row, dict) for row in value.values())
    return not _plain_keys(value) or layouts.has_columns_of_ids(value)


def _plain_keys(table: Table) -> set[str]:
    """Return the keys whose values are neither lists nor maps."""
    return {name for name, value in table.items() if not isinstance(value, dict | list)}


def _joined(path: str, step: str) -> str:
    return f"{path}.{step}" if path else step


def _is_object_list(value: Json) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _object_lists(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[Json]]]:
    if _is_object_list(value):
        yield ".".join(path), value
    elif isinstance(value, dict) and len(path) < MAX_DEPTH:
        for name, item in value.items():
            yield from _object_lists(item, (*path, name))


def _value_at(document: Json, path: str) -> Json:
    value, rest = document, path
    while rest:
        if isinstance(value, list):
            value = {str(place): item for place, item in enumerate(value)}
        names = value if isinstance(value, dict) else {}
        # A name may itself hold dots.
        name = max((name for name in names if f"{rest}.".startswith(f"{name}.")), key=len, default=None)
        if name is None and isinstance(document, list):
            raise Refused(f"It is itself a list, with nothing at {path!r}.", "Leave `rows` out.", field="rows")
        if name is None:
            known = dict(_object_lists(document)) or (document if isinstance(document, dict) else ())
            raise unknown("list", path, known, field="rows")
        value, rest = value[name], rest[len(name) + 1 :]
    return value
