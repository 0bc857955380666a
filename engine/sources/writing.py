"""Saves a source's rows as cases, one chunk at a time. An import uses `RowWriter`, and a sync uses `Sync`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.commands import case_commands
from evaltrail.domain.commands.case_commands import CaseState, SaveCase
from evaltrail.domain.commands.suite_commands import check_not_archived
from evaltrail.domain.commands.validation import check_case
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.suite.conventions import needs_convention
from evaltrail.domain.suite.merge import same_values
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.column_types import as_entered
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.case_values import generate_case_name, keep_equivalent_values
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.editing.normalizing import ValueNormalizer, table_folder
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.credits import ReadTable
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.repeated_rows import RepeatedRows
from evaltrail.engine.sources.spool import Row
from evaltrail.eventstore.queries import cases

_ROWS_PREVIEWED = 5
_Values = dict[str, Json]


class RowWriter:
    """Saves a table's rows as a suite's cases.

    An existing case changes only in the `overwritten` columns, and in its checks if the table has a field for them.
    """

    def __init__(
        self, editor: Editor, suite: Suite, loaded: LoadedSource, *, overwritten: Collection[str], source: str | None
    ) -> None:
        self._editor, self._suite, self._loaded = editor, suite, loaded
        self._source, self._overwritten = source, overwritten
        self._mappings = loaded.mappings(suite.columns)
        self._paths = [(column, mapping) for column, mapping in self._mappings if mapping.path]
        self._first: list[Case] = []
        self._repeats = RepeatedRows(loaded, suite)
        self._columns_with_values: set[str] = set()
        """The ids of the columns in which any existing case had a value before this import or sync updated it."""
        self.changed = False
        # A check reads no file, so its binder needs no folder.
        self._binder = Binder.of(Path(), suite)
        self._bind_checks: Callable[[list[Json]], list[dict[str, Json]]] | None = None
        if loaded.checks:
            from evaltrail.engine.sources.row_checks import CheckBinder  # The kinds are slow to import.

            self._bind_checks = CheckBinder(self._binder)

    def save(self, normalizer: ValueNormalizer) -> None:
        log, suite, loaded = self._editor.log, self._suite.id, self._loaded
        self._editor.files.tables[self._source] = ReadTable(loaded)
        self._editor.selections += filter(None, [loaded.selection])
        # The scan finds how numbers and dates are written as text, so fields that are already numbers need none.
        if any(needs_convention(column) and each.type not in ("integer", "float") for column, each in self._mappings):
            with self._locate_errors(loaded.shown):
                normalizer.scan((f"{loaded.unit} {row.line}", self._values(row)) for row in loaded.rows.every())
        ids = cases.ids_by_key(log, suite, self._source)
        for rows in self._loaded.rows.chunks():
            self._repeats.add(rows)
            names = {row.key: self._candidate_names(row) for row in rows if row.key not in ids}
            holders = cases.holders(log, suite, [name for each in names.values() for name in each]) if names else {}
            known = {row.key: ids[row.key] for row in rows if row.key in ids} | self._adopt_cases(names, holders)
            existing = cases.by_ids(log, suite, known.values())
            taken = {name for name, holder in holders.items() if holder.exists}
            events: list[CaseEvent] = []
            for row in rows:
                with self._locate_errors(f"{loaded.shown}, {loaded.unit} {row.line}"):
                    if row.key in known:
                        old = existing[known[row.key]]
                        self._columns_with_values.update(old.values)
                        case = self._update_case(normalizer, old, row)
                        events += self._decide(CaseState(self._suite, old), case)
                    else:
                        id, name = _identify(row, names[row.key], holders, taken)
                        values = normalizer.normalize(self._values(row))
                        case = Case(id, suite, name, values, source=self._source, key=row.key, checks=self._checks(row))
                        events += self._decide(CaseState(self._suite, name_taken=case.name in taken), case)
                        taken.add(case.name)
                if len(self._first) < _ROWS_PREVIEWED:
                    self._first.append(case)
            self._editor.append(events)
            self.changed |= bool(events)

    def preview(self, edit: Edit, old_columns: Collection[str]) -> ImportPreview:
        """Summarize the saved rows and their columns. A column whose id is not in `old_columns` is reported as new."""
        filled = [column for column, _ in self._mappings]
        return ImportPreview(
            edit,
            rows=len(self._loaded.lines),
            columns={column.name: column.type for column in filled},
            new_columns={column.name: column.type for column in filled if column.id not in old_columns},
            first_names=[case.name for case in self._first],
            first_rows=[
                {each.name: each.read(case.values[each.id]) for each in filled if each.id in case.values}
                for case in self._first
            ],
            first_checks=[CaseView.of(self._suite, case).checks for case in self._first],
        )

    def warn(self) -> None:
        """Add to the command's warnings whatever was guessed or skipped while the table was read."""
        loaded, warnings = self._loaded, self._editor.warnings
        warnings += [*loaded.warnings, *self._binder.warnings, *self._repeats.warnings()]
        matched = loaded.matched_fields(self._suite.columns) if loaded.source.columns is None else []
        for name, column in matched:
            if column.name in loaded.types and all(column.name != field for field, _ in matched):
                warnings.append(
                    f"In {loaded.shown}, the field {column.name!r} is not read: "
                    f"the column of that name is filled from {name!r}."
                )
            if column.type == "json" and name in loaded.mixed:
                warnings.append(
                    f"{loaded.shown}, {loaded.unit} {loaded.mixed[name]}: {name!r} has both text and "
                    "numbers, so its type is json. For evaluators that compare text, retype the column as string."
                )
        warnings += self._missing_paths()
        filled = {column.id for column, _ in self._mappings}
        for column in self._suite.columns:
            if self._source and matched and column.id in self._columns_with_values and column.id not in filled:
                cause = f"{loaded.shown} no longer has a field for the column {column.name!r}"
                if loaded.checks in (column.name, column.field or column.name):
                    cause = f"{loaded.shown} now gives checks instead of the column {column.name!r}"
                warnings.append(f"{cause}, so its cases now have no value there.")

    def _missing_paths(self) -> Iterator[str]:
        loaded = self._loaded
        for column, path in ((column, mapping.path or "") for column, mapping in self._paths):
            if lines := [row.line for row in loaded.rows.every() if not field_paths.has(row.fields, path)]:
                yield (
                    f"{loaded.shown}: {len(lines):,} of {counted(len(loaded.lines), 'case')} got no {column.name!r}, "
                    f"since there is nothing at {path!r} in {loaded.unit}{'s' * (len(lines) > 1)} {listed(lines, 3)}."
                )

    def _candidate_names(self, row: Row) -> list[str]:
        prefix = self._loaded.source.name
        if self._loaded.key:
            return [row.key, f"{prefix}/{row.key}"]
        # A log's own fields tend to start with an id or a time, which would make a poor name.
        name = generate_case_name({c.id: each.read(row) for c, each in self._paths} or row.fields, row.key)
        # A made-up name shows few digits of the key, and in a large file some rows share those.
        return [name, f"{prefix}/{name}", f"{prefix}/{name.rpartition('#')[0]}#{row.key}"]

    def _adopt_cases(self, names: Mapping[str, Sequence[str]], holders: Mapping[str, cases.Holder]) -> dict[str, str]:
        """Map each row's key to the id of the hand-entered case with the same name. Return {} when syncing a source."""
        if self._source:
            return {}
        found = ((key, holders.get(each[0])) for key, each in names.items())
        return {key: holder.id for key, holder in found if holder and holder.exists and holder.key is None}

    def _update_case(self, normalizer: ValueNormalizer, old: Case, row: Row) -> Case:
        new = {id: value for id, value in self._values(row).items() if id in self._overwritten}
        kept = {id: value for id, value in old.values.items() if id not in self._overwritten}
        normalized = normalizer.normalize(new, old.values)
        # Where the table has no checks, an import keeps the case's own, and a source's cases have none.
        if (row.checks or old.checks) and (self._source or self._loaded.checks):
            old = replace(old, checks=self._checks(row))
        if same_values(kept | normalized, old.values):
            return old
        return replace(old, values=kept | keep_equivalent_values(self._suite, normalized, old.values))

    def _checks(self, row: Row) -> list[dict[str, Json]]:
        return self._bind_checks(row.checks) if row.checks and self._bind_checks else []

    def _values(self, row: Row) -> _Values:
        values = {}
        for column, mapping in self._mappings:
            value = mapping.read(row)
            if isinstance(value, str) and column.type != "string":
                if column.type == "json" and mapping.typed:
                    value = as_entered(value, column.type)
                elif not value.strip():
                    continue
            if value is not None:
                values[column.id] = value
        return values

    def _decide(self, state: CaseState, case: Case) -> list[CaseEvent]:
        if not (events := case_commands.decide(state, SaveCase(case, syncing=bool(self._source)))):
            check_case(self._suite, case)  # its column may just have been retyped, and only here is the line known
        return events

    @contextmanager
    def _locate_errors(self, place: str) -> Iterator[None]:
        """Prefix a Refused raised in the block with `place`, such as "cases.csv, line 7", and clear its `field`."""
        try:
            yield
        except Refused as error:
            error.message, error.field = f"{place}: {error.message}", None
            raise


