"""Reads the series and tables of pandas, polars and Arrow, without importing those libraries."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple


class Column(NamedTuple):
    name: Any
    """The column's label, which is a tuple if the table's header has several levels."""
    values: Any
    """The library's own series or array."""


def class_names(value: Any) -> frozenset[str]:
    """Return the names of a value's class and of its bases, each with its top-level package, as in `pandas.Series`."""
    kind: type = type(value)
    return _class_names(kind)


@lru_cache
def _class_names(kind: type) -> frozenset[str]:
    return frozenset(f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__)


def is_missing(value: Any) -> bool:
    return not class_names(value).isdisjoint(("pandas.NAType", "pandas.NaTType"))


def is_tabular(value: Any) -> bool:
    """True if the value comes from a library of tables, in which NaN stands for a missing value."""
    return any(name.startswith(("pandas.", "polars.", "pyarrow.")) for name in class_names(value))


def table_columns(value: Any) -> list[Column] | None:
    """Return a table's columns, starting with any index that holds data. Return None if the value is not a table."""
    names = class_names(value)
    if "pandas.DataFrame" in names:
        columns = [Column(name, values) for name, values in value.items()]
        return [*_index_columns(value.index, columns), *columns]
    if "polars.DataFrame" in names:
        return [Column(values.name, values) for values in value.get_columns()]
    if "pyarrow.Table" in names or "pyarrow.RecordBatch" in names:
        return list(map(Column, value.schema.names, value.columns))
    return None


def series_labels(value: Any) -> list[Any] | None:
    """Return each level of a pandas Series' index. Return None for other values, and if the index only numbers rows."""
    if "pandas.Series" not in class_names(value):
        return None
    index = value.index
    # `concat` and `explode` repeat the numbers of rows.
    if _numbers_rows(index) and (not index.is_unique or all(label == at for at, label in enumerate(index))):
        return None
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _numbers_rows(index: Any) -> bool:
    """True if a pandas index is the default one, or could be what filtering or sorting left of it."""
    return index.nlevels == 1 and index.name is None and (index.dtype.kind == "i" or not len(index))


def _index_columns(index: Any, columns: list[Column]) -> Iterator[Column]:
    if _numbers_rows(index):
        return
    for level, name in enumerate(index.names):
        labels = index.get_level_values(level)
        # `set_index(drop=False)` leaves the same values in a column.
        if not any(name == each.name and labels.to_series(index).equals(each.values) for each in columns):
            unnamed = "index" if index.nlevels == 1 else f"level_{level}"
            yield Column(unnamed if name is None else name, labels)
