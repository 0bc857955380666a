"""Tokens and money. What a server didn't count, or has no price, is unknown rather than zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaltrail.domain.jsontext import Json


@dataclass(frozen=True)
class Spending:
    replies: int
    input_tokens: int | None
    output_tokens: int | None
    """As far as the servers counted them."""
    cost: float | None
    """In US dollars. None unless that of every reply is known."""

    @classmethod
    def of(cls, usage: Mapping[str, Json]) -> "Spending | None":
        """None where no model answered."""
        if not usage:
            return None
        return cls(usage.get("replies", 1), usage.get("input_tokens"), usage.get("output_tokens"), usage.get("cost"))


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
