"""Reads a data file's columns, and guesses what they are for."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.starter.functions import QUESTION_NAMES
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.specs import TableSpec
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.table import LoadedTable

EXPECTED_NAMES = (
    *("expected", "expected_output", "expected_answer", "reference", "ground_truth", "ideal", "gold", "label"),
    *("target", "answer"),
)
OUTPUT_NAMES = ("output", "actual", "actual_output", "response", "prediction", "completion", "reply", "answer")
_KEY_NAMES = ("id", "case_id", "key", "name")
_FIRST_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?")
_SHORT_TEXT = 3


class FoundTable(NamedTuple):
    path: str
    columns: list[str]
    first_rows: list[dict[str, Json]]

    def column_among(self, names: Iterable[str], taken: Collection[str] = ()) -> str | None:
        """Return the column that has the first of these names, whatever its letter case, and isn't taken."""
        free = {re.sub(r"[ -]", "_", column.casefold()): column for column in self.columns if column not in taken}
        return next((free[name.casefold()] for name in names if name.casefold() in free), None)

    def likely_inputs(self, inputs: Collection[str]) -> dict[str, str]:
        """Guess the inputs' columns by name. If one input is left, it gets the column that seems to hold questions."""
        named = ((name, name if name in self.columns else self.column_among([name])) for name in inputs)
        found = {name: column for name, column in named if column}
        rest = [name for name in inputs if name not in found]
        if len(rest) == 1 and (column := self.column_among(QUESTION_NAMES, found.values())):
            found[rest[0]] = column
        return found

    @property
    def has_saved_answers(self) -> bool:
        """True if a column seems to hold outputs. A lone `answer` more often holds the right answers."""
        column = self.column_among(OUTPUT_NAMES)
        return bool(column and (column.casefold() != "answer" or self.column_among(EXPECTED_NAMES, [column])))

    def values(self, column: str) -> list[Json]:
        return [value for row in self.first_rows if (value := row.get(column)) not in (None, "")]


def read_table(folder: Path, path: str) -> FoundTable:
    """Read a file's first rows. Raises Refused if it can't be read as a table."""
    reading = Reading(folder / path, path)
    try:
        rows = [record.fields for record in islice(format_of(path).read(reading), _FIRST_ROWS)]
    except (OSError, ValueError) as error:
        raise read_error(path, error) from None
    reading.refuse_problems()
    return FoundTable(path, list(dict.fromkeys(name for row in rows for name in row)), rows)


def count_and_key(folder: Path, table: FoundTable) -> tuple[int, str | None]:
    """Read the whole file, and return its number of rows and a column that can name them, if there is one."""
    key = table.column_among(_KEY_NAMES)
    with LoadedTable(TableSpec(path=table.path), folder, {}) as loaded:
        values = (row.fields.get(key) for row in loaded.rows.every()) if key else ()
        names = {str(value).strip() for value in values if type(value) in (str, int)} - {""}
        return loaded.read, key if len(names) == loaded.read else None


def likely_match(expected: list[Json]) -> str:
    """Choose how to compare outputs with these values. "no" is in "I don't know", so short labels must be equal."""
    texts = [value.strip() for value in expected if isinstance(value, str)]
    if expected and all(type(value) in (int, float) or _NUMBER.fullmatch(str(value).strip()) for value in expected):
        return "number"
    if any(isinstance(value, bool | dict) for value in expected):
        return "equals"
    are_labels = len(set(texts)) < len(texts) and not any(" " in text for text in texts)
    return "equals" if are_labels or any(len(text) <= _SHORT_TEXT for text in texts) else "contains"
