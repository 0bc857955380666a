"""A file read once and checked, so that the log is locked only while it is written."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from evaltrail.domain.column_types import infer_type, settled, widen
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite import Column, Source
from evaltrail.domain.values import as_text, decode, quoted
from evaltrail.engine.case_values import content_key
from evaltrail.engine.locations import unreadable
from evaltrail.engine.project import Project
from evaltrail.engine.tables.formats.base import Reading, Record
from evaltrail.engine.tables.formats.registry import format_of
from evaltrail.engine.tables.spool import Row, Spool

MAX_FIELDS = 2000


class LoadedSource:
    """Only the keys stay in memory. Leaving the `with` block drops the rows."""

    def __init__(self, source: Source, folder: Path) -> None:
        self.source = source
        self.shown: str = source.options["path"]
        self.key: str | None = source.options.get("key") or None
        self.lines: dict[str, int] = {}
        """Where each row starts, by its key."""
        self.types: dict[str, str | None] = {}
        """By field, in the file's order."""
        self.warnings: list[str] = []
        self._equal_rows: Counter[str] = Counter()
        with within(field="path"):
            self.format = format_of(self.shown)
        self.rows = Spool()
        try:
            self._load(folder)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.rows.close()

    def feeds(self, columns: Sequence[Column]) -> list[tuple[str, Column]]:
        """Each column that the file fills, with the field that fills it."""
        exact = {
            column.id: name for column in columns for name in (column.name, column.field) if name and name in self.types
        }
        spare = self.types.keys() - exact.values()
        found = []
        for column in columns:
            name = exact.get(column.id) or _spelt(column.field or column.name, spare) or _spelt(column.name, spare)
            if name:
                found.append((name, column))
        return found

    def missing_columns(self, columns: Sequence[Column]) -> dict[str, str]:
        """The type for each field that feeds none of these columns, by name."""
        known = {name for name, _ in self.feeds(columns)} | {column.name for column in columns}
        return {name: settled(type) for name, type in self.types.items() if name not in known}

    def _load(self, folder: Path) -> None:
        try:
            reading = Reading(folder / Path(self.shown).expanduser(), self.shown)
            for record in self.format.read(reading):
                self._note_fields(reading, record)
                if key := self._key_of(reading, record):
                    self.lines[key] = record.line
                    self.rows.add(Row(record.line, key, record.fields))
        except UnicodeError:
            raise Refused(f"{self.shown} is not UTF-8 text.", "Save it as UTF-8.", field="path") from None
        except (OSError, ValueError, RuntimeError) as error:  # the last two: a NUL in the path, an unknown ~user
            with within(field="path"):
                raise unreadable(self.shown, error) from None
        except Refused:
            self._check_key()
            raise
        self.types = self.types or dict.fromkeys(reading.header)
        self._check_key()
        reading.refuse_problems()
        self.warnings += reading.warnings if self.lines else [f"{self.shown} has no rows."]

    def _note_fields(self, reading: Reading, record: Record) -> None:
        types = self.types
        for name, value in record.fields.items():
            if name not in types and not name.strip():
                reading.problem(record.line, "A field has no name.", "Name it, or take it out.")
            elif (type := types.get(name)) != "json" and not (type == "string" and isinstance(value, str)):
                types[name] = widen(type, infer_type(decode(value)))
        if len(types) > MAX_FIELDS:
            message = f"By now the file has more than {MAX_FIELDS:,} different fields."
            reading.problem(record.line, message, "Gather them in one field, as a map.")
            reading.refuse_problems()

    def _key_of(self, reading: Reading, record: Record) -> str | None:
        line, fields = record
        if self.key is None:
            key = content_key(fields)
            if key not in self.lines:
                return key
            self._equal_rows[key] += 1
            return f"{key}-{self._equal_rows[key] + 1}"
        key = as_text(decode(fields.get(_spelt(self.key, fields) or self.key))).strip()
        if not key:
            reading.problem(line, f"The key {self.key!r} is empty.", "Give each row a key of its own.")
        elif key in self.lines:
            message = f"The key {quoted(key)} is on line {self.lines[key]} too."
            reading.problem(line, message, "Give each row a key of its own.")
        else:
            return key
        return None

    def _check_key(self) -> None:
        """A key that no row has is a slip in the settings, not in each row."""
        if self.key and self.types and not _spelt(self.key, self.types):
            with within(self.shown):
                raise unknown("field", self.key, self.types, field="key")


def load_source(project: Project, source: Source) -> LoadedSource:
    return LoadedSource(source, project.root)


def _spelt(name: str, fields: Collection[str]) -> str | None:
    """The field of that name, or else the only one that differs from it just in letter case."""
    if name in fields:
        return name
    alike = [field for field in fields if field.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
