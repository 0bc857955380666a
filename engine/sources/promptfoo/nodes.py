"""The values in promptfoo's files. Each knows its place, and follows `$ref` and `file://` to other values."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json, loads
from evaltrail.engine.project.file_access import read_text
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, Map, Seq
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.sources.formats.yaml_rows import MAX_YAML

FILE = "file://"
DATA_ENDINGS = (".yaml", ".yml", ".json")
MAX_ITEMS = 1_000_000
"""The most items in one value, once each `$ref` in it is replaced with what it refers to."""


@dataclass(frozen=True)
class Unconverted:
    """Something in a promptfoo configuration that the suite file lacks."""

    place: str
    """The file and line, and the path to the value, such as `promptfooconfig.yaml, line 9 (tests[0].assert[1])`."""
    problem: str
    suggestion: str


@dataclass(frozen=True)
class Files:
    """The files that a configuration names, with paths from its `folder`."""

    folder: Path
    shown_from: Path
    """The folder from which messages give paths."""
    inside: tuple[Path, ...] = ()
    """If set, only these files and folders are read. A data file must not be able to put any file into a prompt."""
    _parsed: dict[Path, Node] = field(default_factory=dict, compare=False)

    def path(self, reference: str) -> Path:
        if re.match(r"[a-z][\w+]*://", reference := reference.removeprefix(FILE)):
            raise Refused(f"{reference} is not a local file, and nothing is fetched.", "Save it as a file.")
        if "{{" in reference or "\0" in reference:
            raise Refused(f"The path {reference!r} is not known until it runs.", "Write the path out.")
        return Path(os.path.normpath(self.folder / reference))

    def matching(self, reference: str) -> list[Path]:
        """Return the file that a reference names, or those that its pattern matches. Raises Refused if none."""
        if os.path.isfile(path := self.path(reference)):
            return [path]
        patterns = _without_alternatives(reference.removeprefix(FILE))
        found = {self.path(name) for each in patterns for name in glob.glob(each, root_dir=self.folder, recursive=True)}
        if not (files := sorted(filter(os.path.isfile, found))):
            raise Refused(f"There is no file {self.shown(path)}.", "Check its path.")
        return files

    def shown(self, path: Path) -> str:
        return os.path.relpath(path, self.shown_from)

    def checked(self, path: Path) -> Path:
        """Return the path of a file that may be read."""
        if self.inside and not any(path.resolve().is_relative_to(each.resolve()) for each in self.inside):
            raise Refused(f"{self.shown(path)} is outside the project.", "Move it into the project.")
        if os.path.isfile(path) and path.stat().st_size > MAX_YAML:
            raise Refused(f"{self.shown(path)} is larger than {MAX_YAML // 10**6} MB.", "Split it.")
        return path

    def text(self, path: Path) -> str:
        return read_text(self.checked(path), self.shown(path))

    def parse(self, path: Path) -> Node:
        """Return the content of a YAML or JSON file."""
        if path not in self._parsed:
            self._parsed[path] = Node(self._content(path), self, path)
        return self._parsed[path]

    def _content(self, path: Path) -> Json:
        text = self.text(path)
        try:
            return parse_yaml(text)
        except BadYaml as error:
            try:
                return loads(text)  # JSON allows tabs and repeated keys, which YAML doesn't.
            except ValueError:
                raise Refused(f"{self.shown(path)}, line {error.line}: {error.message}", error.hint) from None


def _without_alternatives(pattern: str) -> list[str]:
    """Expand `*.{yaml,json}`, which promptfoo's patterns allow and Python's don't."""
    if not (found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    return [pattern[: found.start()] + each + pattern[found.end() :] for each in found[1].split(",")]


@dataclass(frozen=True)
class Node:
    raw: Json
    """The value as it is written, or None if it is absent."""
    files: Files
    file: Path
    line: int | None = None
    path: str = ""
    in_tests_file: bool = False
    """True in a YAML file of tests. There, a `$ref` starts from the configuration's folder, and the text of a file
    that an assertion names is read whole and is a template."""

    @property
    def place(self) -> str:
        line = f", line {self.line}" if self.line else ""
        return f"{self.files.shown(self.file)}{line}{f' ({self.path})' if self.path else ''}"

    def unconverted(self, error: Refused) -> Unconverted:
        return Unconverted(self.place, error.message, error.hint or "Correct it, and convert again.")

    @contextmanager
    def reporting(self, found: list[Unconverted]) -> Iterator[None]:
        """Add a Refused that the block raises to `found`, with this value's place, and go on after the block."""
        try:
            yield
        except Refused as error:
            found.append(self.unconverted(error))

    def holding(self, raw: Json) -> Node:
        """Return another value with this one's place."""
        return replace(self, raw=raw)

    def __getitem__(self, key: str) -> Node:
        return self._child(key, f"{self.path}.{key}".removeprefix("."))

    def entries(self) -> dict[str, Node]:
        if self.raw is not None and not isinstance(self.raw, dict):
            raise Refused(f"`{self.path}` should be a map.")
        return {key: self[key] for key in self.raw or ()}

    def items(self) -> list[Node]:
        """Return the items of a list. Any other value is a list of one, and an absent one is an empty list."""
        if not isinstance(self.raw, list):
            return [] if self.raw is None else [self]
        return [self._child(index, f"{self.path}[{index}]") for index in range(len(self.raw))]

    def _child(self, key: str | int, path: str, hops: int = 0) -> Node:
        holder: Json = self.raw
        present = isinstance(holder, list) if isinstance(key, int) else isinstance(holder, dict) and key in holder
        line = holder.lines.get(key) if isinstance(holder, Map | Seq) else None
        return replace(self, raw=holder[key] if present else None, line=line or self.line, path=path)._followed(hops)

    def _followed(self, hops: int) -> Node:
        if not (isinstance(self.raw, dict) and isinstance(reference := self.raw.get("$ref"), str)):
            return self
        if hops > MAX_DEPTH:
            raise Refused(f"{self.place}: `$ref` leads back to itself.")
        name, _, pointer = reference.partition("#")
        if "://" in name.removeprefix(FILE) or not (name or self.file.suffix.lower() in DATA_ENDINGS):
            return self
        files = self.files if self.in_tests_file else replace(self.files, folder=self.file.parent)
        node = self.files.parse(files.path(name)) if name else self.files.parse(self.file)
        for step in (unquote(each).replace("~1", "/").replace("~0", "~") for each in pointer.split("/")[1:]):
            is_index = isinstance(node.raw, list) and step.isdecimal() and int(step) < len(node.raw)
            node = node._child(int(step) if is_index else step, f"{node.path}.{step}".removeprefix("."), hops + 1)
        if node.raw is None:
            return self  # It may point into a JSON Schema of which it is a part.
        beside = {key: value for key, value in self.raw.items() if key != "$ref"}
        return node.holding(node.raw | beside) if beside and isinstance(node.raw, dict) else node

    @property
    def value(self) -> Json:
        """The value as plain data, with each `$ref` replaced."""
        seen = count()

        def plain(node: Node, depth: int) -> Json:
            if depth > MAX_DEPTH or next(seen) > MAX_ITEMS:
                raise Refused(f"Through `$ref`, `{self.path}` is endless or has more than {MAX_ITEMS:,} items.")
            if isinstance(node.raw, list):
                return [plain(item, depth + 1) for item in node.items()]
            if isinstance(node.raw, dict):
                return {key: plain(item, depth + 1) for key, item in node.entries().items()}
            return node.raw

        return plain(self, 0)

    @property
    def names_data_file(self) -> bool:
        return isinstance(self.raw, str) and self.raw.startswith(FILE) and self.raw.lower().endswith(DATA_ENDINGS)

    def loaded(self) -> Node:
        """Return the content of the YAML or JSON file that this value names, or else this value."""
        return self.files.parse(self.files.path(self.raw)) if self.names_data_file else self

    def loaded_items(self) -> list[Node]:
        """Return the items of a list, with the items of the YAML or JSON files that it names in their places."""
        found = []
        for item in self.items():
            paths = self.files.matching(item.raw) if item.names_data_file else []
            found += [each for path in paths for each in self.files.parse(path).items()] if paths else [item]
        return found


def with_files_read(value: Json, files: Files, depth: int = 0) -> Json:
    """Return plain data with each `file://` text replaced by the file's data or text."""
    if depth > MAX_DEPTH:
        raise Refused("The files that it names lead back to themselves, or are nested too deeply.")
    if isinstance(value, list):
        return [with_files_read(item, files, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: with_files_read(item, files, depth + 1) for key, item in value.items()}
    if not (isinstance(value, str) and value.startswith(FILE)):
        return value
    if re.search(r"\.(py|[cm]?[jt]s)(:[\w.]+)?$", value):
        raise Refused(f"{value} is code, which `convert` doesn't run.", "Save what it returns as a JSON file.")
    path = files.path(value)
    is_data = path.suffix.lower() in DATA_ENDINGS
    return with_files_read(files.parse(path).raw, files, depth + 1) if is_data else files.text(path)
