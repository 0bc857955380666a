"""`Workspace.sources`, which edits a suite's sources and syncs their rows into cases."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice

from evaltrail.domain.commands.suite_commands import (
    ConfigurePart,
    RemovePart,
    ReplaceSuite,
    SuiteCommand,
    check_not_archived,
)
from evaltrail.domain.errors import Conflict, Refused, within
from evaltrail.domain.suite.model import Column, Source, Suite, named
from evaltrail.engine.api.parts import Parts
from evaltrail.engine.editing.binding import with_old_names
from evaltrail.engine.editing.drafts import change_draft
from evaltrail.engine.editing.editor import Edit, Editor, editing
from evaltrail.engine.editing.normalizing import reread_cases
from evaltrail.engine.editing.source_settings import bind_source, check_table, unbound_source
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import FeedSpec, SourceSpec, TableSpec
from evaltrail.engine.sources.case_location import CaseLocation
from evaltrail.engine.sources.column_mappings import mapping_shape
from evaltrail.engine.sources.field_paths import paths_in
from evaltrail.engine.sources.loading import LoadedSource, Loader
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.table import LoadedTable
from evaltrail.engine.sources.writing import Sync
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases

_ATTEMPTS = 10
_ROWS_FOR_PATHS, _MAX_PATHS = 100, 500


class _SourceChanged(Exception):
    """A source's settings changed after its rows were read, so the rows must be read again outside the write lock."""

    def __init__(self, source: Source, columns: Sequence[Column]) -> None:
        self.source, self.columns = source, columns


