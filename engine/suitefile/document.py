"""A suite file, read and checked as far as it can be without its suite. Refusals name its lines."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.model import SECTIONS, Section
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.editing.binding import kind_of
from evaltrail.engine.editing.locations import rebase_spec
from evaltrail.engine.editing.to_spec import SPECS
from evaltrail.engine.project import specs
from evaltrail.engine.project.file_access import read_text
from evaltrail.engine.sources.formats.registry import TABLE_FORMATS
from evaltrail.engine.suitefile.yaml_tree import BadYaml, Map, Seq, as_typed, parse_yaml

S = TypeVar("S", bound=specs.Spec)


def refuse_table(shown: str) -> None:
    """For a file that is given in a suite's place. One of JSON may be either."""
    if Path(shown).suffix.lower() in TABLE_FORMATS.keys() - {".json"}:
        raise _not_a_suite(shown, "a table, not a suite file")


def _not_a_suite(shown: str, what: str, start: str = "") -> Refused:
    return Refused(
        f"{shown} is {what}.",
        f"{start}To make rows into cases, use `evaltrail case import SUITE {shlex.quote(shown)}`.",
        tui_hint=f"{start}To make rows into cases, create a suite with a, then press i in it.",
    )


class Document:
    def __init__(self, file: Path, shown: str, root: Path, text: str | None = None) -> None:
        """With `text`, that is read in place of what the file holds now."""
        refuse_table(shown)
        self.shown, self.folder = shown, file.parent.resolve()
        self.path = os.path.relpath(self.folder / file.name, root)
        """The file's path from the project's root."""
        try:
            self._tree = parse_yaml(read_text(file, shown) if text is None else text)
        except BadYaml as error:
            raise Refused(f"{shown}, line {error.line}: {error.message}", error.hint) from None
        if not isinstance(self._tree, Map):
            what = "empty" if self._tree is None else "not a suite file"
            raise _not_a_suite(shown, what, "A suite file is a map with at least a `name`. ")
        with self.locating():
            self._check_keys()
            self.head = _parsed(specs.SuiteSpec, self._tree, dict.fromkeys([*SECTIONS, "cases"]))
            self.parts: dict[Section, list[Any]] = {
                section: [rebase_spec(spec, file.parent.resolve(), root) for spec in self._parts(section)]
                for section in SECTIONS
            }
            self.output = rebase_spec(self.head.output, file.parent.resolve(), root)
            self.cases = list(self._cases())

    def mentions(self, key: str) -> bool:
        return key in self._tree

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Puts the line of a refusal's `field` before its message."""
        try:
            yield
        except Refused as error:
            line = _line_of(self._tree, error.field or "")
            error.message = f"{self.shown}{f', line {line}' if line else ''}: {error.message}"
            raise

    def _check_keys(self) -> None:
        if "prompts" in self._tree and "providers" in self._tree:
            hint = "Its providers become `targets`, its tests `cases`, and its assertions `evaluators`."
            raise Refused("This looks like a promptfoo configuration, not a suite file.", hint, field="prompts")
        for key in self._tree:
            if key not in specs.SuiteSpec.model_fields:
                raise unknown("key", key, specs.SuiteSpec.model_fields, field=key)
        if isinstance(version := self._tree.get("version"), int) and version > 1:
            raise Refused(f"This is version {version} of the suite file.", "Upgrade evaltrail.", field="version")

    def _listed(self, key: str) -> Seq:
        items = Seq() if self._tree.get(key) is None else self._tree[key]
        if not isinstance(items, Seq):
            raise Refused(f"`{key}` should be a list.", "Begin each item with `- name: ...`.", field=key)
        return items

    def _parts(self, section: Section) -> Iterator[specs.NamedSpec]:
        seen = set()
        for field, spec in self._columns() if section == "columns" else self._named(section):
            if spec.name in seen:
                raise Refused(f"Two {section} are named {spec.name!r}.", "Rename one.", field=field)
            seen.add(spec.name)
            yield spec

    def _columns(self) -> Iterator[tuple[str, specs.NamedSpec]]:
        if not isinstance(columns := self._tree.get("columns") or Map(), Map):
            hint = "Write it like {question: string, due: date}."
            raise Refused("`columns` should be a map from names to types.", hint, field="columns")
        for name, said in columns.items():
            with within(f"Column {name!r}", f"columns.{name}"):
                if isinstance(said, Map):
                    spec = _parsed(specs.ColumnSpec, said, {"name": name})
                else:
                    spec = specs.ColumnSpec.parse({"name": name, "type": "string" if said is None else said})
            yield f"columns.{name}", spec

    def _named(self, section: Section) -> Iterator[tuple[str, specs.NamedSpec]]:
        for index, item in enumerate(self._listed(section)):
            with within(field=f"{section}.#{index}"):
                spec = _parsed(SPECS[section], item)
                if isinstance(spec, specs.TargetSpec | specs.EvaluatorSpec):
                    spec = _with_typed_options(spec, item)
            yield f"{section}.#{index}", spec

    def _cases(self) -> Iterator[tuple[specs.CaseSpec, Map]]:
        """Each with its values as they stand in the file, since only a column's type says how to read them."""
        for index, item in enumerate(self._listed("cases")):
            with within(field=f"cases.#{index}"):
                spec = _parsed(specs.CaseSpec, item)
            yield spec, item.get("values") or Map()


