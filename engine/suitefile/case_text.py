"""A case in the form in which a person edits it: each value as text, or the whole case as YAML."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from textwrap import indent

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json, loads, same
from evaltrail.domain.values.column_types import convert
from evaltrail.domain.values.typed import Value, as_text, decode, encode
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, Map, Seq, as_written
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.sources.formats.check_cells import read_cell
from evaltrail.engine.suitefile.check_text import checks_text
from evaltrail.engine.suitefile.yaml_writing import as_yaml

_KEYS = ("name", "values", "must_pass", "checks")
_MAX_ONE_LINE = 60
_INSTRUCTIONS = "# Save and quit to return. null is no value. Several lines go under |-\n"
_NO_CHECKS = "# - keywords: [30 days]"


def value_text(value: Value, type: str) -> str | None:
    """Format a value as text that a column of this type parses back to the same value."""
    if value is None:
        return None
    # Only a json column needs tags, to tell a date from its text, and quotes, to tell "7" from 7.
    shown = encode(value) if "json" in type else value
    if type == "json" and isinstance(shown, str) and convert(shown, type) != shown:
        return json.dumps(shown, ensure_ascii=False)
    return text if len(text := as_text(shown)) <= _MAX_ONE_LINE else as_text(shown, indent=2)


@dataclass(frozen=True)
class CaseText:
    """A case whose values are unvalidated text. `types` and `values` are both keyed by column name."""

    types: Mapping[str, str]
    name: str
    values: Mapping[str, str | None]
    must_pass: bool
    checks: str = ""
    """The case's checks, as YAML."""

    def as_yaml(self) -> str:
        values = {name: _to_yaml_value(self.values.get(name), type) for name, type in self.types.items()}
        case = as_yaml({"name": self.name, "values": values, "must_pass": self.must_pass})
        return f"{_INSTRUCTIONS}{case}checks:\n{indent(self.checks.strip() or _NO_CHECKS, '  ')}\n"

    def with_yaml(self, yaml: str) -> "CaseText":
        """Return the case that the edited YAML describes. A value that was not edited keeps its exact text."""
        before, after = self._parse(replace(self, checks="").as_yaml()), self._parse(yaml)
        values = {
            name: self.values.get(name) if same(text, before.values[name]) else text
            for name, text in after.values.items()
        }
        return CaseText(self.types, after.name, values, after.must_pass, after.checks)

    def _parse(self, yaml: str) -> "CaseText":
        try:
            tree = parse_yaml(yaml)
        except BadYaml as error:
            with within(f"Line {error.line}"):
                raise
        if not isinstance(tree, Map) or not isinstance(values := tree.get("values"), Map):
            raise Refused("The text holds no case.", "It needs `values:`, with a line for each column under it.")
        for holder, known, what in ((tree, _KEYS, "key"), (values, self.types, "column")):
            for key in holder:
                if key not in known:
                    with within(f"Line {holder.lines[key]}"):
                        raise unknown(what, str(key), known)
        if not isinstance(must_pass := tree.get("must_pass") or False, bool):
            raise Refused(f"Line {tree.lines['must_pass']}: must_pass is neither true nor false.")
        texts = {name: _from_yaml_value(values, name, type) for name, type in self.types.items()}
        checks = checks_text(read_cell(tree.get("checks")))
        return CaseText(self.types, _from_yaml_value(tree, "name", "string") or "", texts, must_pass, checks)


def _to_yaml_value(text: str | None, type: str) -> Json:
    if text is None or type == "string":
        return text
    try:
        return loads(text)
    except ValueError:
        return text


def _from_yaml_value(holder: Map, key: str, type: str) -> str | None:
    if (value := holder.get(key)) is None:
        return None
    if type == "string" and isinstance(value, Map | Seq):
        hint = "Text that holds : # { or [ needs quotes."
        raise Refused(f"Line {holder.lines[key]}: {key!r} takes text, not a list or a map.", hint)
    return value_text(decode(as_written(holder, key) if "string" in type else value), type)
