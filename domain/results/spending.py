"""Tokens and money. What a server didn't count, or has no price, is unknown rather than zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class Spending:
    replies: int
    input_tokens: int | None
    output_tokens: int | None
    """As far as the servers counted them."""
    cost: float | None
    """In US dollars. None unless that of every reply is known."""
    uncounted: int = 0
    """Replies with no count of tokens."""
    unpriced: int = 0
    """Replies of unknown cost."""
    cost_at_least: float | None = None
    """What the others cost, where only some are unpriced."""

    @property
    def known_cost(self) -> float:
        return self.cost or self.cost_at_least or 0.0

    @classmethod
    def of(cls, usage: Mapping[str, Json]) -> "Spending | None":
        """None where no model answered."""
        if not usage:
            return None
        return cls(usage.get("replies", 1), usage.get("input_tokens"), usage.get("output_tokens"), usage.get("cost"))


_SPELLINGS = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}


def reported(output: Json) -> dict[str, Json]:
    """The usage that an application states under `usage` in its output. What is no count or amount stays unknown."""
    if not isinstance(output, dict) or not isinstance(stated := output.get("usage"), dict):
        return {}
    counts = {name: stated.get(name, stated.get(other)) for name, other in _SPELLINGS.items()}
    usage: dict[str, Json] = {name: n for name, n in counts.items() if type(n) is int and 0 <= n < 2**53}
    if type(cost := stated.get("cost")) in (int, float) and 0 <= cost < 2**53:  # type: ignore[operator]
        usage["cost"] = cost
    return usage


def summed(usages: Sequence[Mapping[str, Json]]) -> dict[str, Json]:
    """Several usages as one. A usage that doesn't count its `replies` is that of one."""
    if not usages:
        return {}
    total: dict[str, Json] = {"replies": sum(usage.get("replies", 1) for usage in usages)}
    for name in ("input_tokens", "output_tokens"):
        if counts := [usage[name] for usage in usages if name in usage]:
            total[name] = sum(counts)
    if all("cost" in usage for usage in usages):
        total["cost"] = sum(usage["cost"] for usage in usages)
    return total
