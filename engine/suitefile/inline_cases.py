"""Reads the cases that are written in a suite file itself, and merges them into the suite's cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from evaltrail.domain.commands import case_commands
from evaltrail.domain.commands.case_commands import CaseState, SaveCase
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.cases import CaseBaseRecorded, CaseEvent, CaseRevised
from evaltrail.domain.suite.merge import Merge, same_case
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import as_entered, base_type, convert
from evaltrail.domain.values.type_inference import final_type, infer_type, widen
from evaltrail.domain.values.typed import decode, quoted
from evaltrail.engine.editing.binding import Binder, with_old_names
from evaltrail.engine.editing.case_values import content_key, generate_case_name, keep_equivalent_values
from evaltrail.engine.editing.checks import bind_checks
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.normalizing import ValueNormalizer, without_file_hashes
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.yaml_parsing.yaml_nodes import Map, as_written
from evaltrail.engine.suitefile.document import Document
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

_DATE_PATTERNS = {"date": re.compile(r"\d{4}-\d\d-\d\d"), "timestamp": re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")}


def undeclared_types(document: Document) -> dict[str, str]:
    declared = {name for column in document.parts["columns"] for name in (column.name, column.field)}
    types: dict[str, str | None] = {}
    for case in document.cases:
        for name, value in case.values.items():
            if name not in declared:
                types[name] = widen(types.get(name), _date_type(case.written, name) or infer_type(decode(value)))
    return {name: final_type(type) for name, type in types.items()}


def _date_type(written: Map, name: str) -> str | None:
    for type, pattern in _DATE_PATTERNS.items():
        if pattern.fullmatch(written.unquoted.get(name, "")):
            try:
                convert(written[name], type)
            except Refused:
                return None
            return type
    return None


def case_names(document: Document) -> Iterator[str]:
    """Yield each case's name. A case without one gets a name generated from its values."""
    repeats: Counter[str] = Counter()
    for case in document.cases:
        if (name := case.name) is None:
            repeats[key := content_key(case.values)] += 1
            name = generate_case_name(case.values, key if repeats[key] == 1 else f"{key}-{repeats[key]}")
        yield name


def listed_cases(document: Document, from_file: Suite, suite: Suite) -> list[Case]:
    """Return the file's cases, with empty ids. `from_file` gives their columns' ids, and `suite` gives the types."""
    ids, columns = {column.name: column.id for column in with_old_names(from_file.columns)}, suite.columns_by_id()
    # The file goes on calling a column by its old name after a rename.
    binder = replace(Binder.of(document.folder, suite), warnings=document.warnings)
    binder.columns = [*with_old_names(from_file.columns), *binder.columns]
    types = {field: columns[id].type if id in columns else "json" for field, id in ids.items()}
    texts = {field for field, type in types.items() if base_type(type) in ("string", "file")}
    listed: dict[str, Case] = {}
    for index, (name, case) in enumerate(zip(case_names(document), document.cases, strict=True)):
        values = {
            ids[field]: as_entered(as_written(case.written, field) if field in texts else value, types[field])
            for field, value in case.values.items()
            if value is not None
        }
        if name in listed:
            raise Refused(f"Two cases are named {quoted(name)}.", "Rename one.", field=f"cases.#{index}")
        checks = []
        if case.checks:
            with _within_case(name, index):
                checks = bind_checks(binder, case.checks)
        listed[name] = Case("", suite.id, name, values, case.must_pass, checks=checks)
    return list(listed.values())


def _within_case(name: str, index: int | None) -> AbstractContextManager[None]:
    return within(f"Case {quoted(name)}", f"cases.#{index}")


def normalize_cases(log: Log, suite: Suite, listed: list[Case], normalizer: ValueNormalizer) -> list[Case]:
    """Return the cases with file paths relative to the project's root, and ambiguous numbers and dates resolved."""
    unsettled = {index: case for index, case in enumerate(listed) if not normalizer.is_normal(case.values)}
    with within(field="cases"):
        normalizer.scan((f"case {quoted(case.name)}", case.values) for case in unsettled.values())
    names = [case.name for case in unsettled.values()]
    existing = cases.by_names(log, suite.id, names) if normalizer.has_ambiguous_columns else {}
    normalized = list(listed)
    for index, case in unsettled.items():
        with _within_case(case.name, index):
            old = existing.get(case.name)
            normalized[index] = replace(
                case, values=normalizer.without_hashes(case.values, old.values if old else None)
            )
    return normalized


class MergedCase(NamedTuple):
    """One case in the last applied file (`base`), in the suite (`ours`) and in the file now (`theirs`)."""

    id: str
    base: Json
    ours: Case | None
    theirs: Json
    merged: Json
    number: int | None
    """The case's index in the file, if the file lists it."""


