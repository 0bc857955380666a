"""Builds the suite for a RAG table, or updates the suite from an earlier evaluation of that table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import PurePath

from evaltrail.domain.commands.suite_commands import check_not_archived
from evaltrail.domain.commands.validation import MAX_NAME, SUITE_FILE_ENDINGS
from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.suite.model import Column, Section, Source, Suite
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.api.rag_table.request import RagOptions
from evaltrail.engine.api.rag_table.table import ANSWER, COLUMNS, DOCUMENTS, QUESTION, REFERENCE, load_table
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.editing.source_settings import unbound_source
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.project import specs
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import LoadedSource, Loader
from evaltrail.engine.suitefile.planning import Plan
from evaltrail.eventstore.queries import suites

_SOURCE, _CONNECTION, _TARGET, _EVALUATOR = "rag table", "judge", "answers", "rag"


@contextmanager
def plan_table(project: Project, file: str, options: RagOptions) -> Iterator[Plan]:
    if not options.model.strip():
        raise Refused("No model is named.", "Name the model that judges, such as gpt-4o-mini.", field="model")
    for key in options.reading.keys() - specs.FILE_SETTINGS:
        raise unknown("setting", key, specs.FILE_SETTINGS, field="reading")
    path = rebase_path(file, project.here, project.root)
    suite, stored = _find_suite(project, path, options.name)
    source = unbound_source(specs.SourceSpec.parse({"name": _SOURCE, "path": path, **options.reading}))
    with Loader(project) as load:
        table, fields = load_table(load, replace(source, id=_id(suite, "sources", _SOURCE)), project.root)
        suite = _with_columns(suite.with_part(table.source), table, fields)
        yield Plan(project, stored, _with_judge(project, suite, options), load)


def _own_source(suite: Suite) -> Source | None:
    """Return the source that marks a suite as made by `evaltrail rag`, if the suite has it."""
    return next((source for source in suite.sources if source.name == _SOURCE), None)


def _find_suite(project: Project, path: str, name: str | None) -> tuple[Suite, Suite | None]:
    """Find or make the suite for a RAG table. Return (suite, suite) if it exists, and (new suite, None) if not."""
    if name is not None:
        stored = suites.by_name(project.log, name := valid_text(name))
        if stored and not _own_source(stored):
            message = f"The suite {name!r} exists, and `evaltrail rag` did not make it."
            raise Refused(message, "Choose another name.", field="name")
        if stored:
            check_not_archived(stored)
        return stored or Suite(new_id(), name), stored
    stem = valid_text(PurePath(path).stem).strip()[: MAX_NAME - 10] or "rag"
    stem = stem.replace(".", "-") if stem.lower().endswith(SUITE_FILE_ENDINGS) else stem
    for number in count(1):
        name = f"{stem}-{number}" if number > 1 else stem
        if (stored := suites.by_name(project.log, name)) is None:
            break
        if not stored.archived and (source := _own_source(stored)) and source.options.get("path") == path:
            break
    return stored or Suite(new_id(), name or stem), stored


def _id(suite: Suite, section: Section, name: str) -> str:
    return next((part.id for part in suite.parts(section) if part.name == name), None) or new_id()


def _with_columns(suite: Suite, table: LoadedSource, fields: Mapping[str, str]) -> Suite:
    """Add the four RAG columns to the suite as text, and update its other columns' types to match the table."""
    for name in COLUMNS:
        field = fields.get(name)
        suite = suite.with_part(Column(_id(suite, "columns", name), name, field=None if field == name else field))
    kinds = table.missing_columns(())
    for field, column in table.matched_fields(suite.columns):
        if column.name not in COLUMNS and not column.format:
            suite = suite.with_part(replace(column, type=kinds[field]))
    return suite


def _with_judge(project: Project, suite: Suite, options: RagOptions) -> Suite:
    """Add the RAG judge, its connection and a `recorded` target to the suite, keeping the user's other settings."""
    endpoint = {"name": _CONNECTION, "base_url": options.base_url or None, "api_key_env": options.api_key_env or None}
    judge = {"connection": _CONNECTION, "model": options.model.strip()}
    inputs = {"question": f"case.{QUESTION}", "contexts": f"case.{DOCUMENTS}", "reference": f"case.{REFERENCE}"}

    def put(section: Section, spec: specs.NamedSpec) -> Suite:
        return suite.with_part(Binder.of(project.root, suite).part(_id(suite, section, spec.name), spec))

    def written(section: Section, name: str) -> dict[str, Json]:
        return next((to_spec(suite, part).written() for part in suite.parts(section) if part.name == name), {})

    suite = put("connections", specs.ConnectionSpec.parse(written("connections", _CONNECTION) | endpoint))
    target = {"name": _TARGET, "kind": "recorded", "inputs": {"output": f"case.{ANSWER}"}}
    suite = put("targets", specs.TargetSpec.parse(target))
    old = written("evaluators", _EVALUATOR)
    own = {"name": _EVALUATOR, "kind": "rag", "inputs": inputs, "options": old.get("options", {}) | judge}
    return put("evaluators", specs.EvaluatorSpec.parse(old | own))
