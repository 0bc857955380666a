"""Text templates, in which a path or column name in braces is a placeholder. Doubled braces stand for literal ones."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import (
    ONLY_IN_CONVERSATION,
    ROOTS,
    TURN,
    Path,
    Scope,
    bind_path,
    parse_path,
    split,
    unbind,
)
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.content import Content, content_of
from evaltrail.domain.values.typed import Value, as_text

_BRACE = re.compile(r"[{}]")
_BRACED = re.compile(r"""\{((?>\["(?:[^"\\\n]|\\.){0,300}"\]|[^{}\n]){1,500}+)\}""")
_PATH_LIKE = re.compile(r"(case|output|trace|env|data)[.\[].*|@[0-9a-f]{26}([.\[].*)?")
_NAME_LIKE = re.compile(r"[^\W\d]([\w .*\-]*[\w*])?")


class _Piece(NamedTuple):
    """One piece of a template: either literal `text`, or the placeholder `name`. `written` is its source text."""

    written: str
    text: str = ""
    name: str | None = None


def _is_placeholder(braced: str, columns: Collection[str]) -> bool:
    name = braced.strip()
    of_column = name in columns or re.split(r"[.\[]", name, maxsplit=1)[0] in columns
    return bool(of_column or _PATH_LIKE.fullmatch(name) or _NAME_LIKE.fullmatch(braced))


def _scan(template: str, columns: Collection[str] = ()) -> list[_Piece]:
    pieces: list[_Piece] = []
    # For each open brace: where its `{{` stands in `pieces`, or None for a single one, such as JSON's.
    opened: list[int | None] = []
    at = 0
    while brace := _BRACE.search(template, at):
        start = brace.start()
        pieces.append(_Piece(template[at:start], template[at:start]))
        braced = _BRACED.match(template, start)
        name = braced[1] if braced else ""
        if template.startswith("{{", start):
            opened.append(len(pieces))
            piece = _Piece("{{", "{{")
        elif braced and _is_placeholder(name, columns):
            piece = _Piece(braced[0], name=name.strip())
        elif brace[0] == "{":
            opened.append(None)
            piece = _Piece("{", "{")
        elif (partner := opened.pop() if opened else None) is not None and template.startswith("}}", start):
            pieces[partner] = _Piece("{{", "{")
            piece = _Piece("}}", "}")
        else:
            piece = _Piece("}", "}")
        pieces.append(piece)
        at = start + len(piece.written)
    return [*pieces, _Piece(template[at:], template[at:])]


def bind_template(
    template: str,
    columns: Sequence[Column],
    roots: Collection[str] = ("case",),
    extra: Collection[str] = (),
    *,
    any_name: bool = False,
) -> str:
    """Convert a template to its stored form, with column ids. `extra` allows other placeholders, such as `env`.

    With `any_name`, a name that is no column is left as it is, for a value that is computed in each trial.
    """
    ids = {column.name: column.id for column in columns}

    def short(path: str, column: str) -> str:
        if "data" in extra:  # a bare name could be renamed to one of the extras, and then read back as that
            return f"case.{path}"
        # A column that is always shown with `case` is stored so too, or an export would read back as an edit.
        return path if unbind(f"{{@{ids[column]}}}", {ids[column]: column}) == f"{{{column}}}" else f"case.{path}"

    def bound(name: str) -> str:
        if name in ids and name not in extra and (name in ("case", TURN) or name not in roots):
            return short(f"@{ids[name]}", name)
        first = split(name)[0]
        if first == "data" and first in extra and name != first:  # another word for `case`
            return first + bind_path("case" + name.removeprefix(first), columns).removeprefix("case")
        if first in extra:
            return name
        if first in roots or (first in ROOTS and first not in ids):
            return bind_path(name, columns, roots)
        if first in ids:
            return short(bind_path(f"case.{name}", columns).removeprefix("case."), first)
        if first == "env":
            raise Refused(f"{{{name}}} can't be used here.", "Variables work in `url`, `headers` and `base_url` alone.")
        if any_name:
            return name
        error = unknown("column", name, ids)
        if first == TURN and name != first:
            error.hint = ONLY_IN_CONVERSATION
        raise Refused(error.message, f"{error.hint} For literal braces, write {{{{{name}}}}}.")

    pieces = _scan(template, ids)
    return "".join(piece.written if piece.name is None else f"{{{bound(piece.name)}}}" for piece in pieces)


def doubled_names(template: str, columns: Sequence[Column]) -> list[str]:
    """Return the column names that a template writes as `{{name}}`, which is literal text and not a placeholder."""
    names = {spelling for column in columns for spelling in (column.name, f"case.{column.name}")}
    return [name for found in re.findall(r"(?<!\{)\{\{([^{}]+)\}\}", template) if (name := found.strip()) in names]


def single_braced_names(template: str, columns: Sequence[Column]) -> list[str]:
    """Return the columns and variables that a Jinja template writes as `{name}`, which is literal text there."""
    names = {spelling for column in columns for spelling in (column.name, f"case.{column.name}")}
    found = re.findall(r"(?<!\{)\{([^{}]+)\}", template)
    return [name for name in found if name in names or name.startswith("env.")]


def jinja_placeholder(path: str) -> str:
    """Write a path such as `case.my docs.*.id` as Jinja prints it. A `*` stands for the first item."""
    root, *steps = split(path)
    steps = ["0" if step == "*" else step for step in steps]
    written = (
        f".{step}" if step.isidentifier() else f"[{step if step.isdecimal() else dumps(step)}]" for step in steps
    )
    return f"{{{{ {root}{''.join(written)} }}}}"


class Template:
    def __init__(self, bound: str) -> None:
        self.pieces = [(piece.text, piece.name, _path(piece.name)) for piece in _scan(bound) if piece.written]

    @property
    def paths(self) -> list[Path]:
        return [path for _, _, path in self.pieces if path]

    @property
    def extras(self) -> list[str]:
        """The placeholders that are not paths, such as `env.TOKEN`."""
        return [name for _, name, path in self.pieces if name and not path]

    def expand(self, scope: Scope, extra: Mapping[str, Value] | None = None) -> str:
        """Fill in the placeholders. Raises Missing if one has no value, since an incomplete prompt must not be sent."""
        return "".join(
            text if name is None else as_text(_placeholder_value(name, path, scope, extra or {}))
            for text, name, path in self.pieces
        )

    def content(self, scope: Scope) -> str | Content:
        """Fill in the placeholders to make a chat message's content. A file is attached, not turned into text."""
        return content_of(
            *(text if name is None else _placeholder_value(name, path, scope, {}) for text, name, path in self.pieces)
        )


@lru_cache(maxsize=256)
def parse_template(bound: str) -> Template:
    return Template(bound)


def with_paths(bound: str, new: Mapping[Path, Path]) -> str:
    """Return a stored template with its placeholders' paths replaced. `new` maps each old path to its replacement."""
    pieces = ((piece.written, _path(piece.name)) for piece in _scan(bound))
    return "".join(f"{{{new[path]}}}" if path and path in new else written for written, path in pieces)


def _path(name: str | None) -> Path | None:
    if name is None:
        return None
    if name.startswith("@"):
        return parse_path(f"case.{name}")
    if name.startswith("data.@"):
        return parse_path("case" + name.removeprefix("data"))
    return parse_path(name) if split(name)[0] in (*ROOTS, TURN) else None


def _placeholder_value(name: str, path: Path | None, scope: Scope, extra: Mapping[str, Value]) -> Value:
    value = path.read(scope) if path else extra.get(name)
    if value is None:
        raise Missing(f"{path.display(scope.columns) if path else name} has no value")
    return value


def map_texts(structure: Json, change: Callable[[str], Json]) -> Json:
    """Return a copy of a JSON value with `change` applied to every string in it, except dict keys."""
    if isinstance(structure, str):
        return change(structure)
    if isinstance(structure, list):
        return [map_texts(item, change) for item in structure]
    if isinstance(structure, dict):
        return {key: map_texts(item, change) for key, item in structure.items()}
    return structure


def texts_in(structure: Json) -> Iterator[str]:
    if isinstance(structure, str):
        yield structure
    elif isinstance(structure, list | dict):
        for item in structure.values() if isinstance(structure, dict) else structure:
            yield from texts_in(item)
