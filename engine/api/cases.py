"""`Workspace.cases`, which lists, adds, edits, imports and erases a suite's cases."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from os import PathLike
from typing import TYPE_CHECKING, TypedDict, Unpack

from evaltrail.domain.commands.suite_commands import ConfigurePart
from evaltrail.domain.commands.validation import MAX_CASE_NAME
from evaltrail.domain.errors import Conflict, within
from evaltrail.domain.suite.merge import Merge
from evaltrail.domain.suite.model import Case, Column, Suite, named
from evaltrail.domain.text.jsontext import Json, dumps, same, valid_text
from evaltrail.domain.values.type_inference import final_type, infer_type
from evaltrail.domain.values.typed import Value, decode, encode, quoted
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.case_values import content_key, generate_case_name, keep_equivalent_values
from evaltrail.engine.editing.drafts import refuse_stale
from evaltrail.engine.editing.editor import Edit, Editor, editing
from evaltrail.engine.editing.normalizing import normalize_edited_values
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, position_at
from evaltrail.engine.project.specs import CheckSpec, FeedSpec
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.results.conditions import bind_conditions
from evaltrail.engine.sources.preview import ImportPreview
from evaltrail.eventstore.queries import cases, suites

if TYPE_CHECKING:
    from evaltrail.engine.calls.suggest_name import NameSuggestion
    from evaltrail.engine.erasure.redacting import Redaction


class Layout(TypedDict, total=False):
    """The settings for reading a file, as in `SourceSpec`. With a `query`, the file is a SQLite database."""

    key: str | None
    checks: str | None
    rows: str | None
    sheet: str | None
    header: int | None
    delimiter: str | None
    encoding: str | None
    query: str | None
    columns: Mapping[str, str | FeedSpec | Mapping[str, Json]] | None
    """What fills each column: a field or a path, such as `inputs.messages.0.content`. Other fields are left out."""
    where: str | Sequence[str] | None
    sample: int | None
    seed: int | None


class Cases:
    """Reads and edits a suite's cases.

    `text` is looked for in cases' names and values. `where` holds conditions, such as `category=billing`, that a case
    must all meet.
    """

    def __init__(self, project: Project) -> None:
        self._project = project

    def _suite(self, name: str, at: At) -> tuple[Suite, int]:
        with (log := self._project.log).reading():
            position = position_at(log, at)
            return suites.named(log, name, position), min(position, log.head()[0])

    def _filtered(self, name: str, where: Sequence[str], at: At) -> tuple[Suite, int, cases.Where]:
        found, position = self._suite(name, at)
        return found, position, bind_conditions(self._project.log, found, position, where)

    def count(self, suite: str, *, text: str = "", where: Sequence[str] = (), at: At = None) -> int:
        """Count a suite's cases."""
        found, position, bound = self._filtered(suite, where, at)
        return cases.count(self._project.log, found.id, position, text, bound)

    def page(
        self, suite: str, offset: int, limit: int, *, text: str = "", where: Sequence[str] = (), at: At = None
    ) -> builtins.list[CaseView]:
        """Return one page of a suite's cases."""
        found, position, bound = self._filtered(suite, where, at)
        page = cases.page(self._project.log, found.id, offset, limit, position, text, bound)
        return [CaseView.of(found, case) for case in page]

    def index_of(self, suite: str, id: str, *, text: str = "", where: Sequence[str] = (), at: At = None) -> int | None:
        """Return the index of the case with this id in the order of `page`, or None if it isn't listed."""
        found, position, bound = self._filtered(suite, where, at)
        return cases.index_of(self._project.log, found.id, id, position, text, bound)

    def list(self, suite: str, *, text: str = "", where: Sequence[str] = (), at: At = None) -> Iterator[CaseView]:
        """Iterate lazily over a suite's cases."""
        found, position, bound = self._filtered(suite, where, at)
        return (CaseView.of(found, case) for case in cases.every(self._project.log, found.id, position, text, bound))

    def get(self, suite: str, name: str, *, at: At = None) -> CaseView:
        """Return the case with this name."""
        found, position = self._suite(suite, at)
        return CaseView.of(found, cases.named(self._project.log, found.id, name, position))

    def has_checks(self, suite: str, *, kinds: Iterable[str] | None = None, at: At = None) -> bool:
        """True if any of a suite's cases has a check, or has one of these `kinds`."""
        found, position = self._suite(suite, at)
        texts = [""] if kinds is None else [f'"kind":{dumps(kind)}' for kind in kinds]
        return cases.has_checks(self._project.log, found.id, position, texts)

    def add(
        self,
        suite: str,
        name: str | None,
        values: Mapping[str, Value],
        *,
        must_pass: bool = False,
        checks: Sequence[CheckSpec | Mapping[str, Json] | str] = (),
        opened: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Add a case, and generate its name if `name` is None. A suite with no columns gets those of this case.

        Each of `checks` is written as in a suite file, such as `{"keywords": ["30 days"]}`.
        If `opened` is an operation's number, the keys of `values` are the column names as of that operation.
        """
        entered = encode(dict(values))
        with editing(self._project, "case add", message) as editor:
            found = editor.suite(suite)
            for column, value in () if found.columns else entered.items():
                type = final_type(infer_type(decode(value)))
                found = editor.change(found, ConfigurePart(Column(new_id(), column, type)))
            name = generate_case_name(entered, content_key(entered)) if name is None else valid_text(name)
            then = suites.by_id(editor.log, found.id, position_at(editor.log, opened))
            then = then if then and then.columns else found
            case = Case(new_id(), found.id, name, _merged_values(then, {}, entered), must_pass)
            _refuse_lost_values(then, found, {}, case.values)
            normalized = normalize_edited_values(self._project, editor.log, found, case.values, {})
            editor.add_case(found, replace(case, values=normalized, checks=self._bound(editor, then, checks)))
        return editor.result

    def _bound(
        self, editor: Editor, suite: Suite, checks: Sequence[CheckSpec | Mapping[str, Json] | str]
    ) -> builtins.list[dict[str, Json]]:
        if not checks:
            return []
        from evaltrail.engine.editing.checks import bind_checks  # The kinds are slow to import.

        binder = Binder.of(self._project.root, suite)
        bound = bind_checks(binder, checks)
        editor.warnings += binder.warnings
        return bound

    def duplicate(self, suite: str, *names: str, message: str | None = None) -> Edit:
        """Copy cases under names such as `refund copy`. The copies belong to no source, so they can be edited."""
        with editing(self._project, "case add", message) as editor:
            found = editor.suite(suite)
            for name in dict.fromkeys(names):
                case = cases.named(editor.log, found.id, name)
                free = next(each for each in _copy_names(case.name) if not cases.by_names(editor.log, found.id, [each]))
                values = {id: value for id, value in case.values.items() if found.part(id)}
                editor.add_case(found, Case(new_id(), found.id, free, values, case.must_pass, checks=case.checks))
        return editor.result

    def suggest_name(
        self,
        suite: str,
        name: str | None,
        *,
        draft: Mapping[str, Value] | None = None,
        connection: str | None = None,
        model: str | None = None,
        from_content: bool = False,
    ) -> NameSuggestion:
        """Suggest an unused name for a case, from its saved values or the unsaved `draft`. Nothing is written."""
        from evaltrail.engine.calls.suggest_name import suggest_name

        values = self.get(suite, name or "").values if draft is None else draft
        found, _ = self._suite(suite, None)
        return suggest_name(
            self._project, found, name, values, connection=connection, model=model, from_content=from_content
        )

    def edit(
        self,
        suite: str,
        name: str,
        values: Mapping[str, Value] | None = None,
        *,
        new_name: str | None = None,
        must_pass: bool | None = None,
        checks: Sequence[CheckSpec | Mapping[str, Json] | str] | None = None,
        opened: int | None = None,
        overrule: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Change a case's values, name or `must_pass` flag, or replace its checks. A value of None clears that column.

        `opened` is the latest operation when the user began editing. Later changes are kept, and one that clashes with
        this edit raises `Conflict`, unless it was made by the operation `overrule` or an earlier one.
        """
        with editing(self._project, "case edit", message) as editor:
            found, position = editor.suite(suite), position_at(editor.log, opened)
            then = suites.by_id(editor.log, found.id, position) or found
            base = cases.named(editor.log, found.id, name, position)
            if overrule:
                overruled = cases.by_ids(editor.log, found.id, [base.id], position_at(editor.log, overrule))
                base = overruled.get(base.id, base)
            draft = replace(
                base,
                name=base.name if new_name is None else valid_text(new_name),
                values=_merged_values(then, base.values, encode(dict(values or {}))),
                must_pass=base.must_pass if must_pass is None else must_pass,
                checks=base.checks if checks is None else self._bound(editor, then, checks),
            )
            if not (ours := cases.by_ids(editor.log, found.id, [base.id]).get(base.id)):
                raise Conflict(f"Somebody else removed the case {quoted(name)} meanwhile.", "Add it as a new one.")
            _refuse_lost_values(then, found, base.values, draft.values)
            normalized = normalize_edited_values(self._project, editor.log, found, draft.values, base.values)
            draft = replace(draft, values=normalized)
            merge = Merge()
            merged = merge.case(base.id, base.settings(), ours.settings(), draft.settings())
            refuse_stale(merge.clashes, found.names() | {base.id: name})
            editor.save_case(found, replace(ours, **merged))
        return editor.result

    def remove(self, suite: str, *names: str, message: str | None = None) -> Edit:
        """Remove cases from a suite. They stay in its history."""
        with editing(self._project, "case remove", message) as editor:
            found = editor.suite(suite)
            for name in dict.fromkeys(names):
                editor.remove_case(found, cases.named(editor.log, found.id, name))
        return editor.result

    def redact(self, suite: str, *names: str, dry_run: bool = False, message: str | None = None) -> Redaction:
        """Permanently erase the text of current or removed cases. The result's `unfinished` says if any remains."""
        from evaltrail.engine.erasure.redacting import redact

        return redact(self._project, suite, names, message=message, dry_run=dry_run)

    def import_file(
        self,
        suite: str,
        file: str | PathLike[str],
        *,
        dry_run: bool = False,
        message: str | None = None,
        **layout: Unpack[Layout],
    ) -> Edit:
        """Add a file's rows as cases, either all or none. The suite and its columns are created as needed."""
        from evaltrail.engine.sources.importing import import_file

        return import_file(self._project, suite, str(file), layout, dry_run=dry_run, message=message).edit

    def preview_import(self, suite: str, file: str | PathLike[str], **layout: Unpack[Layout]) -> ImportPreview:
        """Return the columns and first cases that `import_file` would add, without writing anything."""
        from evaltrail.engine.sources.importing import import_file

        return import_file(self._project, suite, str(file), layout, dry_run=True, message=None)


def _copy_names(name: str) -> Iterator[str]:
    for number in count(1):
        ending = " copy" if number == 1 else f" copy {number}"
        yield name[: MAX_CASE_NAME - len(ending)] + ending


def _refuse_lost_values(then: Suite, now: Suite, old: Mapping[str, Json], new: Mapping[str, Json]) -> None:
    for column in then.columns:
        if not now.part(column.id) and column.id in new and not same(new[column.id], old.get(column.id)):
            gone = f"Somebody else removed the column {column.name!r} meanwhile."
            raise Conflict(gone, "Leave that value out.", field=f"values.{column.name}")


def _merged_values(suite: Suite, old: dict[str, Json], entered: Mapping[str, Json]) -> dict[str, Json]:
    new = {}
    for name, value in entered.items():
        with within(field=f"values.{name}"):
            column = named(suite.columns, name, "column")
        blank = column.type != "string" and isinstance(value, str) and not value.strip()
        new[column.id] = None if blank else value
    return {id: value for id, value in (old | keep_equivalent_values(suite, new, old)).items() if value is not None}
