"""The cases that a suite file lists itself, and their merge into the suite's."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.cases import CaseBaseRecorded
from evaltrail.domain.suite.merge import Merge
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.values.column_types import as_entered, base_type, convert
from evaltrail.domain.values.type_inference import final_type, infer_type, widen
from evaltrail.domain.values.typed import decode, encode, quoted
from evaltrail.engine.editing.binding import with_old_names
from evaltrail.engine.editing.case_values import content_key, generate_case_name, keep_equivalent_values
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.normalizing import ValueNormalizer, without_file_hashes
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.yaml_tree import Map, as_typed
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

_MOMENTS = {"date": re.compile(r"\d{4}-\d\d-\d\d"), "timestamp": re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")}


def undeclared_types(document: Document) -> dict[str, str]:
    declared = {name for column in document.parts["columns"] for name in (column.name, column.field)}
    types: dict[str, str | None] = {}
    for spec, written in document.cases:
        for name, value in spec.values.items():
            if name not in declared:
                types[name] = widen(types.get(name), _moment(written, name) or infer_type(decode(value)))
    return {name: final_type(type) for name, type in types.items()}


def _moment(written: Map, name: str) -> str | None:
    for type, pattern in _MOMENTS.items():
        if pattern.fullmatch(written.unquoted.get(name, "")):
            try:
                convert(written[name], type)
            except Refused:
                return None
            return type
    return None


def case_names(document: Document) -> Iterator[str]:
    """Yield each case's name. If the file gives none, it is made up from the values."""
    equals: Counter[str] = Counter()
    for spec, _ in document.cases:
        if (name := spec.name) is None:
            equals[key := content_key(spec.values)] += 1
            name = generate_case_name(spec.values, key if equals[key] == 1 else f"{key}-{equals[key]}")
        yield name


def listed_cases(document: Document, said: Suite, suite: Suite) -> list[Case]:
    """They have no ids yet. `said` has the file's names for the columns, and `suite` the types that count."""
    ids, columns = {column.name: column.id for column in with_old_names(said.columns)}, suite.columns_by_id()
    listed: dict[str, Case] = {}
    for index, (name, (spec, written)) in enumerate(zip(case_names(document), document.cases, strict=True)):
        values = {}
        for field, value in spec.values.items():
            type = columns[ids[field]].type if ids[field] in columns else "json"
            typed = as_typed(written, field) if base_type(type) in ("string", "file") else value
            values[ids[field]] = as_entered(typed, type)
        if name in listed:
            raise Refused(f"Two cases are named {quoted(name)}.", "Rename one.", field=f"cases.#{index}")
        filled = {id: value for id, value in values.items() if value is not None}
        listed[name] = Case("", suite.id, name, encode(filled), spec.must_pass)
    return list(listed.values())


def taken_cases(log: Log, suite: Suite, listed: list[Case], intake: ValueNormalizer) -> list[Case]:
    """With their paths from the project's root, and their numbers and dates settled."""
    with within(field="cases"):
        intake.scan((f"case {quoted(case.name)}", case.values) for case in listed)
    standing = cases.by_names(log, suite.id, [case.name for case in listed]) if intake.has_ambiguous_columns else {}
    taken = []
    for index, case in enumerate(listed):
        with within(f"Case {quoted(case.name)}", f"cases.#{index}"):
            old = standing.get(case.name)
            taken.append(replace(case, values=intake.without_hashes(case.values, old.values if old else None)))
    return taken


@dataclass(frozen=True)
class _Item:
    id: str
    base: Json
    ours: Case | None
    theirs: Json
    merged: Json
    field: str


class CaseMerge:
    """Reads the log, and writes only when told to."""

    def __init__(
        self, log: Log, suite: Suite, listed: list[Case], merge: Merge, intake: ValueNormalizer, *, first: bool
    ) -> None:
        self._suite, self._intake = suite, intake
        bases, own = cases.bases(log, suite.id), cases.own_ids(log, suite.id)
        standing = cases.by_ids(log, suite.id, [*bases, *(own[case.name] for case in listed if case.name in own)])
        standing = {id: without_file_hashes(suite, case) for id, case in standing.items()}
        ids = self._identify(log, listed, bases, standing)
        said = {ids[case.name]: (index, case) for index, case in enumerate(listed)}
        self.names = {id: base["name"] for id, base in bases.items()} | {id: name for name, id in ids.items()}
        self.unlisted = len(set(own.values()) - said.keys() - bases.keys())
        self._items = []
        for id in said | bases:
            index, case = said.get(id, (None, None))
            base, ours = bases.get(id), standing.get(id)
            mine = ours and ours.settings()
            start = mine if first else base
            theirs = case and self._settled(case.settings(), mine, start)
            merged = merge.case(id, start and self._settled(start, mine), mine, theirs)
            self._items.append(_Item(id, base, ours, theirs, merged, f"cases.#{index}"))

    def _settled(self, side: Json, *others: Json) -> Json:
        """Another spelling of the same value is no change. Where `others` disagree on a spelling, the first wins."""
        values = side["values"]
        for other in filter(None, reversed(others)):
            values = keep_equivalent_values(self._suite, values, other["values"])
        return side | {"values": values}

    def _identify(
        self, log: Log, listed: list[Case], bases: dict[str, Json], standing: dict[str, Case]
    ) -> dict[str, str]:
        now = {case.name: case for case in standing.values()}
        then = {base["name"]: id for id, base in bases.items()}
        gone = {
            name: holder.id
            for name, holder in cases.holders(log, self._suite.id, [case.name for case in listed]).items()
            if not holder.exists and holder.key is None
        }

        def exported() -> Iterator[tuple[str, str]]:
            """A name that has passed to another case means that one, if the file describes it exactly."""
            for case in listed:
                if not (ours := now.get(case.name)) or then.get(case.name) in (None, ours.id):
                    continue
                if same(self._settled(case.settings(), ours.settings()), ours.settings()):
                    yield case.name, ours.id

        ids: dict[str, str] = {}
        taken = set()
        for names in (dict(exported()), then, {name: case.id for name, case in now.items()}, gone):
            for case in listed:
                if case.name not in ids and (id := names.get(case.name)) and id not in taken:
                    ids[case.name] = id
                    taken.add(id)
        return {case.name: ids.get(case.name) or new_id() for case in listed}

    def remove_dropped(self, editor: Editor) -> None:
        editor.drop_cases(self._suite, (item.id for item in self._items if item.ours and item.merged is None))

    def save(self, editor: Editor) -> None:
        suite, recorded = self._suite, []
        for item in self._items:
            if item.merged and not (item.ours and same(item.ours.settings(), item.merged)):
                case = replace(item.ours or Case(item.id, suite.id, "", {}), **item.merged)
                with within(f"Case {quoted(case.name)}", item.field):
                    case = replace(case, values=self._intake.with_hashes(case.values))
                with within(field=item.field):
                    editor.save_case(suite, case)
            if not same(item.base, item.theirs):
                recorded.append(CaseBaseRecorded(item.id, suite.id, item.theirs))
        editor.append(recorded)
