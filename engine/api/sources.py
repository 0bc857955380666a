"""`Workspace.sources`."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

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
from evaltrail.engine.sources.column_mappings import mapping_shape
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.syncing import Sync
from evaltrail.engine.sources.table import LoadedTable
from evaltrail.eventstore import operation_kinds

_ATTEMPTS = 10


class _Unread(Exception):
    """Somebody changed a source after its rows were read. They are read again, outside the lock."""

    def __init__(self, source: Source) -> None:
        self.source = source


class Sources(Parts[SourceSpec]):
    """Adding or editing a source also creates the columns that it needs and syncs it, all in one operation."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "sources")

    def add(self, suite: str, spec: SourceSpec, *, dry_run: bool = False, message: str | None = None) -> Edit:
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
        return self._save(suite, name, spec, opened=opened, overrule=overrule, dry_run=dry_run, message=message).edit

    def preview(self, suite: str, spec: SourceSpec, *, name: str | None = None) -> ImportPreview:
        """A dry run of editing the source `name`, or else the one with the spec's name, or else of adding it."""
        exists = any(source.name == spec.name for source in self._suite(suite, None).sources)
        return self._save(suite, name or (spec.name if exists else None), spec, dry_run=True)

    def preview_add(self, suite: str, spec: SourceSpec) -> ImportPreview:
        """A dry run of `add`, which refuses a name that is taken."""
        return self._save(suite, None, spec, dry_run=True)

    def remove(self, suite: str, name: str, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Its cases go with it, and its columns stay."""
        with editing(self._project, "source remove", message, dry_run=dry_run) as editor:
            found = editor.suite(suite)
            editor.change(found, RemovePart(self._named(found, name).id))
        return editor.result

    def feeds(self, suite: str, source: str | SourceSpec) -> dict[str, FeedSpec]:
        """What fills each column. For a source that lists no columns, its rows are read to see."""
        spec = self.get(suite, source) if isinstance(source, str) else source
        if spec.columns is not None:
            return dict(spec.columns)
        columns = self._suite(suite, None).columns
        with Loader(self._project) as load:
            loaded = load(unbound_source(spec))
            fed = {column.name: field for field, column in loaded.matched_fields(columns)}
            new = {name: name for name in loaded.missing_columns(columns)}
        return {name: FeedSpec(field=field) for name, field in (fed | new).items()}

    def fields(self, table: TableSpec) -> builtins.list[str]:
        """The fields of a source's or a link's rows, which are read to see."""
        check_table(table)
        with LoadedTable(table, self._project.root, self._project.environ()) as loaded:
            return [*loaded.types]

    def sync(self, suite: str, *names: str, dry_run: bool = False, message: str | None = None) -> Edit:
        """Read these sources again, or all. Only what differs is recorded."""

        def chosen(found: Suite) -> list[Source]:
            check_not_archived(found)
            if not found.sources:
                raise Refused(
                    f"The suite {suite!r} has no sources.",
                    "Add one with `evaltrail source add`.",
                    tui_hint="Add one in Setup.",
                )
            return [named(found.sources, name, "source") for name in dict.fromkeys(names)] or [*found.sources]

        def write(editor: Editor, load: Loader) -> None:
            found = editor.suite(suite)
            _synced(self._project, editor, found, chosen(found), load)

        return self._written(chosen(self._suite(suite, None)), write, operation_kinds.SOURCE_SYNC, dry_run, message)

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

        def write(editor: Editor, load: Loader) -> None:
            ours = editor.suite(suite)
            with _about(spec):
                types = load(unbound).column_types(spec.columns or {})
            known = {column.name for each in (ours, before) for column in with_old_names(each.columns)}
            ours = _with_columns(editor, ours, {name: type for name, type in types.items() if name not in known})

            def command(found: Suite) -> SuiteCommand:
                with _about(spec):
                    source = bind_source(id, spec, with_old_names([*found.columns, *ours.columns]))
                return ReplaceSuite(_retyped(found, source, spec, types).with_part(source))

            change_draft(editor, suite, command, opened, overrule)
            ours = editor.suite(suite)
            syncs[:] = _synced(
                self._project, editor, ours, [source for source in ours.sources if source.id == id], load
            )
            if not syncs:
                raise Conflict(f"Somebody else removed the source {name!r} meanwhile.", "Add it as a new one.")
            syncs[0].writer.warn()

        try:
            with _about(spec):
                unbound = unbound_source(spec)
            edit = self._written(
                [unbound],
                write,
                operation_kinds.SOURCE_ADD if name is None else operation_kinds.SOURCE_EDIT,
                dry_run,
                message,
            )
        except Refused as error:
            error.field = error.field and error.field.removeprefix(f"sources.{spec.name}.")
            raise
        return syncs[0].writer.preview(edit, before.columns_by_id())

    def _written(
        self,
        sources: Sequence[Source],
        write: Callable[[Editor, Loader], None],
        kind: str,
        dry_run: bool,
        message: str | None,
    ) -> Edit:
        with Loader(self._project) as load:
            for _ in range(_ATTEMPTS):
                for source in sources:
                    load(source)
                try:
                    with editing(self._project, kind, message, dry_run=dry_run) as editor:
                        write(editor, load)
                except _Unread as unread:
                    sources = [unread.source]
                else:
                    return editor.result
        raise Conflict("The suite's sources keep changing meanwhile.", "Try again.")


def _about(spec: SourceSpec) -> AbstractContextManager[None]:
    return within(f"Source {spec.name!r}")


def _with_columns(editor: Editor, suite: Suite, types: dict[str, str]) -> Suite:
    added = [Column(new_id(), name, type) for name, type in types.items()]
    return editor.change(suite, ReplaceSuite(replace(suite, columns=(*suite.columns, *added)))) if added else suite


def _retyped(suite: Suite, source: Source, spec: SourceSpec, types: dict[str, str]) -> Suite:
    """A column that took a property and now takes an object, say, changes its type with that."""
    if not (old := suite.part(source.id)):
        return suite
    was: SourceSpec = to_spec(suite, old)
    for column in suite.columns:
        if feed := (spec.columns or {}).get(column.name):
            earlier = (was.columns or {}).get(column.name, FeedSpec(field=column.name))
            if mapping_shape(earlier, was) != mapping_shape(feed, spec):
                suite = ConfigurePart(replace(column, type=types[column.name], format=None)).apply_to(suite)
    return suite


def _synced(project: Project, editor: Editor, suite: Suite, sources: Sequence[Source], load: Loader) -> list[Sync]:
    for source in sources:
        if not load.has(source):
            raise _Unread(source)
        suite = _with_columns(editor, suite, load(source).missing_columns(suite.columns))
    syncs = [Sync(editor, suite, load(source)) for source in sources]
    for sync in syncs:
        sync.remove_missing()
    for sync in syncs:
        sync.save_rows(project.root, suite)
    reread_cases(project, editor, suite, suite, rehash=True, skip=[source.id for source in suite.sources])
    return syncs
