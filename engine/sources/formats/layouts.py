"""Turns a table that is stored as a map into rows: a list for each column, maps of ids, or one of pandas' layouts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, quoted

Table: TypeAlias = dict[str, Json]

_USUAL_FIELD = re.compile(
    r"(user_)?(question|input|prompt)s?|quer(y|ies)|(answer|output|response|reference|context)s?|text|messages"
    r"|expected(_\w+)?|ground_truths?",
    re.IGNORECASE,
)
_NUMBER_OR_UUID = re.compile(r"\d+|[\da-f-]{32,36}", re.IGNORECASE)
_PANDAS_SPLIT = {"columns", "data", "index", "index_names", "column_names"}


def has_usual_field(names: Iterable[str]) -> bool:
    """True if one of the names is a common name for a column of test cases, such as `question`."""
    return any(map(_USUAL_FIELD.fullmatch, names))


def id_likeness(keys: Collection[str]) -> int:
    """Return 2 if the keys are all numbers or UUIDs, 1 if they all have a digit, as `q1` does, and otherwise 0."""
    if not keys or not all(re.search(r"\d", key) for key in keys):
        return 0
    return 2 if all(map(_NUMBER_OR_UUID.fullmatch, keys)) else 1


def is_default_index(ids: Iterable[Json]) -> bool:
    """True if the ids only count the rows from 0."""
    return all(str(id) == str(number) for number, id in enumerate(ids))


def has_columns_of_ids(table: Table) -> bool:
    """True if two or more of the table's values are maps with the same ids."""
    least = id_likeness(table) + 1
    maps = [value for value in table.values() if isinstance(value, dict) and id_likeness(value) >= least]
    return len(set(map(frozenset, maps))) < len(maps)


def pandas_rows(table: Table) -> list[Json] | None:
    """Return the rows of a table in pandas' `split`, `tight` or `table` layout, or None if it has another layout."""
    names, data, schema = table.get("columns"), table.get("data"), table.get("schema")
    if not isinstance(data, list):
        return None
    if table.keys() == {"schema", "data"} and isinstance(schema, dict) and "fields" in schema:
        return data
    if not (isinstance(names, list) and table.keys() <= _PANDAS_SPLIT and all(isinstance(row, list) for row in data)):
        return None
    names = [as_text(name) for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refused(f"{count} columns are named {quoted(name)}.", "Give each its own name.")
    for number, row in enumerate(data, 1):
        if len(row) != len(names):
            raise Refused(f"Row {number} of 'data' has {counted(len(row), 'value')}, but 'columns' has {len(names)}.")
    rows = [dict(zip(names, row, strict=True)) for row in data]
    if not isinstance(index := table.get("index"), list):
        return rows
    if len(index) != len(rows):
        raise Refused(f"'index' has {counted(len(index), 'value')}, but 'data' has {counted(len(rows), 'row')}.")
    return _with_ids(index, rows)


def rows_from_entries(table: Table) -> list[Json]:
    """Return the rows of a map from each row's id to its fields."""
    for id, row in table.items():
        if not isinstance(row, dict):
            raise Refused(f"The value at {quoted(id)} is not an object, so it can't be a row.")
    return _with_ids(list(table), list(table.values()))


def rows_from_columns(table: Table) -> tuple[list[Json], list[str]]:
    """Return the rows of a map from each column's name to its values, and the names that were not read as columns."""
    lists = {name: value for name, value in table.items() if isinstance(value, list)}
    maps = {name: value for name, value in table.items() if isinstance(value, dict)}
    if lists and not has_columns_of_ids(table):
        return _rows_from_lists(lists), [name for name in table if name not in lists]
    if not any(maps.values()):
        raise Refused("It holds no list or map of values that could be a column.")
    ids, columns = _columns_by_id(maps)
    rows = [{name: column.get(id) for name, column in columns.items()} for id in ids]
    return _with_ids(ids, rows), [name for name in table if name not in columns]


def _rows_from_lists(columns: dict[str, list[Json]]) -> list[Json]:
    (first, values), *others = columns.items()
    for name, other in others:
        if len(other) != len(values):
            message = f"The column {first!r} has {counted(len(values), 'value')}, but {name!r} has {len(other):,}."
            raise Refused(message, "Give each column a value for every row, with null for an empty cell.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _columns_by_id(maps: dict[str, Table]) -> tuple[list[str], dict[str, Table]]:
    """Return the rows' ids, which are the keys that most of the maps have, and each column's values by those ids.

    A map with entirely different keys is a column only if another column lists its keys. That is how LlamaIndex's
    `relevant_docs` refers to its `corpus`.
    """
    shared, count = Counter(frozenset(each) for each in maps.values() if each).most_common(1)[0]
    first = next(name for name, each in maps.items() if each.keys() == shared)
    columns = {name: each for name, each in maps.items() if not each or each.keys() == shared}
    others = {name: each for name, each in maps.items() if name not in columns}
    for name, other in others.items():
        if count == 1 or not shared.isdisjoint(other):
            odd = [quoted(id) for id in sorted(shared.symmetric_difference(other))]
            message = f"The columns {first!r} and {name!r} have different ids. Only one of them has {listed(odd)}."
            raise Refused(message, "Give each column a value for every id, with null for an empty cell.")
        if keys := next((each for each in columns.values() if _lists_keys_of(each, other)), None):
            columns[name] = {id: [other[key] for key in listing] for id, listing in keys.items()}
    return list(maps[first]), columns


def _lists_keys_of(column: Table, other: Table) -> bool:
    return any(column.values()) and all(
        isinstance(keys, list) and all(isinstance(key, str) and key in other for key in keys)
        for keys in column.values()
    )


def _with_ids(ids: list[Json], rows: list[Table]) -> list[Json]:
    """Put each row's id in a field named `id`, unless the ids only count the rows or the rows hold them already."""
    if is_default_index(ids) or all(str(row.get("id")) == str(id) for id, row in zip(ids, rows, strict=True)):
        return rows
    name, taken = "id", {name.casefold() for row in rows for name in row}
    while name in taken:
        name += "_"
    return [{name: id, **row} for id, row in zip(ids, rows, strict=True)]
