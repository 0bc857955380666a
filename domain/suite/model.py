"""Immutable models of a suite and a case. They refer to columns, targets and evaluators by id, never by name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, TypeAlias, TypeVar

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import convert
from evaltrail.domain.values.typed import Value, decode, split_convention


@dataclass(frozen=True)
class Column:
    id: str
    name: str
    type: str = "string"
    format: str | None = None
    field: str | None = None
    """The column's name in data files, if that differs from `name`. It keeps sources working after a rename."""

    def read(self, stored: Json) -> Value:
        return convert(stored, self.type, self.format)

    def read_leniently(self, stored: Json) -> Value:
        """Parse a stored value to the column's type. If it doesn't fit, return it as entered, so it can be shown."""
        try:
            return self.read(stored)
        except Refused:
            return decode(split_convention(stored)[0])


@dataclass(frozen=True)
class Source:
    id: str
    name: str
    options: dict[str, Json] = field(default_factory=dict)
    """The settings that say which file or query the source reads, and which field is each row's key."""
    columns: dict[str, Json] | None = None
    """Where in the source each column's values come from, by column id. If None, fields match columns by name."""


@dataclass(frozen=True)
class Connection:
    id: str
    name: str
    base_url: str | None = None
    api_key_env: str | None = None
    prices: dict[str, dict[str, float]] = field(default_factory=dict)
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    api: str | None = None
    """The API for chat requests: "chat" or "responses". None means chat, unless the URL ends in /responses."""
    headers: dict[str, str] = field(default_factory=dict)
    params: dict[str, Json] = field(default_factory=dict)
    """The default fields of each request, which a target's or judge's own `params` override."""


@dataclass(frozen=True)
class Target:
    id: str
    name: str
    kind: str
    options: dict[str, Json] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    messages: str | None = None
    answer: str | None = None
    """The path that evaluators read for `actual` unless they say otherwise, or None for the whole output."""
    conversation: dict[str, Json] | None = None
    """The `turns`, `user` and `max_turns` of a target that is called once for each turn of a conversation."""
    transform: Json = None
    """The step or steps that change each output before it is stored, as the user wrote them."""

    @property
    def user(self) -> dict[str, Json]:
        """The settings of the conversation's simulated user. They are empty if there is none."""
        return dict((self.conversation or {}).get("user") or {})


@dataclass(frozen=True)
class Evaluator:
    id: str
    name: str
    kind: str
    options: dict[str, Json] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    targets: list[str] | None = None
    """The ids of the targets that the evaluator scores, or None for all targets."""
    when: str | None = None
    per_target: dict[str, dict[str, dict[str, Json]]] = field(default_factory=dict)
    """The `inputs` and `options` that override the evaluator's own, by target id."""
    extract: dict[str, str] = field(default_factory=dict)
    objectives: dict[str, Json] = field(default_factory=dict)
    transform: Json = None
    """The step or steps that change `actual` before it is scored, as the user wrote them."""

    def scores(self, target: str) -> bool:
        return self.targets is None or target in self.targets


@dataclass(frozen=True)
class CheckGroup:
    """The checks that share a name, or have none and share a kind, among all the cases of one run."""

    id: str
    name: str
    uses: list[dict[str, Json]]
    """Each distinct `kind` among the checks, with its `prompt_version` and the `options` that say what it calls."""
    objectives: dict[str, Json] | None
    """The objectives that all the checks have, or None if they differ."""
    columns: list[str]
    """The ids of the columns that any of the checks names."""

    def evaluators(self) -> list[Evaluator]:
        """Return an evaluator for each entry of `uses`. It lacks the options that are particular to one case."""
        objectives = self.objectives or {}
        return [Evaluator(self.id, self.name, use["kind"], use["options"], objectives=objectives) for use in self.uses]


@dataclass(frozen=True)
class Gate:
    min_pass_rate: float | None = None
    metrics: dict[str, Json] = field(default_factory=dict)
    """The objectives that metrics' means must meet, keyed by `<evaluator id>.<metric>`."""


Part: TypeAlias = Column | Source | Connection | Target | Evaluator
Section: TypeAlias = Literal["columns", "sources", "connections", "targets", "evaluators"]
SECTIONS: dict[Section, type[Part]] = {
    "columns": Column,
    "sources": Source,
    "connections": Connection,
    "targets": Target,
    "evaluators": Evaluator,
}
P = TypeVar("P", bound=Part)


def section_of(part: Part) -> Section:
    return next(section for section, kind in SECTIONS.items() if isinstance(part, kind))


def option_sets(part: Target | Evaluator) -> list[dict[str, Json]]:
    """Return a target's or evaluator's own options, followed by each set of an evaluator's per-target options."""
    overlays = part.per_target.values() if isinstance(part, Evaluator) else ()
    return [part.options, *(overlay.get("options", {}) for overlay in overlays)]


def calls_user_function(part: Target | Evaluator) -> bool:
    """True if the target or evaluator has the option `function`, and so passes its parameters to the user's code."""
    return any("function" in options for options in option_sets(part))


