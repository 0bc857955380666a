"""Parses a suite file and validates as much as is possible without the stored suite. Errors name the line."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.model import SECTIONS, Section
from evaltrail.domain.suite.turns import map_turn_checks
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import encode
from evaltrail.engine.editing.binding import kind_of
from evaltrail.engine.editing.conversations import turn_fields
from evaltrail.engine.editing.locations import rebase_checks, rebase_spec
from evaltrail.engine.editing.to_spec import SPECS
from evaltrail.engine.project import specs
from evaltrail.engine.project.file_access import read_text
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, Map, Seq, as_written
from evaltrail.engine.sources.formats.registry import TABLE_FORMATS
from evaltrail.engine.sources.formats.yaml_settings import read_checks, read_listed_turns, read_options

S = TypeVar("S", bound=specs.Spec)
_CASES_HINT = "Write each case like `- values: {question: Why?}`, or keep the rows in a file that `sources` names."
_CUT_BY_COMMENT = re.compile(r"""\s*- \w+: [^'"\[{#]*\s#\S""")
"""Matches a line such as `- starts_with: Order #5`."""


def refuse_table(shown: str) -> None:
    """Raise Refused if a supposed suite file has an extension that only data files have, such as .csv."""
    if Path(shown).suffix.lower() in TABLE_FORMATS.keys() - set(SUITE_FILE_ENDINGS):
        raise _not_a_suite(shown, "a table, not a suite file")


def _not_a_suite(shown: str, what: str, start: str = "") -> Refused:
    return Refused(
        f"{shown} is {what}.",
        f"{start}To make rows into cases, use `evaltrail case import SUITE {shlex.quote(shown)}`.",
        tui_hint=f"{start}To make rows into cases, create a suite with a, then press i in it.",
    )


class ListedCase(NamedTuple):
    name: str | None
    values: dict[str, Json]
    written: Map
    """The values as they stand in the YAML, which can't be parsed until the column types are known."""
    must_pass: bool = False
    checks: Sequence[Json] = ()


class Document:
    def __init__(self, file: Path, shown: str, root: Path, text: str | None = None) -> None:
        """Parse `file`, or `text` if that is given. `shown` is the file's name as messages show it."""
        from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml  # Python data needs no parser.

        refuse_table(shown)
        self.shown, self.folder = shown, file.parent.resolve()
        self.path = os.path.relpath(self.folder / file.name, root)
        """The file's path from the project's root."""
        text = read_text(file, shown) if text is None else text
        self.text, self._lines = text, text.splitlines()
        try:
            tree = parse_yaml(text)
        except BadYaml as error:
            raise Refused(f"{shown}, line {error.line}: {error.message}", error.hint) from None
        if not isinstance(tree, Map):
            what = "empty" if tree is None else "not a suite file"
            raise _not_a_suite(shown, what, "A suite file is a map with at least a `name`. ")
        self._read(tree, root)

    def _read(self, tree: Map, root: Path) -> None:
        self.tree = tree
        self.warnings: list[str] = []
        """What seems mistaken in the cases' checks. Some is found only once the suite's columns are known."""
        with self.locate_errors():
            self._check_keys()
            self.head = _parse_spec(specs.SuiteSpec, self.tree, dict.fromkeys([*SECTIONS, "cases"]))
            self.parts: dict[Section, list[Any]] = {
                section: [rebase_spec(spec, self.folder, root) for spec in self._parts(section)] for section in SECTIONS
            }
            self.output = rebase_spec(self.head.output, self.folder, root)
            with within(field="targets"):
                self._turn_fields = turn_fields(self.parts["targets"])
            self.cases = [self._rebased(case, root) for case in self._cases()]

    def _rebased(self, case: ListedCase, root: Path) -> ListedCase:
        """Return a case with the paths in its checks relative to the project's root."""
        if not (case.checks or self._turn_fields) or self.folder == root:
            return case
        rebased = partial(rebase_checks, start=self.folder, end=root)
        return case._replace(
            values=map_turn_checks(case.values, self._turn_fields, rebased), checks=rebased(case.checks)
        )

    def mentions(self, key: str) -> bool:
        return key in self.tree

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Prefix a Refused raised in the block with the file's name and the line of the error's `field`."""
        try:
            yield
        except Refused as error:
            line = _line_of(self.tree, error.field or "")
            error.message = f"{self.shown}{f', line {line}' if line else ''}: {error.message}"
            raise

    def _check_keys(self) -> None:
        if "prompts" in self.tree and "providers" in self.tree:
            hint = f"Make a suite file of it with `evaltrail convert {shlex.quote(self.shown)} -o suite.yaml`."
            raise Refused(
                "This looks like a promptfoo configuration, not a suite file.",
                hint,
                field="prompts",
                tui_hint="Press C among the suites to convert it.",
            )
        for key in self.tree:
            if key not in specs.SuiteSpec.model_fields:
                raise unknown("key", key, specs.SuiteSpec.model_fields, field=key)
        if isinstance(version := self.tree.get("version"), int) and version > 1:
            raise Refused(f"This is version {version} of the suite file.", "Upgrade evaltrail.", field="version")

    def _list_at(self, key: str) -> Seq:
        items = Seq() if self.tree.get(key) is None else self.tree[key]
        if not isinstance(items, Seq):
            raise Refused(f"`{key}` should be a list.", "Begin each item with `- name: ...`.", field=key)
        return items

    def _parts(self, section: Section) -> Iterator[specs.NamedSpec]:
        seen = set()
        for field, spec in self._columns() if section == "columns" else self._named_parts(section):
            if spec.name in seen:
                raise Refused(f"Two {section} are named {spec.name!r}.", "Rename one.", field=field)
            seen.add(spec.name)
            yield spec

    def _columns(self) -> Iterator[tuple[str, specs.NamedSpec]]:
        if not isinstance(columns := self.tree.get("columns") or Map(), Map):
            hint = "Write it like {question: string, due: date}."
            raise Refused("`columns` should be a map from names to types.", hint, field="columns")
        for name, given in columns.items():
            with within(f"Column {name!r}", f"columns.{name}"):
                if isinstance(given, Map):
                    spec = _parse_spec(specs.ColumnSpec, given, {"name": name})
                else:
                    spec = specs.ColumnSpec.parse({"name": name, "type": "string" if given is None else given})
            yield f"columns.{name}", spec

    def _named_parts(self, section: Section) -> Iterator[tuple[str, specs.NamedSpec]]:
        for index, item in enumerate(self._list_at(section)):
            with within(field=f"{section}.#{index}"):
                spec = _parse_spec(SPECS[section], item)
                if isinstance(spec, specs.TargetSpec | specs.EvaluatorSpec):
                    spec = _with_text_options(spec, item)
            yield f"{section}.#{index}", spec

    def _cases(self) -> Iterator[ListedCase]:
        if isinstance(self.tree.get("cases"), Map | str):
            raise Refused("`cases` should be a list.", _CASES_HINT, field="cases")
        for index, item in enumerate(self._list_at("cases")):
            with within(field=f"cases.#{index}"):
                spec = parse_case(item)
                values, written = dict(spec.values), item.get("values") or Map()
                for name in (name for name in self._turn_fields if isinstance(written.get(name), Seq)):
                    with within(field=f"values.{name}"):
                        values[name] = encode(read_listed_turns(written[name]))
            lines = item["checks"].lines.values() if spec.checks else ()
            for line in (line for line in lines if _CUT_BY_COMMENT.match("".join(self._lines[line - 1 : line]))):
                self.warnings.append(
                    f"In {self.shown}, line {line}, the check's text ends before the #, which begins a comment. "
                    "If that is part of the text, put the text in quotes."
                )
            yield ListedCase(spec.name, values, written, spec.must_pass, spec.checks)


def parse_case(item: Json) -> specs.CaseSpec:
    if isinstance(item, Map) and len(item) > 1 and item.keys().isdisjoint(specs.CaseSpec.model_fields):
        raise Refused("This case has its values outside `values`.", _CASES_HINT)
    if isinstance(item, Map) and isinstance(item.get("checks"), Map | str):
        raise Refused("`checks` should be a list.", "Begin each check with `- `.", field="checks")
    spec = _parse_spec(specs.CaseSpec, item)
    if spec.checks:
        spec = spec.changed(checks=read_checks(item["checks"]))
    return spec


def _parse_spec(spec: type[S], item: Json, overrides: dict[str, Json] | None = None) -> S:
    """Validate a YAML item as the model `spec`. `overrides` replace the item's values, and null counts as absent."""
    if not isinstance(item, Map):
        return spec.parse(item)
    given, fields = dict(item) | (overrides or {}), spec.model_fields
    for key in [key for key in item if key in fields and key not in (overrides or ())]:
        with within(field=key):
            given[key] = _read_field(fields[key].annotation, item, key)
    return spec.parse({key: value for key, value in given.items() if value is not None or key not in fields})


def _read_field(annotation: Any, holder: Map, key: str) -> Json:
    """Return `holder[key]` for a field of type `annotation`. If that type is text, `1.50` stays the text "1.50"."""
    value = holder[key]
    expected = get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation
    if value is None or expected in (str, list[str]):
        return as_written(holder, key)
    if get_origin(expected) is dict and isinstance(value, Map):
        entries = {}
        for name in value:
            with within(field=name):
                entries[name] = _read_field(get_args(expected)[1], value, name)
        return entries
    if isinstance(expected, type) and issubclass(expected, specs.Spec):
        return _parse_spec(expected, value).written()
    return value


def _with_text_options(spec: specs.TargetSpec | specs.EvaluatorSpec, item: Map) -> specs.NamedSpec:
    def options(holder: Map) -> dict[str, Json]:
        return read_options(kind_of(spec), holder.get("options") or Map())

    changes: dict[str, Json] = {"options": options(item)}
    if isinstance(spec, specs.EvaluatorSpec) and (overlays := spec.per_target.items()):
        changes["per_target"] = {
            name: overlay.written() | {"options": options(item["per_target"][name])} for name, overlay in overlays
        }
    return spec.changed(**changes)


def _line_of(tree: Json, field: str) -> int | None:
    """Return the line of a dotted path such as `cases.#0.values`, or of the longest prefix of it that exists."""
    line = None
    while field and isinstance(tree, Map | Seq):
        steps: dict[str, Any] = {key: key for key in tree} if isinstance(tree, Map) else {}
        for index, item in enumerate(tree if isinstance(tree, Seq) else ()):
            steps[f"#{index}"] = index
            if isinstance(item, Map) and "name" in item:
                steps[str(as_written(item, "name"))] = index
        if not (matching := [step for step in steps if f"{field}.".startswith(f"{step}.")]):
            break
        step = max(matching, key=len)
        line, tree, field = tree.lines[steps[step]], tree[steps[step]], field[len(step) + 1 :]
    return line
