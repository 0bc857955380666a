"""Reads and validates all rows of a file or a query up front, so that the log is locked only while writing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import reduce
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import EXACT_TYPES
from evaltrail.domain.values.type_inference import infer_type, widen
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.editing.case_values import content_key
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.object_storage import download, is_url
from evaltrail.engine.project.specs import SourceSpec, TableSpec
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.formats.reading import Reading, Record, match_field
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.spool import Row, Spool

MAX_FIELDS = 2000


class LoadedTable(ExitStack):
    """The validated rows of a file or query. They are kept in a temporary file, not in memory, until `close`."""

    def __init__(self, table: TableSpec, folder: Path, environ: Mapping[str, str]) -> None:
        super().__init__()
        self.table = table
        self.shown = table.path or table.database or f"${table.database_env}"
        self.unit = "line"
        self.key = table.key or None
        self.lines: dict[str, int] = {}
        """Maps each row's key to the line on which the row starts."""
        self.types: dict[str, str | None] = {}
        """The inferred type of each field, in the file's order. None means that the field has no values."""
        self.mixed: dict[str, int] = {}
        """The fields that hold both text and numbers, each with the line on which the mix first shows."""
        self.typed = True
        """True if the table's values have types, and False if all are text, as in CSV."""
        self.warnings: list[str] = []
        self.read = self.matched = 0
        """The numbers of rows that were read, and that met the conditions."""
        self._equal_rows: Counter[str] = Counter()
        self._paths: dict[str, bool] = {}
        self._path_types: dict[str, str | None] = {}
        self._folder, self._environ = folder, environ
        self.rows = self.enter_context(closing(Spool()))
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def field(self, name: str) -> str:
        """Return a field's name as the table spells it, or a path as it is.

        Raises Refused if no row has such a field or path, unless no fields are known.
        """
        if (found := match_field(name, self.types)) or not self.types:
            return found or name
        # The types tell which fields there are, unless rows were left out before they were inferred.
        search = field_paths.is_path(name) or self.matched < self.read
        if search and self.has_path(name):
            return name
        with within(self.shown):
            raise field_paths.no_such_field(name, self.all_fields() if search else [self.types])

    def has_path(self, path: str) -> bool:
        if path not in self._paths:
            self._paths[path] = any(field_paths.has(fields, path) for fields in self.all_fields())
        return self._paths[path]

    def type_of(self, name: str) -> str | None:
        """Return the inferred type of a field, or of the values that the kept rows have at a path."""
        if name in self.types:
            return self.types[name]
        if name not in self._path_types:
            values = (decode(field_paths.read(row.fields, name)) for row in self.rows.every())
            self._path_types[name] = reduce(widen, map(infer_type, values), None)
        return self._path_types[name]

    def all_fields(self) -> Iterator[field_paths.Fields]:
        """Yield the fields of the kept rows and then, if there were others, of all rows, by reading the table again."""
        yield from (row.fields for row in self.rows.every())
        if len(self.lines) < self.read:
            yield from (record.fields for record in self._read_again())

    def _read_again(self) -> Iterator[Record]:
        # The first reading reports what is wrong with the table.
        with suppress(Refused, OSError, ValueError), self._open() as (_, records):
            yield from records

    def key_value(self, row: Row) -> Json:
        """Return a row's key: as an int if its key field holds one, and otherwise as the text `row.key`."""
        value = self.key and field_paths.read(row.fields, self.key)
        return value if type(value) is int else row.key

    @contextmanager
    def _open(self) -> Iterator[tuple[Reading, Iterator[Record]]]:
        table, folder, environ = self.table, self._folder, self._environ
        with ExitStack() as held:
            if table.path:
                with within(field="path"):
                    format = format_of(table.path)
                self.typed = format.typed
                remote = is_url(table.path) and held.enter_context(download(table.path, environ))
                reading = Reading(remote or folder / Path(table.path).expanduser(), self.shown, table)
                if isinstance(table, SourceSpec) and table.promptfoo:
                    from evaltrail.engine.sources.promptfoo.records import read_records

                    self.typed = True
                    yield reading, read_records(reading, table.promptfoo, folder)
                else:
                    yield reading, format.read(reading)
            else:
                from evaltrail.engine.sources.querying import query_rows

                reading = Reading(folder / Path(table.database or "").expanduser(), self.shown, table, unit="row")
                yield reading, held.enter_context(closing(query_rows(reading, folder, environ)))

    def _load(self) -> None:
        try:
            with self._open() as (reading, records):
                for row in self._choose(self._rows(reading, records)):
                    self._keep(reading, self._numbered(row))
        except UnicodeError:
            raise Refused(f"{self.shown} is not UTF-8 text.", "Save it as UTF-8.", field="path") from None
        except (OSError, ValueError, RuntimeError) as error:  # the last two: a NUL in the path, an unknown ~user
            with within(field="path"):
                raise read_error(self.shown, error) from None
        except Refused:
            self._check_fields()
            raise
        self.unit = reading.unit
        self.types = self.types or {
            name: None for name in reading.header if name != reading.checks_field(reading.header)
        }
        self._check_fields()
        reading.refuse_problems()
        self.warnings += reading.warnings if self.read else [f"{self.shown} has no rows."]
        by_folded_name: dict[str, str] = {}
        for name in self.types:
            if (first := by_folded_name.setdefault(name.strip().casefold(), name)) != name:
                self.warnings.append(f"{self.shown}: {first!r} and {name!r} were read as two fields.")

    def _rows(self, reading: Reading, records: Iterable[Record]) -> Iterator[Row]:
        for record in records:
            self.key = self.key or reading.key
            self.read += 1
            if self._matches(reading, record):
                self.matched += 1
                checks = self._take_checks(reading, record)
                self._infer_types(reading, record)
                if key := self._key_of(reading, record):
                    yield Row(record.line, key, record.fields, checks)

    def _matches(self, reading: Reading, record: Record) -> bool:
        """False for a row that is left out. Only a source's own table has conditions."""
        return True

    def _choose(self, rows: Iterable[Row]) -> Iterable[Row]:
        """Return those of the matching rows that are kept. Only a source's own table has a sample."""
        return rows

    def _take_checks(self, reading: Reading, record: Record) -> list[Json] | None:
        """Remove the field that holds a row's checks, and return them. Only a source's own table has that field."""
        return None

    def _keep(self, reading: Reading, row: Row) -> None:
        if row.key in self.lines:
            message = f"The key {quoted(row.key)} is on {reading.unit} {self.lines[row.key]} too."
            hint = "Give each row a key of its own. If the rows are attempts at one task, list them in one row."
            reading.problem(row.line, message, hint)
        else:
            self.lines[row.key] = row.line
            self.rows.add(row)

    def _infer_types(self, reading: Reading, record: Record) -> None:
        types = self.types
        for name, value in record.fields.items():
            known = types.get(name)
            # A shortcut for the speed goal on 100,000 cases: most values have the type that is known already.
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
            reading.stop(record.line, message, "Gather them in one field, as a map.")

    def _key_of(self, reading: Reading, record: Record) -> str | None:
        line, fields = record
        if self.key is None:
            return content_key(fields)
        if key := self._key_text(fields):
            self._paths[self.key] = True
        else:
            reading.problem(line, f"The key {self.key!r} is empty.", "Give each row a key of its own.")
        return key

    def _key_text(self, fields: field_paths.Fields) -> str:
        return as_text(decode(field_paths.read(fields, self.key))).strip() if self.key else ""

    def _numbered(self, row: Row) -> Row:
        """Add a number to the key of a row that equals an earlier one, in a table without a key field."""
        if self.key or row.key not in self.lines:
            return row
        self._equal_rows[row.key] += 1
        return row._replace(key=f"{row.key}-{self._equal_rows[row.key] + 1}")

    def _check_fields(self) -> None:
        """Raise Refused if the `key` setting names a field that the table doesn't have."""
        if self.key:
            with within(field="key"):
                self.field(self.key)
