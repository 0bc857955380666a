"""Works out the data that a suite file should hold to describe its suite, changing as little of it as possible."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.suite.model import SECTIONS, Case, Column, Section, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.engine.editing.binding import with_old_names
from evaltrail.engine.editing.case_values import keep_equivalent_values
from evaltrail.engine.editing.checks import parse_check
from evaltrail.engine.editing.conversations import turn_fields
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.suitefile.carrying import carry, carry_items, with_entry
from evaltrail.engine.suitefile.comparing import FileContent, reads_the_same
from evaltrail.engine.suitefile.exporting import case_entry, part_entry, settings_entries
from evaltrail.engine.suitefile.yaml_editing.patching import Entries, Items
from evaltrail.engine.suitefile.yaml_editing.style import Unquoted

_KEY_ORDER = dict.fromkeys(
    [
        "version",
        "name",
        "columns",
        "sources",
        "connections",
        "judge",
        "targets",
        "evaluators",
        "gate",
        "output",
        "cases",
    ]
)
# A case that gains a name gets it below its values, so that its first line stays as it is.
_CASE_KEY_ORDER = dict.fromkeys(["values", "name", "must_pass", "checks"])


class WantedData:
    """Changes a file's data to describe `suite` and `cases`, which are the cases that come from no source, by id."""

    def __init__(self, root: Path, content: FileContent, suite: Suite, cases: Mapping[str, Case]) -> None:
        self._content, self._suite, self._cases = content, suite, cases
        self._root, self._folder, self._tree = root, content.document.folder, content.document.tree
        self._turns = turn_fields(to_spec(suite, target) for target in suite.targets)
        # The file may refer to a column or target that only the suite has.
        self._old = content.settings
        for part in (part for part in suite.all_parts() if not content.settings.part(part.id)):
            self._old = self._old.with_part(part)
        self._old_ids, self._new_ids = (
            {column.name: column.id for column in with_old_names(each.columns)} for each in (content.settings, suite)
        )
        self._old_names, self._names = self._old.names(), suite.names()
        self._same_columns = all(self._names.get(each.id) == each.name for each in content.settings.columns)
        self._dates = {column.name for column in suite.columns if column.type in ("date", "timestamp")}
        listed = [case.id for case in content.cases if not case.id or case.id in cases]
        known = set(listed)
        self._added = [id for id in cases if id not in known]
        self.case_ids = [*listed, *self._added]
        """The ids of the cases that the new data lists, in its order."""

    def data(self) -> Json:
        tree = dict(self._tree)
        old, new = (settings_entries(each, self._root, self._folder) for each in (self._old, self._suite))
        changes = {key: carry(tree.get(key), old[key], new[key]) for key in new if key not in SECTIONS}
        changes |= {section: self._parts(section) for section in SECTIONS if section != "columns"}
        changes |= {"columns": self._columns(), "cases": self._listed_cases()}
        for key, value in changes.items():
            if value:
                tree = with_entry(tree, key, value, order=_KEY_ORDER)
            elif tree.get(key):
                del tree[key]
        return tree

    def _parts(self, section: Section) -> Items:
        places = {part.id: index for index, part in enumerate(self._content.settings.parts(section))}
        items = []
        for part in self._suite.parts(section):
            new = part_entry(self._suite, part, self._root, self._folder)
            if (index := places.get(part.id)) is not None:
                old = part_entry(self._old, self._old.parts(section)[index], self._root, self._folder)
                new = carry(self._tree[section][index], old, new)
            items.append((index, new))
        return Items(items)

    def _columns(self) -> Json:
        """Declare the columns up to the last one whose type or place in the order the file's values wouldn't give."""
        written, olds = self._tree.get("columns") or {}, self._content.settings.columns_by_id()
        inferred, declared = [each for each in olds.values() if each.name not in written], list(self._suite.columns)
        while declared and declared[-1] in inferred:
            del inferred[inferred.index(declared.pop()) :]
        entries, old_keys = {}, {}
        for column in declared:
            entries[column.name] = part_entry(self._suite, column, self._root, self._folder)
            if (old := olds.get(column.id)) and old.name in written:
                was = part_entry(self._old, old, self._root, self._folder)
                entries[column.name] = carry(written[old.name], was, entries[column.name])
                old_keys[column.name] = old.name
        return Entries(entries, old_keys)

    def _listed_cases(self) -> Items:
        items: list[tuple[int | None, Json]] = []
        for index, case in enumerate(self._content.cases):
            written = self._tree["cases"][index]
            if not case.id:
                items.append((index, self._case(written, case, case)))
            elif case.id in self._cases:
                items.append((index, self._case(written, case, self._cases[case.id])))
        return Items([*items, *((None, self._entry(self._suite, self._cases[id])) for id in self._added)])

    def _entry(self, suite: Suite, case: Case) -> Json:
        entry = case_entry(suite, CaseView.of(suite, case), self._turns, self._root, self._folder)
        dates = {
            name: Unquoted(value)
            for name, value in entry["values"].items()
            if name in self._dates and type(value) is str
        }
        return entry | {"values": entry["values"] | dates}

    def _case(self, written: Json, old: Case, new: Case) -> Json:
        if self._same_columns and reads_the_same(self._suite, old.settings(), new.settings()):
            return written
        entry = self._entry(self._suite, new)
        changes: dict[str, Json] = {"values": self._values(written, old, new)}
        changes |= {key: entry.get(key) for key in ("name", "must_pass") if getattr(old, key) != getattr(new, key)}
        were, are = self._entry(self._old, replace(old, values={})).get("checks", []), entry.get("checks", [])
        if not same(were, are):
            changes["checks"] = carry_items(written.get("checks") or [], were, are, _carry_check)
        case = dict(written)
        for key, value in changes.items():
            if value:
                case = with_entry(case, key, value, order=_CASE_KEY_ORDER) if key != "values" else case | {key: value}
            elif case.get(key):
                del case[key]
        return case

    def _values(self, case: Json, old: Case, new: Case) -> Entries:
        aligned = replace(new, values=keep_equivalent_values(self._suite, new.values, old.values))
        were, are = (self._entry(self._suite, replace(each, checks=[]))["values"] for each in (old, aligned))
        entries, old_keys = {}, {}
        for field, written in (case.get("values") or {}).items():
            if (name := self._names.get(id := self._old_ids[field])) is None or (name in were and name not in are):
                continue
            # A case without a name is named after its keys too, so it keeps a key that still leads to its column.
            stays = self._new_ids.get(field) == id and (case.get("name") is None or self._old_names[id] == name)
            old_keys[key := field if stays else name] = field
            entries[key] = carry(written, were.get(name), are.pop(name, None), ordered=True)
        return Entries(_with_values(entries, are, self._suite.columns), old_keys)


def _with_values(entries: dict[str, Json], values: Mapping[str, Json], columns: Iterable[Column]) -> dict[str, Json]:
    order = dict.fromkeys(name for column in columns for name in (column.field, column.name) if name)
    for name, value in values.items():
        entries = with_entry(entries, name, value, order=order)
    return entries


def _carry_check(written: Json, old: Json, new: Json) -> Json:
    """Change a check in the form that it is written in, unless that is neither the full nor the usual short form."""
    if same(old, new) or not isinstance(written, dict):
        return carry(written, old, new)
    if "kind" in written:
        return carry(written, *(parse_check(each).written() for each in (old, new)))
    is_usual = all(
        key in old and isinstance(value, dict) == isinstance(old[key], dict) for key, value in written.items()
    )
    return carry(written, old, new) if is_usual else new
