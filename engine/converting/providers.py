"""Reads promptfoo's providers, in each of the forms that a configuration can give them."""

from dataclasses import dataclass, field

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted

_KEYS = {"id", "label", "config", "prompts", "transform", "delay", "env"}


@dataclass(frozen=True)
class Provider:
    id: str
    node: Node
    """The provider's settings, or its id if it has none."""

    @classmethod
    def read(cls, node: Node) -> "Provider":
        node = node.loaded()
        if isinstance(node.raw, str):
            return cls(node.raw, node)
        entries = node.entries()
        if isinstance(node["id"].raw, str):
            return cls(node["id"].raw, node)
        if len(entries) != 1:
            raise Refused("The provider has no `id`.")
        ((id, settings),) = entries.items()
        return cls(id, settings)

    @property
    def label(self) -> str | None:
        own_id = self.node["id"].raw if self.node["id"].raw != self.id else None
        return str(label) if (label := self.node["label"].raw or own_id) else None

    @property
    def config(self) -> dict[str, Node]:
        return {name: value for name, value in self.node["config"].loaded().entries().items() if value.raw is not None}

    def unknown_settings(self) -> list[str]:
        return [name for name in self.node.raw if name not in _KEYS] if isinstance(self.node.raw, dict) else []


@dataclass
class Called:
    """How a target calls one provider."""

    name: str
    kind: str
    options: dict[str, Json] = field(default_factory=dict)
    transform: list[Json] = field(default_factory=list)
    may_be_structured: bool = True
    """False if the output is always text."""
    tools: list[Json] | None = None
    templates: list[str] = field(default_factory=list)
    """The templates in its options, apart from the prompt."""
    lost: list[Unconverted] = field(default_factory=list)