class CaseMerge:
    """A three-way merge of the file's cases, the suite's, and the last applied file's. Creating it writes nothing."""

    def __init__(
        self, log: Log, suite: Suite, listed: list[Case], merge: Merge, normalizer: ValueNormalizer, *, first: bool
    ) -> None:
        self._suite, self._normalizer = suite, normalizer
        bases, own = cases.bases(log, suite.id), cases.own_ids(log, suite.id)
        existing = cases.by_ids(log, suite.id, [*bases, *(own[case.name] for case in listed if case.name in own)])
        existing = {id: without_file_hashes(suite, case) for id, case in existing.items()}
        ids = self._assign_ids(log, listed, bases, existing)
        by_id = {ids[case.name]: (index, case) for index, case in enumerate(listed)}
        self.names = {id: base["name"] for id, base in bases.items()} | {id: name for name, id in ids.items()}
        self.unlisted = len(set(own.values()) - by_id.keys() - bases.keys())
        self.items = []
        for id in by_id | bases:
            index, case = by_id.get(id, (None, None))
            base, ours = bases.get(id), existing.get(id)
            mine = ours and ours.settings()
            theirs = merged = case and case.settings()
            # A shortcut for the speed goal on 10,000 cases: most cases are new, or the same everywhere.
            if (mine or base) and not (same_case(mine, theirs) and same_case(base, theirs)):
                start = mine if first else base
                theirs = theirs and self._align_values(theirs, mine, start)
                merged = merge.case(id, start and self._align_values(start, mine), mine, theirs)
            self.items.append(MergedCase(id, base, ours, theirs, merged, index))

    def _align_values(self, side: Json, *others: Json) -> Json:
        """Return the case `side`, spelling each value as the cases in `others` do if equivalent, such as 7 for "7"."""
        values = side["values"]
        for other in filter(None, reversed(others)):
            values = keep_equivalent_values(self._suite, values, other["values"])
        return side | {"values": values}

    def _assign_ids(
        self, log: Log, listed: list[Case], bases: dict[str, Json], existing: dict[str, Case]
    ) -> dict[str, str]:
        in_suite = {case.name: case for case in existing.values()}
        in_base = {base["name"]: id for id, base in bases.items()}
        removed = {
            name: holder.id
            for name, holder in cases.holders(log, self._suite.id, [case.name for case in listed]).items()
            if not holder.exists and holder.key is None
        }

        def exported() -> Iterator[tuple[str, str]]:
            """Yield (name, id) of each case that equals the file's, though the last apply gave its name to another."""
            for case in listed:
                if not (ours := in_suite.get(case.name)) or in_base.get(case.name) in (None, ours.id):
                    continue
                if same_case(self._align_values(case.settings(), ours.settings()), ours.settings()):
                    yield case.name, ours.id

        ids: dict[str, str] = {}
        taken = set()
        for names in filter(
            None, (dict(exported()), in_base, {name: case.id for name, case in in_suite.items()}, removed)
        ):
            for case in listed:
                if case.name not in ids and (id := names.get(case.name)) and id not in taken:
                    ids[case.name] = id
                    taken.add(id)
        return {case.name: ids.get(case.name) or new_id() for case in listed}

    def remove_dropped(self, editor: Editor) -> None:
        editor.drop_cases(self._suite, (item.id for item in self.items if item.ours and item.merged is None))

    def save(self, editor: Editor) -> None:
        items = self.items
        changed = (
            each for each in items if each.merged and not (each.ours and same_case(each.ours.settings(), each.merged))
        )
        recorded = set()
        for chunk in chunks(changed):
            editor.append(events := list(self._decide(editor.log, chunk)))
            recorded |= {event.stream for event in events if isinstance(event, CaseRevised) and event.is_base}
        for chunk in chunks(
            each for each in items if each.id not in recorded and not same_case(each.base, each.theirs)
        ):
            editor.append([CaseBaseRecorded(each.id, self._suite.id, each.theirs) for each in chunk])

    def _decide(self, log: Log, items: Sequence[MergedCase]) -> Iterator[CaseEvent]:
        suite = self._suite
        olds = cases.by_ids(log, suite.id, [item.id for item in items if item.ours])
        named = cases.by_names(log, suite.id, [item.merged["name"] for item in items])
        holders = {name: case.id for name, case in named.items()}
        for item in items:
            case = replace(item.ours, **item.merged) if item.ours else Case(item.id, suite.id, **item.merged)
            if self._normalizer.has_file_columns:
                with _within_case(case.name, item.number):
                    case = replace(case, values=self._normalizer.with_hashes(case.values))
            as_listed = item.merged is item.theirs or same_case(item.merged, item.theirs)
            is_base = as_listed and not self._normalizer.has_file_columns  # A base has no hashes of files.
            if (old := olds.get(case.id)) and holders.get(old.name) == old.id:
                del holders[old.name]
            state = CaseState(suite, old, name_taken=holders.setdefault(case.name, case.id) != case.id)
            try:
                yield from case_commands.decide(state, SaveCase(case, is_base=is_base))
            except Refused:
                with within(field=f"cases.#{item.number}"):
                    raise
