"""Normalizes incoming case values: locates and hashes files, and resolves ambiguous numbers and dates."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from evaltrail.domain.errors import AmbiguousFormat, Refused, within
from evaltrail.domain.suite.conventions import (
    FormatEvidence,
    ambiguous_texts,
    conventions_of,
    declared_convention,
    default_convention,
    needs_convention,
    with_convention,
)
from evaltrail.domain.suite.model import Case, Column, Suite
from evaltrail.domain.suite.table_files import table_file
from evaltrail.domain.text.jsontext import Json, same, same_in_order, text_or_json
from evaltrail.domain.values.column_types import base_type, format_hint
from evaltrail.domain.values.locale_parsing import ORDERS
from evaltrail.domain.values.typed import FileRef, encode, is_stored_file, map_files, quoted, split_convention
from evaltrail.engine.editing.editor import Editor, retyped_columns
from evaltrail.engine.project.file_values import locate, with_hash
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

Values = Mapping[str, Json]


def file_columns(suite: Suite) -> list[Column]:
    return [column for column in suite.columns if base_type(column.type) == "file"]


def with_files(columns: Iterable[Column], values: Values, change: Callable[[FileRef], FileRef]) -> dict[str, Json]:
    changed = dict(values)
    for column in columns:
        if column.id in values:
            with _within_column(column):
                changed[column.id] = encode(map_files(column.read(values[column.id]), change))
    return changed


def without_file_hashes(suite: Suite, case: Case) -> Case:
    """Return a case without the hashes of its files, which is how a suite file writes it."""

    def strip_hash(stored: Json) -> Json:
        if isinstance(stored, list):
            return [strip_hash(item) for item in stored]
        return {"$file": stored["$file"]} if is_stored_file(stored) else stored

    ids = {column.id for column in file_columns(suite)} & case.values.keys()
    return replace(case, values=case.values | {id: strip_hash(case.values[id]) for id in ids}) if ids else case


def _within_column(column: Column) -> AbstractContextManager[None]:
    return within(f"Column {column.name!r}", f"values.{column.name}")


class ValueNormalizer:
    """Hashes the files and resolves the ambiguous dates and numbers in cases' values. Call `scan`, then `normalize`.

    Paths are relative to `folder`. `source` is the id of the values' source, if any. `before` is the suite before this
    edit, whose column formats say how stored values were read.
    """

    def __init__(
        self, log: Log, suite: Suite, root: Path, folder: Path, source: str | None = None, before: Suite | None = None
    ) -> None:
        self._log, self._suite, self._source = log, suite, source
        self._before = (before or suite).columns_by_id()
        self._files = file_columns(suite)
        self._locate = partial(locate, root, folder)
        self._with_hash = cache(partial(with_hash, root))
        self._ambiguous = [column for column in suite.columns if needs_convention(column)]
        self._batch = {column.id: FormatEvidence(column.type) for column in self._ambiguous}
        self._stored: dict[str, FormatEvidence] = {}
        self.has_ambiguous_columns = bool(self._ambiguous)
        self.has_file_columns = bool(self._files)

    def scan(self, rows: Iterable[tuple[str, Values]]) -> None:
        """Learn each column's date order or decimal mark. Each row is (its location for error messages, its values)."""
        for place, values in rows if self._ambiguous else ():
            self.observe(place, values)
        for column in self._ambiguous:
            if conventions_of(column.type) == ORDERS:
                with _within_column(column):
                    self._batch[column.id].convention()  # raises Refused if the batch mixes date orders

    def observe(self, place: str, values: Values) -> None:
        for id, evidence in self._batch.items():
            evidence.see(values.get(id), place)

    def normalize(self, values: Values, old: Values | None = None) -> dict[str, Json]:
        """Return a case's values with files hashed and ambiguous dates and numbers resolved, or raise Refused."""
        return dict(values) if self.is_normal(values) else self.with_hashes(self.without_hashes(values, old))

    def is_normal(self, values: Values) -> bool:
        """True if the values hold no file and no number or date as text, so that there is nothing to do."""
        # A shortcut for the speed goal on 100,000 cases, since this is true of most rows.
        return not self._files and not any(isinstance(values.get(id), (str, list)) for id in self._batch)

    def without_hashes(self, values: Values, old: Values | None = None) -> dict[str, Json]:
        normalized = with_files(self._files, values, self._locate)
        for column in self._ambiguous:
            if ambiguous_texts(value := values.get(column.id), column.type):
                with _within_column(column):
                    convention = self._convention(column, value, (old or {}).get(column.id))
                if convention and convention != default_convention(value, column.type):
                    normalized[column.id] = with_convention(value, convention)
        return normalized

    def with_hashes(self, values: Values) -> dict[str, Json]:
        return with_files(self._files, values, self._with_hash)

    def _convention(self, column: Column, value: Json, old: Json) -> str | None:
        shown, earlier = self._batch[column.id].convention(), self._earlier(column, value, old)
        if shown and earlier and shown != earlier:
            message = f"{quoted(value)} has been read as {earlier}, and the values around it now are {shown}."
            raise AmbiguousFormat(message, format_hint(column.type))
        if convention := shown or earlier:
            return convention
        if default_convention(value, column.type) and not self._source:
            return None
        if convention := self._in_suite(column).convention():
            return convention
        if not default_convention(value, column.type):
            text, hint = quoted(ambiguous_texts(value, column.type)[0]), format_hint(column.type)
            raise AmbiguousFormat(f"{text} can be read in two ways, and no other value says which.", hint)
        return None

    def _earlier(self, column: Column, value: Json, old: Json) -> str | None:
        """If `value` has the same text as the stored `old`, return the date order or decimal mark of `old`."""
        text, convention = split_convention(old)
        was, conventions = self._before.get(column.id), conventions_of(column.type)
        if text_or_json(text) != text_or_json(value):
            return None
        if convention in conventions:
            return convention
        if was and conventions_of(was.type) == conventions:
            return declared_convention(was) or default_convention(value, was.type)
        return None

    def _in_suite(self, column: Column) -> FormatEvidence:
        """Return stored cases' evidence of a column's date order or decimal mark. A source sees only its own cases."""
        if not self._stored:
            self._stored = {each.id: FormatEvidence(each.type) for each in self._ambiguous}
            for case in cases.every(self._log, self._suite.id):
                if self._source in (None, case.source):
                    for id, evidence in self._stored.items():
                        evidence.see(case.values.get(id), f"case {quoted(case.name)}")
        return self._stored[column.id]