def _parsed(spec: type[S], item: Json, overruled: dict[str, Json] | None = None) -> S:
    """A key with nothing after it counts as left out."""
    if not isinstance(item, Map):
        return spec.parse(item)
    said, fields = dict(item) | (overruled or {}), spec.model_fields
    for key in [key for key in item if key in fields and key not in (overruled or ())]:
        with within(field=key):
            said[key] = _read(fields[key].annotation, item, key)
    return spec.parse({key: value for key, value in said.items() if value is not None or key not in fields})


def _read(annotation: Any, holder: Map, key: str) -> Json:
    """Where text is due, what looks like a number is text. Inner settings are checked as outer ones are."""
    value = holder[key]
    due = get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation
    if value is None or due in (str, list[str]):
        return as_typed(holder, key)
    if get_origin(due) is dict and isinstance(value, Map):
        entries = {}
        for name in value:
            with within(field=name):
                entries[name] = _read(get_args(due)[1], value, name)
        return entries
    return _parsed(due, value).written() if isinstance(due, type) and issubclass(due, specs.Spec) else value


def _with_typed_options(spec: specs.TargetSpec | specs.EvaluatorSpec, item: Map) -> specs.NamedSpec:
    texts = {name for name, parameter in kind_of(spec).parameters().items() if parameter.shape == "text"}

    def options(holder: Map) -> dict[str, Json]:
        given = holder.get("options") or Map()
        for name in texts & given.keys():
            if isinstance(given[name], Map) and list(given[name].values()) == [None]:
                hint = "Put text that begins with { in quotes."
                raise Refused(f"Option {name!r} reads as a map.", hint, field=f"options.{name}")
        return {name: as_typed(given, name) if name in texts else given[name] for name in given}

    changes: dict[str, Json] = {"options": options(item)}
    if isinstance(spec, specs.EvaluatorSpec) and (overlays := spec.per_target.items()):
        changes["per_target"] = {
            name: overlay.written() | {"options": options(item["per_target"][name])} for name, overlay in overlays
        }
    return spec.changed(**changes)


def _line_of(tree: Json, field: str) -> int | None:
    """Follows the field as far as it leads. A list's items go by name or by `#index`; names may hold dots."""
    line = None
    while field and isinstance(tree, Map | Seq):
        steps: dict[str, Any] = {key: key for key in tree} if isinstance(tree, Map) else {}
        for index, item in enumerate(tree if isinstance(tree, Seq) else ()):
            steps[f"#{index}"] = index
            if isinstance(item, Map) and "name" in item:
                steps[str(as_typed(item, "name"))] = index
        if not (fitting := [step for step in steps if f"{field}.".startswith(f"{step}.")]):
            break
        step = max(fitting, key=len)
        line, tree, field = tree.lines[steps[step]], tree[steps[step]], field[len(step) + 1 :]
    return line
