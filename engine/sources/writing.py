"""Rows saved as cases, a chunk at a time. Syncing and importing share this."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from evaltrail.domain.commands import case_commands
from evaltrail.domain.commands.case_commands import CaseState, SaveCase
from evaltrail.domain.commands.validation import check_case
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.suite.conventions import needs_convention
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.values.column_types import as_entered
from evaltrail.engine.editing.case_values import generate_case_name, keep_equivalent_values
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.editing.normalizing import ValueNormalizer
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.sources.credits import ReadTable
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.spool import Row
from evaltrail.eventstore.queries import cases

_ROWS_PREVIEWED = 5


class RowWriter:
    """`source` is the id that the cases carry, if any. A case that exists changes only in `overwritten` columns."""

    def __init__(
        self, editor: Editor, suite: Suite, loaded: LoadedSource, source: str | None, overwritten: Collection[str]
    ) -> None:
        self._editor, self._suite, self._loaded = editor, suite, loaded
        self._source, self._overwritten = source, overwritten
        self._fills = loaded.mappings(suite.columns)
        self._first: list[Case] = []
        self._held: set[str] = set()
        """The ids of the columns in which updated cases had a value."""
        self.changed = False

    def save(self, intake: ValueNormalizer) -> None:
        log, suite, loaded = self._editor.log, self._suite.id, self._loaded
        self._intake = intake
        self._editor.files.tables[self._source] = ReadTable(loaded)
        # Numbers that come as numbers say nothing of how text is read, and so need no pass over the rows.
        if any(needs_convention(column) and feed.type not in ("integer", "float") for column, feed in self._fills):
            with self._at(None):
                intake.scan((f"{loaded.unit} {row.line}", self._values(row)) for row in loaded.rows.every())
        ids = cases.ids_by_key(log, suite, self._source)
        for rows in self._loaded.rows.chunks():
            names = {row.key: self._names(row) for row in rows if row.key not in ids}
            holders = cases.holders(log, suite, [name for each in names.values() for name in each]) if names else {}
            known = {row.key: ids[row.key] for row in rows if row.key in ids} | self._adopted(names, holders)
            standing = cases.by_ids(log, suite, known.values())
            taken = {name for name, holder in holders.items() if holder.exists}
            events: list[CaseEvent] = []
            for row in rows:
                if row.key in known:
                    old = standing[known[row.key]]
                    self._held.update(old.values)
                    case = self._updated(old, row)
                    events += self._decided(row, CaseState(self._suite, old), case)
                else:
                    case = self._new(row, names[row.key], holders, taken)
                    events += self._decided(row, CaseState(self._suite, name_taken=case.name in taken), case)
                    taken.add(case.name)
                if len(self._first) < _ROWS_PREVIEWED:
                    self._first.append(case)
            self._editor.append(events)
            self.changed |= bool(events)

    def preview(self, edit: Edit, old_columns: Collection[str]) -> ImportPreview:
        """Of what `save` did. `old_columns` has the ids of those that the suite had before."""
        filled = [column for column, _ in self._fills]
        return ImportPreview.of(edit, len(self._loaded.lines), filled, old_columns, self._first)

    def warn(self) -> None:
        """Of what was guessed or passed over in reading the rows."""
        self._editor.warnings += self._loaded.warnings
        feeds = self._loaded.matched_fields(self._suite.columns) if self._loaded.source.columns is None else []
        for name, column in feeds:
            if column.name in self._loaded.types and all(column.name != fed for fed, _ in feeds):
                self._editor.warnings.append(
                    f"In {self._loaded.shown}, the field {column.name!r} is not read: "
                    f"the column of that name is filled from {name!r}."
                )
            if column.type == "json" and name in self._loaded.mixed:
                self._editor.warnings.append(
                    f"{self._loaded.shown}, {self._loaded.unit} {self._loaded.mixed[name]}: {name!r} has both text and "
                    "numbers, so its type is json. For evaluators that compare text, retype the column as string."
                )
        filled = {column.id for column, _ in self._fills}
        for column in self._suite.columns:
            if self._source and feeds and column.id in self._held and column.id not in filled:
                self._editor.warnings.append(
                    f"{self._loaded.shown} no longer has a field for the column {column.name!r}, "
                    "so its cases now have no value there."
                )

    def _names(self, row: Row) -> list[str]:
        """What a new case may be called, the plainest first."""
        prefix = self._loaded.source.name
        if self._loaded.key:
            return [row.key, f"{prefix}/{row.key}"]
        name = generate_case_name(row.fields, row.key)
        # A made-up name shows few digits of the key, and in a large file some rows share those.
        return [name, f"{prefix}/{name}", f"{prefix}/{name.rpartition('#')[0]}#{row.key}"]

    def _adopted(self, names: Mapping[str, Sequence[str]], holders: Mapping[str, cases.Holder]) -> dict[str, str]:
        """An imported row stands for the typed-in case that has its name. A source takes over nobody's case."""
        if self._source:
            return {}
        found = ((key, holders.get(each[0])) for key, each in names.items())
        return {key: holder.id for key, holder in found if holder and holder.exists and holder.key is None}

    def _new(self, row: Row, names: Sequence[str], holders: Mapping[str, cases.Holder], taken: set[str]) -> Case:
        id, name = None, names[0]
        if holders:
            # A row that returns gets its old id, so that runs from before and after still pair it.
            earlier = (holder for name in reversed(names) if (holder := holders.get(name)))
            id = next((holder.id for holder in earlier if holder.key == row.key and not holder.exists), None)
        if name in taken:
            name = next((name for name in names if name not in taken), names[-1])
        values = self._taken(row, self._values(row))
        return Case(id or new_id(), self._suite.id, name, values, False, self._source, row.key)

    def _updated(self, old: Case, row: Row) -> Case:
        new = {id: value for id, value in self._values(row).items() if id in self._overwritten}
        kept = {id: value for id, value in old.values.items() if id not in self._overwritten}
        taken = self._taken(row, new, old)
        if same(kept | taken, old.values):
            return old
        return replace(old, values=kept | keep_equivalent_values(self._suite, taken, old.values))

    def _taken(self, row: Row, values: dict[str, Json], old: Case | None = None) -> dict[str, Json]:
        try:
            return self._intake.normalize(values, old.values if old else None)
        except Refused:
            with self._at(row):
                raise

    def _values(self, row: Row) -> dict[str, Json]:
        values = {}
        for column, feed in self._fills:
            value = feed.read(row)
            if isinstance(value, str) and column.type != "string":
                if column.type == "json" and feed.typed:
                    value = as_entered(value, column.type)
                elif not value.strip():
                    continue
            if value is not None:
                values[column.id] = value
        return values

    def _decided(self, row: Row, state: CaseState, case: Case) -> list[CaseEvent]:
        try:
            if not (events := case_commands.decide(state, SaveCase(case, syncing=bool(self._source)))):
                check_case(self._suite, case)  # its column may just have been retyped, and only here is the line known
        except Refused:
            with self._at(row):
                raise
        return events

    @contextmanager
    def _at(self, row: Row | None) -> Iterator[None]:
        try:
            with within(self._loaded.shown + (f", {self._loaded.unit} {row.line}" if row else "")):
                yield
        except Refused as error:
            error.field = None
            raise