def normalize_edited_values(project: Project, log: Log, suite: Suite, values: Values, old: Values) -> dict[str, Json]:
    """Normalize a case's values after a manual edit. Values that equal those in `old` are left alone."""
    new = {id: value for id, value in values.items() if not same_in_order(value, old.get(id))}
    normalizer = ValueNormalizer(log, suite, project.root, project.here)
    normalizer.scan([("this case", new)])
    return dict(values) | normalizer.normalize(new, old)


def table_folder(start: Path, options: Mapping[str, Json]) -> Path:
    """Return the folder that file paths in a table's cells start from: the table file's folder, or else `start`."""
    place = table_file(options)
    return (start / Path(place).expanduser()).parent.resolve() if place and "://" not in place else start


def reread_cases(
    project: Project, editor: Editor, before: Suite | None, suite: Suite, *, rehash: bool, skip: Collection[str] = ()
) -> None:
    """Normalize stored cases again in columns whose type or format changed. With `rehash`, rehash their files too.

    `skip` holds the ids of sources that were just synced. No case is read unless a column needs it.
    """
    was = before.columns_by_id() if before else {}
    retyped = retyped_columns(before, suite) if before else []
    files = [column for column in file_columns(suite) if rehash or column in retyped]
    # If a column loses its format, its ambiguous values keep the convention that the format gave them.
    kept = {
        column.id: convention
        for column in retyped
        if (convention := declared_convention(old := was[column.id]))
        and not declared_convention(replace(old, format=column.format))
    }
    ambiguous = tuple(column for column in retyped if needs_convention(column))
    if not (files or kept or ambiguous):
        return
    folders = {source.id: table_folder(project.root, source.options) for source in suite.sources}
    normalizer = partial(ValueNormalizer, editor.log, replace(suite, columns=ambiguous), project.root, project.here)
    normalizers = {source: normalizer(before=before) for source in (None, *folders)}
    for case in cases.every(editor.log, suite.id) if ambiguous else ():
        normalizers[case.source].observe(f"case {quoted(case.name)}", case.values)
    hash_of = cache(partial(with_hash, project.root))
    for case in cases.every(editor.log, suite.id):
        if case.source in skip:
            continue
        values = dict(case.values)
        for id, convention in kept.items():
            if ambiguous_texts(values.get(id), was[id].type):
                values[id] = with_convention(values[id], convention)
        with within(f"Case {quoted(case.name)}"):
            values = normalizers[case.source].without_hashes(values, case.values)
            folder = folders.get(case.source or "", project.here)
            values = with_files(files, values, partial(locate, project.root, folder))
            try:
                values = with_files(files, values, hash_of)
            except Refused as error:
                was_text = not all(is_stored_file(case.values[each.id]) for each in files if each.id in values)
                if was_text and not case.source:
                    error.hint = f"{error.hint or ''} Text becomes a path from the folder that you are in.".strip()
                raise
        if not same(values, case.values):
            editor.save_case(suite, replace(case, values=values), syncing=True)


def rehash_files(root: Path, suite: Suite, case: Case) -> Case:
    """Return a copy of a case with the current hashes of its files. Nothing is saved."""
    with within(f"Case {quoted(case.name)}"):
        return replace(case, values=with_files(file_columns(suite), case.values, partial(with_hash, root)))