def runs_user_code(part: Target | Evaluator) -> bool:
    """True if a target or evaluator has a function, inline code or a transform. These read columns by name."""
    return bool(part.transform) or any(options.keys() & {"function", "code"} for options in option_sets(part))


def named(parts: Sequence[P], name: str, noun: str) -> P:
    for part in parts:
        if part.name == name:
            return part
    raise unknown(noun, name, (part.name for part in parts))


@dataclass(frozen=True)
class Suite:
    id: str
    name: str
    archived: bool = False
    columns: tuple[Column, ...] = ()
    sources: tuple[Source, ...] = ()
    connections: tuple[Connection, ...] = ()
    targets: tuple[Target, ...] = ()
    evaluators: tuple[Evaluator, ...] = ()
    gate: Gate = field(default_factory=Gate)
    output: dict[str, Json] | None = None
    base: dict[str, Json] | None = None
    """What the suite file said when it was last applied, in the form of `settings()`."""
    judge: dict[str, Json] | None = None
    """The default `connection`, `model` and `params` of the evaluators and checks that ask a chat model."""
    check_groups: tuple[CheckGroup, ...] = ()
    """The groups of the cases' checks. They are no setting, and only the suite of a run has them."""

    def evaluators_and_checks(self) -> list[Evaluator]:
        """Return the suite's evaluators, then those that stand for a run's checks, to tell what the run calls."""
        return [*self.evaluators, *self.group_evaluators()]

    def group_evaluators(self) -> list[Evaluator]:
        """Return the evaluators that stand for a run's groups of checks."""
        return [each for group in self.check_groups for each in group.evaluators()]

    def parts(self, section: Section) -> tuple[Part, ...]:
        parts: tuple[Part, ...] = getattr(self, section)
        return parts

    def all_parts(self) -> Iterator[Part]:
        for section in SECTIONS:
            yield from self.parts(section)

    def part(self, id: str) -> Part | None:
        return next((part for part in self.all_parts() if part.id == id), None)

    def with_parts(self, section: Section, parts: Iterable[Part]) -> "Suite":
        changed: dict[str, Json] = {section: tuple(parts)}
        return replace(self, **changed)

    def with_part(self, part: Part) -> "Suite":
        """Return the suite with a column, target, evaluator, etc. added. It replaces any that has the same id."""
        section = section_of(part)
        return self.with_parts(section, ({old.id: old for old in self.parts(section)} | {part.id: part}).values())

    def without_part(self, id: str) -> "Suite":
        part = self.part(id)
        section = section_of(part) if part else "columns"
        return self.with_parts(section, (old for old in self.parts(section) if old.id != id))

    def columns_by_id(self) -> dict[str, Column]:
        return {column.id: column for column in self.columns}

    def names(self) -> dict[str, str]:
        """Return the name of each column, source, connection, target, evaluator and group of checks, by id."""
        return {part.id: part.name for part in self.all_parts()} | {each.id: each.name for each in self.check_groups}

    def settings(self) -> dict[str, Json]:
        """Return the suite as nested maps keyed by id, which is the form that merges and diffs work on."""
        sections: dict[str, Json] = {
            section: {part.id: settings_of(part) for part in self.parts(section)} for section in SECTIONS
        }
        return {
            "name": self.name,
            "archived": self.archived,
            **sections,
            "order": {section: list(parts) for section, parts in sections.items()},
            "gate": asdict(self.gate),
            "output": self.output,
            "judge": self.judge,
        }

    @classmethod
    def from_settings(cls, id: str, settings: dict[str, Json], base: dict[str, Json] | None = None) -> "Suite":
        sections: dict[str, Json] = {}
        for section, part in SECTIONS.items():
            order = dict.fromkeys([*settings["order"][section], *settings[section]])
            sections[section] = tuple(part(key, **settings[section][key]) for key in order if key in settings[section])
        own = {key: settings[key] for key in ("name", "archived", "output", "judge")}
        return cls(id, gate=Gate(**settings["gate"]), base=base, **own, **sections)


def settings_of(part: Part) -> dict[str, Json]:
    """Return a part's fields apart from its id. The values are the part's own, so don't change them."""
    # A part without a transform keeps the settings that earlier releases stored for it.
    return {key: value for key, value in vars(part).items() if key != "id" and (key, value) != ("transform", None)}


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    suite: str
    name: str
    values: dict[str, Json]
    """The case's values as the user entered them, by column id."""
    must_pass: bool = False
    source: str | None = None
    """The id of the source that the case comes from, if any. Such a case is read-only."""
    key: str | None = None
    """The key that identifies the case's row in the file or query that it came from."""
    checks: list[dict[str, Json]] = field(default_factory=list)
    """The evaluators that only this case has, as `checks.with_ids` stores them."""

    def settings(self) -> dict[str, Json]:
        """Return the case's editable fields, in the form that merges and diffs work on."""
        return {"name": self.name, "values": self.values, "must_pass": self.must_pass, "checks": self.checks}