class Sources(Parts[SourceSpec]):
    """Reads and edits a suite's sources. Adding or editing one also creates its columns and syncs its cases."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "sources")

    def add(self, suite: str, spec: SourceSpec, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Add a source, with the columns that it needs and a case for each row, as one operation."""
        return self._save(suite, None, spec, dry_run=dry_run, message=message).edit

    def edit(
        self,
        suite: str,
        name: str,
        spec: SourceSpec,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        dry_run: bool = False,
        message: str | None = None,
    ) -> Edit:
        """Replace a source's settings and sync its cases. `opened` and `overrule` work as in `Parts.edit`."""
        return self._save(suite, name, spec, opened=opened, overrule=overrule, dry_run=dry_run, message=message).edit

    def preview(self, suite: str, spec: SourceSpec, *, name: str | None = None) -> ImportPreview:
        """Preview the columns and cases of a source without saving it. `name` or `spec.name` may name one to edit."""
        exists = any(source.name == spec.name for source in self._suite(suite, None).sources)
        return self._save(suite, name or (spec.name if exists else None), spec, dry_run=True)

    def preview_add(self, suite: str, spec: SourceSpec) -> ImportPreview:
        """Return the columns and first cases that adding this source would create. A taken name is refused."""
        return self._save(suite, None, spec, dry_run=True)

    def remove(self, suite: str, name: str, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Remove a source and its cases. Its columns stay."""
        with editing(self._project, "source remove", message, dry_run=dry_run) as editor:
            found = editor.suite(suite)
            editor.change(found, RemovePart(self._named(found, name).id))
        return editor.result

    def feeds(self, suite: str, source: str | SourceSpec) -> dict[str, FeedSpec]:
        """Return a source's column mappings by column name. If it lists none, they are inferred from its rows."""
        spec = self.get(suite, source) if isinstance(source, str) else source
        if spec.columns is not None:
            return dict(spec.columns)
        columns = self._suite(suite, None).columns
        with Loader(self._project) as load:
            loaded = load(unbound_source(spec), columns)
            fed = {column.name: field for field, column in loaded.matched_fields(columns)}
            new = {name: name for name in loaded.missing_columns(columns)}
        return {name: FeedSpec(field=field) for name, field in (fed | new).items()}

    def fields(self, table: TableSpec, *, paths: bool = False) -> builtins.list[str]:
        """Read the table of a source or a link, and return the names of its fields.

        With `paths`, the paths into the values of its first rows follow them.
        """
        check_table(table)
        with LoadedTable(table, self._project.root, self._project.environ()) as loaded:
            first = islice(loaded.rows.every(), _ROWS_FOR_PATHS if paths else 0)
            found = dict.fromkeys(".".join(steps) for row in first for steps in paths_in(row.fields))
            return [*dict.fromkeys([*loaded.types, *islice(found, _MAX_PATHS)])]

    def locate(self, suite: str, case: str) -> CaseLocation | None:
        """Return the file and line that a case's row is on now, or None if the case doesn't come from a source."""
        from evaltrail.engine.sources.locating import locate

        with (log := self._project.log).reading():
            found = self._suite(suite, None)
            stored = cases.named(log, found.id, case)
        source = next((source for source in found.sources if source.id == stored.source), None)
        return locate(self._project, source, found.columns, stored.key or "") if source else None

    def sync(self, suite: str, *names: str, dry_run: bool = False, message: str | None = None) -> Edit:
        """Read the named sources again, or all if none is named. Only the differences are recorded."""

        def chosen(found: Suite) -> list[Source]:
            check_not_archived(found)
            if not found.sources:
                hint = "Add one with `evaltrail source add`."
                raise Refused(f"The suite {suite!r} has no sources.", hint, tui_hint="Add one in Setup.")
            return [named(found.sources, name, "source") for name in dict.fromkeys(names)] or [*found.sources]

        def write(editor: Editor, load: Loader) -> None:
            found = editor.suite(suite)
            _sync_sources(self._project, editor, found, chosen(found), load)

        def read(load: Loader) -> None:
            for source in chosen(found := self._suite(suite, None)):
                load(source, found.columns)

        return self._read_and_write(read, write, operation_kinds.SOURCE_SYNC, dry_run, message)

    def _save(
        self,
        suite: str,
        name: str | None,
        spec: SourceSpec,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        dry_run: bool,
        message: str | None = None,
    ) -> ImportPreview:
        before = self._suite(suite, opened)
        check_not_archived(self._suite(suite, None))
        id = new_id() if name is None else named(before.sources, name, "source").id
        syncs: list[Sync] = []

        def read(load: Loader) -> LoadedSource:
            return load(unbound, before.columns, spec.columns)

        def write(editor: Editor, load: Loader) -> None:
            ours = editor.suite(suite)
            with _about(spec):
                types = read(load).column_types(spec.columns or {})
            known = {column.name for each in (ours, before) for column in with_old_names(each.columns)}
            ours = _with_columns(editor, ours, {name: type for name, type in types.items() if name not in known})

            def command(found: Suite) -> SuiteCommand:
                with _about(spec):
                    source = bind_source(id, spec, with_old_names([*found.columns, *ours.columns]))
                return ReplaceSuite(_retyped(found, source, spec, types).with_part(source))

            change_draft(editor, suite, command, opened, overrule)
            ours = editor.suite(suite)
            saved = [source for source in ours.sources if source.id == id]
            syncs[:] = _sync_sources(self._project, editor, ours, saved, load)
            if not syncs:
                raise Conflict(f"Somebody else removed the source {name!r} meanwhile.", "Add it as a new one.")
            syncs[0].writer.warn()

        with self._fields_within(spec):
            with _about(spec):
                unbound = unbound_source(spec)
            kind = operation_kinds.SOURCE_ADD if name is None else operation_kinds.SOURCE_EDIT
            edit = self._read_and_write(read, write, kind, dry_run, message)
        return syncs[0].writer.preview(edit, before.columns_by_id())

    def _read_and_write(
        self,
        read: Callable[[Loader], object],
        write: Callable[[Editor, Loader], None],
        kind: str,
        dry_run: bool,
        message: str | None,
    ) -> Edit:
        """Call `read` outside the write lock, and then `write`. Retry if a source's settings changed in between."""
        with Loader(self._project) as load:
            read(load)
            for _ in range(_ATTEMPTS):
                try:
                    with editing(self._project, kind, message, dry_run=dry_run) as editor:
                        write(editor, load)
                except _SourceChanged as unread:
                    load(unread.source, unread.columns)
                else:
                    return editor.result
        raise Conflict("The suite's sources keep changing meanwhile.", "Try again.")


def _about(spec: SourceSpec) -> AbstractContextManager[None]:
    return within(f"Source {spec.name!r}")


def _with_columns(editor: Editor, suite: Suite, types: dict[str, str]) -> Suite:
    added = [Column(new_id(), name, type) for name, type in types.items()]
    return editor.change(suite, ReplaceSuite(replace(suite, columns=(*suite.columns, *added)))) if added else suite


def _retyped(suite: Suite, source: Source, spec: SourceSpec, types: dict[str, str]) -> Suite:
    """Retype each column that a source now fills with another shape of value, such as a list instead of one item."""
    if not (old := suite.part(source.id)):
        return suite
    was: SourceSpec = to_spec(suite, old)
    for column in suite.columns:
        if feed := (spec.columns or {}).get(column.name):
            earlier = (was.columns or {}).get(column.name, FeedSpec(field=column.name))
            if mapping_shape(earlier, was) != mapping_shape(feed, spec):
                suite = ConfigurePart(replace(column, type=types[column.name], format=None)).apply_to(suite)
    return suite


def _sync_sources(
    project: Project, editor: Editor, suite: Suite, sources: Sequence[Source], load: Loader
) -> list[Sync]:
    tables = []
    for source in sources:
        if not (loaded := load.cached(source, suite.columns)):
            raise _SourceChanged(source, suite.columns)
        tables.append(loaded)
    for loaded in tables:
        suite = _with_columns(editor, suite, loaded.missing_columns(suite.columns))
    syncs = [Sync(editor, suite, loaded) for loaded in tables]
    for sync in syncs:
        sync.remove_missing()
    for sync in syncs:
        sync.save_rows(project.root, suite)
    reread_cases(project, editor, suite, suite, rehash=True, skip=[source.id for source in suite.sources])
    return syncs
