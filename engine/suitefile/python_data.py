"""Reads a suite that is given as Python data in the shape of a suite file, so that it can be applied like one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.domain.values.column_types import EXACT_TYPES, as_entered
from evaltrail.domain.values.type_inference import final_type, infer_type
from evaltrail.domain.values.typed import Value, decode, encode, quoted
from evaltrail.engine.calls.workers.runtime.results import Converter, Unstorable
from evaltrail.engine.project.yaml_parsing.yaml_nodes import Map, Seq
from evaltrail.engine.suitefile.document import Document, ListedCase, parse_case
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

_STORABLE = "Use text, numbers, dates, lists, dicts, dataclasses or pydantic models."


class _ExactConverter(Converter):
    """Refuses a number that a float can't hold, since a target would otherwise be asked about another one."""

    def _compound(self, value: Any, depth: int) -> Any:
        converted = super()._compound(value, depth)
        is_exact = isinstance(value, Fraction) or (isinstance(value, Decimal) and value.is_finite())
        if is_exact and (isinstance(converted, dict) or Fraction(str(converted)) != value):
            raise Refused(f"It holds {value!r}, which would lose digits as a float.", "Round it, or give it as text.")
        return converted


def stored_value(value: Any) -> Json:
    """Convert a Python value to JSON for the log, as a function's result is converted. Raises Refused."""
    try:
        return _ExactConverter(limited=False).convert(value)
    except Unstorable as error:
        raise Refused(f"It holds {error.what}, which can't be stored.", _STORABLE) from None


class DataDocument(Document):
    """A suite that Python code describes. `shown` names that code in messages, and paths start at `folder`."""

    def __init__(
        self,
        data: Mapping[str, Any],
        shown: str,
        folder: Path,
        root: Path,
        *,
        keep: Callable[[str], bool] | None,
        force_hint: str,
    ) -> None:
        self.shown, self.folder, self.path = shown, folder, ""
        self.force_hint, self._keep = force_hint, keep
        self._read(_as_tree(encode({key: value for key, value in data.items() if key != "cases"})), root)
        listed = enumerate(data.get("cases") or (), 1)
        self.cases = [self._rebased(_read_case(case, number), root) for number, case in listed]

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        yield

    def column_types(self, stored: Suite | None) -> dict[str, str]:
        """Infer the undeclared columns' types. Values of mixed types make a json column, so that none is converted."""
        types: dict[str, str | None] = {}
        if self._keep and stored and stored.base:
            types = {column.name: column.type for column in Suite.from_settings(stored.id, stored.base).columns}
        for case in self.cases:
            for name, value in case.values.items():
                known = types.get(name)
                if known != "json" and not (known and known == EXACT_TYPES.get(type(value))):
                    types[name] = _common_type(known, _exact_type(decode(value)))
        declared = {name for column in self.parts["columns"] for name in (column.name, column.field)}
        return {name: final_type(type) for name, type in types.items() if name not in declared}

    def kept_cases(self, log: Log, suite: Suite, listed: Iterable[Case]) -> Iterator[Case]:
        """Yield the cases that were listed last time and are not now, but are to stay, as they were listed then."""
        names, columns = {case.name for case in listed}, suite.columns_by_id()
        for base in cases.bases(log, suite.id).values() if self._keep else ():
            if self._keep and base["name"] not in names and self._keep(base["name"]):
                # The listed cases may have turned a column of text into json, in which the text "7" needs a tag.
                values = {
                    id: as_entered(value, columns[id].type) if id in columns else value
                    for id, value in base["values"].items()
                }
                yield replace(Case("", suite.id, **base), values=values)


def _read_case(case: Mapping[str, Any], number: int) -> ListedCase:
    values, name, place = Map(), case.get("name"), ""
    try:
        for column, value in case.get("values", {}).items():
            place = column
            if not isinstance(column, str):
                raise Refused("A column's name must be text.")
            values[valid_text(column)] = valid_text(value) if type(value) is str else stored_value(value)
        place = ""
        # A shortcut for the speed goal on 10,000 cases, most of which have only a name and values.
        if case.keys() <= {"name", "values"} and (name is None or type(name) is str):
            return ListedCase(name and valid_text(name), values, values)
        spec = parse_case(_as_tree(encode({key: value for key, value in case.items() if key != "values"})))
        return ListedCase(spec.name, values, values, spec.must_pass, spec.checks)
    except Refused:
        with within(f"Case {quoted(name) if name else number}" + (f", column {place!r}" if place != "" else "")):
            raise


def _as_tree(data: Json) -> Json:
    """Return JSON in the form that the YAML parser gives, without any line numbers."""
    if isinstance(data, dict):
        entries = Map()
        entries.update((key, _as_tree(item)) for key, item in data.items())
        return entries
    if isinstance(data, list):
        items = Seq()
        items.extend(map(_as_tree, data))
        return items
    return data


def _exact_type(value: Value) -> str | None:
    if isinstance(value, list) and len({type(item) for item in value if item is not None}) > 1:
        return "json"
    return infer_type(value)


def _common_type(first: str | None, second: str | None) -> str | None:
    if not first or not second or first == second:
        return first or second
    if "list[]" in (first, second) and first.startswith("list[") and second.startswith("list["):
        return max(first, second, key=len)
    return "json"
