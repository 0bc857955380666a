"""Implements `case import`, which copies a file's rows into a suite as ordinary cases."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from evaltrail.domain.commands.suite_commands import ReplaceSuite
from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Column, Suite
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.editing.binding import with_old_names
from evaltrail.engine.editing.editor import editing
from evaltrail.engine.editing.normalizing import ValueNormalizer, table_folder
from evaltrail.engine.editing.source_settings import bind_source, unbound_source
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import FeedSpec, SourceSpec
from evaltrail.engine.sources.loading import LoadedSource, tested_columns
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.writing import RowWriter
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import suites


def import_file(
    project: Project, suite_name: str, file: str, settings: Mapping[str, Json], *, dry_run: bool, message: str | None
) -> ImportPreview:
    """Import a file's rows as cases. Existing values are overwritten only if `settings` has a `key` to match by."""
    file_setting = "database" if settings.get("query") else "path"
    given = {setting: value for setting, value in settings.items() if value is not None}
    if isinstance(feeds := given.get("columns"), Mapping):
        given["columns"] = {column: _written(feed) for column, feed in feeds.items()}
    spec = SourceSpec.parse({"name": PurePath(file).stem, file_setting: file, **given})
    name, source = valid_text(suite_name), unbound_source(spec)
    known = suites.by_name(project.log, name)
    tested = tested_columns(source, known.columns if known else (), spec.columns)
    with LoadedSource(source, project.here, project.environ(), tested) as loaded:
        if not loaded.lines:
            raise Refused(f"{file} has no rows.", "Check that it is the right file.", field="path")
        types = loaded.column_types(spec.columns or {})
        with editing(project, operation_kinds.CASE_IMPORT, message, dry_run=dry_run) as editor:
            before = suites.by_name(editor.log, name)
            suite = before or Suite(new_id(), name)
            taken = {column.name for column in with_old_names(suite.columns)} if types else ()
            new = types or loaded.missing_columns(suite.columns)
            added = [Column(new_id(), column, type) for column, type in new.items() if column not in taken]
            suite = editor.change(before, ReplaceSuite(replace(suite, columns=(*suite.columns, *added))))
            loaded.source = bind_source("", spec, with_old_names(suite.columns))
            overwritten = [column for column, _ in loaded.mappings(suite.columns)] if loaded.key else added
            folder = table_folder(project.here, loaded.source.options)
            normalizer = ValueNormalizer(editor.log, suite, project.root, folder)
            writer = RowWriter(editor, suite, loaded, overwritten={each.id for each in overwritten}, source=None)
            writer.save(normalizer)
            writer.warn()
    return writer.preview(editor.result, before.columns_by_id() if before else ())


def _written(feed: Json) -> Json:
    """Return a column's mapping as a suite file writes it. A text stands for a field or a path."""
    return {"field": feed} if isinstance(feed, str) else feed.written() if isinstance(feed, FeedSpec) else feed