class Sync:
    """Updates a source's cases to match its rows.

    Call every source's `remove_missing` before any `save_rows`, since a row may have moved between sources.
    """

    def __init__(self, editor: Editor, suite: Suite, loaded: LoadedSource) -> None:
        check_not_archived(suite)
        self._editor, self._suite, self._loaded = editor, suite, loaded
        self._removed: list[str] = []
        self.writer = RowWriter(editor, suite, loaded, overwritten=suite.columns_by_id(), source=loaded.source.id)

    def remove_missing(self) -> None:
        ids = cases.ids_by_key(self._editor.log, self._suite.id, self._loaded.source.id)
        self._removed = [id for key, id in ids.items() if key not in self._loaded.lines]
        self._editor.drop_cases(self._suite, self._removed)

    def save_rows(self, root: Path, before: Suite | None) -> None:
        source = self._loaded.source
        folder = table_folder(root, source.options)
        self.writer.save(ValueNormalizer(self._editor.log, self._suite, root, folder, source.id, before))
        # An unchanged source gave its warnings before, and users stop reading warnings that come with every run.
        if self.writer.changed or self._removed or not self._loaded.lines or not before or source not in before.sources:
            self.writer.warn()


def _identify(row: Row, names: Sequence[str], holders: Mapping[str, cases.Holder], taken: set[str]) -> tuple[str, str]:
    """Choose a new case's id and name. A row that was removed and re-added gets its old id, so older runs match it."""
    earlier = (holders[name] for name in reversed(names) if name in holders)
    id = next((holder.id for holder in earlier if holder.key == row.key and not holder.exists), None) or new_id()
    return id, next((name for name in names if name not in taken), names[-1])
