"""Dotted paths into a case, an output or a trace.

Users write `case.question`. That is *bound* to `case.@<column id>` before it is stored, and *unbound* to the column's
current name when it is shown, so renaming a column changes no mapping.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column, named
from evaltrail.domain.suite.trace_fields import COMPUTED, TRACE_FIELDS, trace_with
from evaltrail.domain.suite.turns import read_turns
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json, loads, valid_text
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.domain.values.typed import ModelRef, ObjectRef, ObjectSet, Value, decode, quoted

ROOTS = ("case", "output", "trace")
TURN = "turn"
"""The root of the paths that only the settings of a target with a `conversation` can read."""
TURN_FIELDS = ("message", "history", "session")
ONLY_IN_CONVERSATION = "Only a target that has a `conversation` can read a turn."
SAID = "$said"
"""A last step that gives what the user says in a list of turns, without their checks."""

_STEP = re.compile(r"""\.([^.\[\]]+)|\[("(?:[^"\\]|\\.)*")\]|\['([^']*)'\]|\[(-?\d+|\*)\]""")
_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)
_BOUND = re.compile(r"(?:(?<=\{)|(?<=\{)data\.|case\.)@(\w+)")
_FENCED = re.compile(r"```[\w-]*+(.*?)```", re.DOTALL)
_FLAT_TYPES = ("boolean", "integer", "float", "date", "timestamp")


@dataclass(frozen=True, slots=True)
class Turn:
    """What a target is told in one turn of a conversation."""

    message: str
    history: list[Json]
    """The earlier turns' messages and replies, each with a `role` and a text `content`."""
    session: str
    """An id that all the turns of one conversation share."""
    messages: list[Json]
    """The whole conversation before this turn, with the tool calls and results that the target reported."""


@dataclass(slots=True)
class Scope:
    """The data that paths can read in one trial: the case, the output and the trace."""

    columns: Mapping[str, Column]
    """The suite's columns, keyed by column id."""
    values: Mapping[str, Json]
    """The case's values as stored, by column id."""
    output: Value = None
    trace: dict[str, Value] = field(default_factory=dict)
    output_text: str | None = None
    """The reply as it was sent, if it was plain text that parsing changed, as with `42.50` or `true`."""
    is_frames: bool = False
    """True if the output is the frames of a stream that wasn't joined."""
    masked: Sequence[str] = ()
    """The names of the secrets that are masked in the output or the trace, and can't be restored."""
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    """The secrets that stand unmasked in the output or the trace, by name."""
    iteration: int = 1
    """The iteration of the trial whose target is being called."""
    turn: Turn | None = None
    """The current turn, while a target is being called in a conversation."""

    def value(self, column: str) -> Value:
        try:
            return self.columns[column].read(self.values.get(column))
        except Refused as error:
            raise Missing(f"column {self.columns[column].name!r}: {error.message}") from None


@dataclass(frozen=True, slots=True)
class Path:
    root: str
    column: str | None = None
    """The id of the column that the path reads, if it starts with `case.COLUMN`."""
    steps: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.root + (f".@{self.column}" if self.column else "") + "".join(map(_step_text, self.steps))

    def read(self, scope: Scope) -> Value:
        """Return the value at this path, or None for an empty cell. Raises Missing for an absent key or a bad cell."""
        if self.column:
            start = scope.value(self.column)
        elif self.root == "case":
            start = {column.name: scope.value(column.id) for column in scope.columns.values()}
        elif self.root == "output":
            start = scope.output
        elif self.root == TURN:
            start = {name: getattr(scope.turn, name) for name in TURN_FIELDS} if scope.turn else {}
        else:
            start = trace_with(self.steps, scope.trace) if self.steps else scope.trace
        try:
            return walk(start, self.steps) if self.steps else start
        except Missing as missing:
            raise Missing(f"{self.display(scope.columns)}: {missing}") from None

    def display(self, columns: Mapping[str, Column]) -> str:
        return unbind(str(self).removesuffix(f".{SAID}"), {id: column.name for id, column in columns.items()})


def _step_text(step: str) -> str:
    plain = step and step == step.strip() and not re.search(r"^@|[.\[\]{}\n]", step)
    return f".{step}" if plain else f"[{json.dumps(step, ensure_ascii=False)}]"


def split(text: str) -> tuple[str, ...]:
    """Split a path such as `output.docs[0]` into `("output", "docs", "0")`. Raises Refused for bad syntax."""
    text = text.strip()
    first = re.split(r"[.\[]", text, maxsplit=1)[0]
    steps, at = [first], len(first)
    while at < len(text):
        found = _STEP.match(text, at)
        try:
            if not found or len(steps) > MAX_DEPTH:
                raise ValueError
            steps.append(loads(found[2]) if found[2] else found[found.lastindex or 0])
        except ValueError:
            hint = 'Write it like case.question, output.docs.0.text or case["a.b"].'
            raise Refused(f"{quoted(text)} is not a path.", hint) from None
        at = found.end()
    return tuple(steps)


