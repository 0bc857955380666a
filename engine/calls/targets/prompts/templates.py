"""A target's templates, in either syntax, behind one interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from evaltrail.domain.scoring.code import context_vars
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import Path, Scope, split, walk
from evaltrail.domain.suite.prompt_options import PROMPT
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.suite.trace_fields import messages_as_text
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.template_pieces import EnvVariable, Filled, Piece
from evaltrail.domain.values.content import Content, content_of
from evaltrail.domain.values.typed import FileRef, Value, as_text, map_files, plain


@dataclass(frozen=True)
class Names:
    """What the names in a template can stand for."""

    columns: Mapping[str, str]
    """The columns' ids by name, with the old names of renamed ones."""
    has_prompt: bool
    has_turn: bool
    has_computed: bool
    """True if `values` steps may give any other name a value."""


@dataclass(slots=True)
class TemplateValues:
    """All that a target's templates can read in one trial."""

    scope: Scope
    paths: Mapping[str, Path]
    """The path that each name of the Jinja templates stands for."""
    computed: Mapping[str, Json] = field(default_factory=dict)
    """What the `values` steps gave. These hide the columns of the same names."""
    files: Mapping[FileRef, str] = field(default_factory=dict)
    """The contents of the files that are written into a template."""
    filters: Mapping[str, Callable[..., Json]] = field(default_factory=dict)
    prompt: Json = None
    """The target's prompt once it has been made: a text or a list of messages."""
    params: Mapping[str, Json] = field(default_factory=dict)
    """The fields that a prompt function adds to a chat request."""

    @property
    def prompt_text(self) -> str | None:
        return self.prompt if isinstance(self.prompt, str | None) else messages_as_text(self.prompt)

    def context_vars(self) -> dict[str, Value]:
        """Return what code sees as `context.vars`."""
        return context_vars(self.scope) | dict(self.computed)

    def read(self, path: Path) -> Value:
        """Return the value at a path, or the computed value that replaces it."""
        if not self.computed or path.root != "case":
            return path.read(self.scope)
        if not path.column:
            return path.read(self.scope) | self.computed
        column = self.scope.columns[path.column]
        name = next((name for name in (column.name, column.field) if name in self.computed), None)
        return walk(self.computed[name], path.steps) if name else path.read(self.scope)


class TargetTemplate(ABC):
    """A template whose methods raise Missing or Refused if it can't be filled in."""

    leading: list[Piece]
    """The pieces at its start that are the same in every trial."""
    is_fixed: bool
    """True if `leading` is all of it."""
    texts: list[str]
    """Its own texts, which stand outside its placeholders."""
    env_names: list[str]

    @abstractmethod
    def reads(self, names: Names) -> dict[str, Path]:
        """Return the paths that it reads, by the names that it has for them. Raises Refused for an unknown name."""

    @abstractmethod
    def pieces(self, values: TemplateValues) -> list[Piece]:
        """Fill in a URL or a header."""

    @abstractmethod
    def text(self, values: TemplateValues) -> str: ...

    @abstractmethod
    def value(self, values: TemplateValues) -> Json:
        """Fill it in. If it is a single placeholder, the value keeps its JSON type."""

    def prompt(self, values: TemplateValues) -> str:
        """Fill it in with each file's content in the file's place."""
        return self.text(values)

    def content(self, values: TemplateValues) -> str | Content:
        """Fill it in as a chat message's content, to which files may be attached."""
        return self.text(values)

    @property
    def fixed_text(self) -> str:
        return "".join(piece for piece in self.leading if isinstance(piece, str))


class BracesTemplate(TargetTemplate):
    def __init__(self, bound: str) -> None:
        template = parse_template(bound)
        self._pieces, self._paths = template.pieces, template.paths
        self.texts = [text for text, name, _ in self._pieces if name is None]
        self.env_names = [name for _, placeholder, _ in self._pieces if (name := _env_name(placeholder)) is not None]
        self.leading = []
        for text, name, _ in self._pieces:
            if name is not None and _env_name(name) is None:
                break
            self.leading.append(text if name is None else EnvVariable(_env_name(name) or ""))
        self.is_fixed = len(self.leading) == len(self._pieces)

    def reads(self, names: Names) -> dict[str, Path]:
        return {str(path): path for path in self._paths}

    def pieces(self, values: TemplateValues) -> list[Piece]:
        def piece(name: str, path: Path | None) -> Piece:
            if (variable := _env_name(name)) is not None:
                return EnvVariable(variable)
            value = _read(name, path, values)
            return Filled(_label(name, path, values), value, as_text(value))

        return [text if name is None else piece(name, path) for text, name, path in self._pieces]

    def text(self, values: TemplateValues) -> str:
        return "".join(map(as_text, self._values(values)))

    def value(self, values: TemplateValues) -> Json:
        if len(self._pieces) != 1:
            return self.text(values)
        return values.prompt if self._pieces[0][1] == PROMPT and values.prompt else plain(self._values(values)[0])

    def prompt(self, values: TemplateValues) -> str:
        content = self.content(values)
        return content if isinstance(content, str) else "".join(map_files([*content.pieces], values.files.__getitem__))

    def content(self, values: TemplateValues) -> str | Content:
        return content_of(*self._values(values))

    def _values(self, values: TemplateValues) -> list[Value]:
        return [text if name is None else _read(name, path, values) for text, name, path in self._pieces]


def _env_name(placeholder: str | None) -> str | None:
    return placeholder[4:] if placeholder and placeholder[:4] in ("env", "env.", "env[") else None


def _read(name: str, path: Path | None, values: TemplateValues) -> Value:
    if path:
        value = values.read(path)
    else:
        first, *steps = split(name)
        start = values.prompt_text if first == PROMPT and values.prompt is not None else values.computed.get(first)
        value = None if start is None else walk(start, steps)
    if value is None:  # An incomplete prompt must not be sent.
        raise Missing(f"{_label(name, path, values)} has no value")
    return value


def _label(name: str, path: Path | None, values: TemplateValues) -> str:
    return path.display(values.scope.columns) if path else name
