"""Reads and validates all rows of a file or a query up front, so that the log is locked only while writing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import EXACT_TYPES
from evaltrail.domain.values.type_inference import infer_type, widen
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.editing.case_values import content_key
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.object_storage import download, is_url
from evaltrail.engine.project.specs import TableSpec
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
        self._equal_rows: Counter[str] = Counter()
        self.rows = self.enter_context(closing(Spool()))
        try:
            self._load(folder, environ)
        except BaseException:
            self.close()
            raise

    def field(self, name: str) -> str:
        """Return a field's name as the table spells it. An unknown name raises Refused, unless no fields are known."""
        if not (found := match_field(name, self.types)) and self.types:
            with within(self.shown):
                raise unknown("field", name, self.types)
        return found or name

    def key_value(self, row: Row) -> Json:
        """Return a row's key: as an int if its key field holds one, and otherwise as the text `row.key`."""
        value = self.key and row.fields.get(match_field(self.key, row.fields) or self.key)
        return value if type(value) is int else row.key

    @contextmanager
    def _open(self, folder: Path, environ: Mapping[str, str]) -> Iterator[tuple[Reading, Iterator[Record]]]:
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
            with self._open(folder, environ) as (reading, records):
                for record in records:
                    self.key = self.key or reading.key
                    checks = self._take_checks(reading, record)
                    self._infer_types(reading, record)
                    if key := self._key_of(reading, record):
                        self._keep(reading, Row(record.line, key, record.fields, checks))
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
        self.warnings += reading.warnings if self.lines else [f"{self.shown} has no rows."]
        by_folded_name: dict[str, str] = {}
        for name in self.types:
            if (first := by_folded_name.setdefault(name.strip().casefold(), name)) != name:
                self.warnings.append(f"{self.shown}: {first!r} and {name!r} were read as two fields.")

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
            key = content_key(fields)
            if key not in self.lines:
                return key
            self._equal_rows[key] += 1
            return f"{key}-{self._equal_rows[key] + 1}"
        if not (key := as_text(decode(fields.get(match_field(self.key, fields) or self.key))).strip()):
            reading.problem(line, f"The key {self.key!r} is empty.", "Give each row a key of its own.")
        return key

    def _check_fields(self) -> None:
        """Raise Refused if the `key` setting names a field that the table doesn't have."""
        if self.key:
            with within(field="key"):
                self.field(self.key)