@lru_cache(maxsize=4096)
def parse_path(bound: str) -> Path:
    root, *steps = split(bound)
    if root == "case" and steps:
        return Path(root, steps[0].removeprefix("@"), tuple(steps[1:]))
    return Path(root, None, tuple(steps))


def column_ids(columns: Sequence[Column]) -> dict[str, str]:
    """Return the columns' ids by name. A renamed column also has the old name that files and code still use."""
    return {each.field: each.id for each in columns if each.field} | {each.name: each.id for each in columns}


def bind_path(text: str, columns: Sequence[Column], roots: Collection[str] = ROOTS) -> str:
    """Convert a user's path to its stored form, which has the column's id in place of its name. Refuses a bad path."""
    root, *steps = split(valid_text(text))
    if root not in roots:
        meant = any(column.name == root for column in columns)
        full = f"case.{text.strip()}"
        hint = f"Did you mean {full!r}?" if meant else f"Here a path starts with {' or '.join(roots)}."
        hint = ONLY_IN_CONVERSATION if root == TURN and not meant else hint
        raise Refused(f"{quoted(text)} is not a path that can be read here.", hint)
    if root == "trace" and steps and steps[0] not in (*TRACE_FIELDS, COMPUTED):
        raise unknown("trace field", steps[0], TRACE_FIELDS)
    if root == TURN and (steps[0] if steps else "") not in TURN_FIELDS:
        raise unknown("field of a turn", "".join(steps[:1]), TURN_FIELDS)
    if root != "case" or not steps:
        return str(Path(root, None, tuple(steps)))
    with within(text):
        column = named(columns, steps[0], "column")
        if steps[1:] and column.type in _FLAT_TYPES:
            raise Refused(f"Column {column.name!r} is of type {column.type}, which has nothing inside it.")
    return str(Path(root, column.id, tuple(steps[1:])))


def unbind(bound: str, names: Mapping[str, str]) -> str:
    """Convert a stored path or template to the form that users write, with column names in place of ids."""

    def name(found: re.Match[str]) -> str:
        if found[1] not in names:
            return found[0]
        step = _step_text(names[found[1]])
        bare = found[0].startswith("@") and step.startswith(".") and step[1:] not in (*ROOTS, "env")
        return step[1:] if bare else (found[0].partition(".@")[0] if ".@" in found[0] else "case") + step

    return _BOUND.sub(name, bound)


def columns_in(bound: str) -> set[str]:
    """Return the ids of the columns that a stored path or template mentions."""
    return set(_BOUND.findall(bound))


def json_in(text: str) -> Value:
    """Parse text that is JSON or has JSON in a Markdown fence, after any leading thought. Raises ValueError if not."""
    with suppress(ValueError):
        return decode(loads(text))
    answer = split_thought(text).answer or ""
    try:
        return decode(loads(answer))
    except ValueError:
        for fenced in _FENCED.finditer(answer):
            with suppress(ValueError):
                return decode(loads(fenced[1]))
        raise


def walk(value: Value, steps: Sequence[str]) -> Value:
    for index, step in enumerate(steps):
        if step == SAID:
            return _said_in(value)
        value = _as_container(value, step)
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step == "*":
            rest = steps[index + 1 :]
            found = [walk(item, rest) for item in value]
            return [item for inner in found for item in inner] if "*" in rest else found
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            raise Missing(f"there is no {step!r} in {quoted(value)}")
    return value


def _said_in(turns: Value) -> Value:
    try:
        return [turn.say for turn in read_turns(turns)]
    except ValueError as error:
        raise Missing(str(error)) from None


def _as_container(value: Value, step: str) -> Value:
    if isinstance(value, str):
        try:
            value = json_in(value)
        except ValueError:
            problem = "is not JSON" if split_thought(value).thought is None else "has no JSON after its thought"
            raise Missing(f"there is no {step!r} in {quoted(value)}, which {problem}") from None
    return opened(value)


def opened(value: Value) -> Value:
    """Return an object, an object set or a model as the map or list that paths lead into, and others as they are."""
    if isinstance(value, ObjectRef):
        return {"key": value.key} | value.properties
    if isinstance(value, ObjectSet):
        return list(value.objects)
    if isinstance(value, ModelRef):
        return {"name": value.name, "params": value.params}
    return value
