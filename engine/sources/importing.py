"""Implements `case import`, which copies a file's rows into a suite as ordinary cases."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from evaltrail.domain.commands.suite_commands import ReplaceSuite
from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Column, Suite
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.editing.editor import editing
from evaltrail.engine.editing.normalizing import ValueNormalizer, table_folder
from evaltrail.engine.editing.source_settings import unbound_source
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import SourceSpec
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.engine.sources.writing import RowWriter
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import suites


def import_file(
    project: Project, suite_name: str, file: str, settings: Mapping[str, Json], *, dry_run: bool, message: str | None
) -> ImportPreview:
    """Import a file's rows as cases. Existing values are overwritten only if `settings` has a `key` to match by."""
    file_setting = "database" if settings.get("query") else "path"
    spec = SourceSpec.parse({"name": PurePath(file).stem, file_setting: file, **settings})
    with LoadedSource(unbound_source(spec), project.here, project.environ()) as loaded:
        if not loaded.lines:
            raise Refused(f"{file} has no rows.", "Check that it is the right file.", field="path")
        with editing(project, operation_kinds.CASE_IMPORT, message, dry_run=dry_run) as editor:
            before = suites.by_name(editor.log, name := valid_text(suite_name))
            suite = before or Suite(new_id(), name)
            added = [Column(new_id(), *each) for each in loaded.missing_columns(suite.columns).items()]
            suite = editor.change(before, ReplaceSuite(replace(suite, columns=(*suite.columns, *added))))
            overwritten = [column for _, column in loaded.matched_fields(suite.columns)] if loaded.key else added
            folder = table_folder(project.here, loaded.source.options)
            normalizer = ValueNormalizer(editor.log, suite, project.root, folder)
            writer = RowWriter(editor, suite, loaded, overwritten={each.id for each in overwritten}, source=None)
            writer.save(normalizer)
            writer.warn()
    return writer.preview(editor.result, before.columns_by_id() if before else ())
