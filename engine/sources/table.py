"""A file or a query read once and checked, so that the log is locked only while it is written."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import EXACT_TYPES
from evaltrail.domain.values.type_inference import infer_type, widen
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.editing.case_values import content_key
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.object_storage import download, is_url
from evaltrail.engine.project.specs import TableSpec
from evaltrail.engine.sources.formats.reading import Reading, Record
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.spool import Row, Spool

MAX_FIELDS = 2000


class LoadedTable:
    """Only the keys stay in memory. Leaving the `with` block drops the rows."""

    def __init__(self, table: TableSpec, folder: Path, environ: Mapping[str, str]) -> None:
        self.table = table
        self.shown = table.path or table.database or f"${table.database_env}"
        self.unit = "line"
        self.key = table.key or None
        self.lines: dict[str, int] = {}
        """Where each row starts, by its key."""
        self.types: dict[str, str | None] = {}
        """By field, in the file's order."""
        self.mixed: dict[str, int] = {}
        """The fields that hold both text and numbers, each with the first row that shows it."""
        self.typed = True
        """Whether values have types of their own, or are all text."""
        self.warnings: list[str] = []
        self._equal_rows: Counter[str] = Counter()
        self._held = ExitStack()
        self.rows = self._held.enter_context(closing(Spool()))
        try:
            self._load(folder, environ)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def field(self, name: str) -> str:
        """As the rows spell it. A table with no rows may not know its fields, and takes any."""
        if not (found := match_field(name, self.types)) and self.types:
            with within(self.shown):
                raise unknown("field", name, self.types)
        return found or name

    def key_value(self, row: Row) -> Json:
        """The key with its own type, as an object carries it."""
        value = self.key and row.fields.get(match_field(self.key, row.fields) or self.key)
        return value if type(value) is int else row.key

    @contextmanager
    def _opened(self, folder: Path, environ: Mapping[str, str]) -> Iterator[tuple[Reading, Iterator[Record]]]:
        table = self.table
        with ExitStack() as held:
            if table.path:
                with within(field="path"):
                    format = format_of(table.path)
                self.typed = format.typed
                remote = is_url(table.path) and held.enter_context(download(table.path, environ))
                reading = Reading(remote or folder / Path(table.path).expanduser(), self.shown, table)
                yield reading, format.read(reading)
            else:
                from evaltrail.engine.sources.querying import query_rows

                reading = Reading(folder / Path(table.database or "").expanduser(), self.shown, table, unit="row")
                yield reading, held.enter_context(closing(query_rows(reading, folder, environ)))

    def _load(self, folder: Path, environ: Mapping[str, str]) -> None:
        try:
            with self._opened(folder, environ) as (reading, records):
                for record in records:
                    self._note_fields(reading, record)
                    if key := self._key_of(reading, record):
                        self._keep(reading, Row(record.line, key, record.fields))
        except UnicodeError:
            raise Refused(f"{self.shown} is not UTF-8 text.", "Save it as UTF-8.", field="path") from None
        except (OSError, ValueError, RuntimeError) as error:  # the last two: a NUL in the path, an unknown ~user
            with within(field="path"):
                raise read_error(self.shown, error) from None
        except Refused:
            self._check_fields()
            raise
        self.unit = reading.unit
        self.types = self.types or dict.fromkeys(reading.header)
        self._check_fields()
        reading.refuse_problems()
        self.warnings += reading.warnings if self.lines else [f"{self.shown} has no rows."]
        spellings: dict[str, str] = {}
        for name in self.types:
            if (first := spellings.setdefault(name.strip().casefold(), name)) != name:
                self.warnings.append(f"{self.shown}: {first!r} and {name!r} were read as two fields.")

    def _keep(self, reading: Reading, row: Row) -> None:
        if row.key in self.lines:
            message = f"The key {quoted(row.key)} is on {reading.unit} {self.lines[row.key]} too."
            reading.problem(row.line, message, "Give each row a key of its own.")
        else:
            self.lines[row.key] = row.line
            self.rows.add(row)

    def _note_fields(self, reading: Reading, record: Record) -> None:
        types = self.types
        for name, value in record.fields.items():
            known = types.get(name)
            if known and known == EXACT_TYPES.get(type(value)):
                continue
            if name not in types and not name.strip():
                reading.problem(record.line, "A field has no name.", "Name it, or take it out.")
            elif known != "json":
                types[name] = widen(known, found := infer_type(decode(value)))
                if {known, found} in ({"string", "integer"}, {"string", "float"}):
                    self.mixed[name] = record.line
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
        if not (key := as_text(decode(fields.get(match_field(self.key, fields) or self.key))).strip()):
            reading.problem(line, f"The key {self.key!r} is empty.", "Give each row a key of its own.")
        return key

    def _check_fields(self) -> None:
        """A key that no row has is a slip in the settings, not in each row."""
        if self.key:
            with within(field="key"):
                self.field(self.key)


def match_field(name: str, fields: Collection[str]) -> str | None:
    """The field of that name, or else the only one that differs from it just in letter case."""
    if name in fields:
        return name
    alike = [field for field in fields if field.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
