"""Adds up tokens and costs. If a reply's cost is missing, the total cost is unknown rather than too low."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class Spending:
    replies: int
    input_tokens: int | None
    output_tokens: int | None
    """The output tokens that servers reported, or None if none did. The same holds for `input_tokens`."""
    cost: float | None
    """The cost in US dollars, or None unless every reply's cost is known."""
    uncounted: int = 0
    """The number of replies that came without token counts."""
    unpriced: int = 0
    """The number of replies whose cost is unknown."""
    cost_at_least: float | None = None
    """The sum of the known costs in US dollars. It is None unless some replies' costs are known and others not."""

    @property
    def known_cost(self) -> float:
        return self.cost or self.cost_at_least or 0.0

    @classmethod
    def of(cls, usage: Mapping[str, Json]) -> "Spending | None":
        if not usage:
            return None
        return cls(usage.get("replies", 1), usage.get("input_tokens"), usage.get("output_tokens"), usage.get("cost"))


_ALIASES = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}


def reported_usage(output: Json) -> dict[str, Json]:
    """Return the token counts and cost under the `usage` key of a target's output, ignoring invalid values."""
    if not isinstance(output, dict) or not isinstance(stated := output.get("usage"), dict):
        return {}
    counts = {name: stated.get(name, stated.get(other)) for name, other in _ALIASES.items()}
    usage: dict[str, Json] = {name: n for name, n in counts.items() if type(n) is int and 0 <= n < 2**53}
    if type(cost := stated.get("cost")) in (int, float) and 0 <= cost < 2**53:  # type: ignore[operator]
        usage["cost"] = cost
    return usage


def sum_usages(usages: Sequence[Mapping[str, Json]]) -> dict[str, Json]:
    """Add up dicts of token counts and cost. The total has a cost only if every dict has one."""
    if not usages:
        return {}
    total: dict[str, Json] = {"replies": sum(usage.get("replies", 1) for usage in usages)}
    for name in ("input_tokens", "output_tokens"):
        if counts := [usage[name] for usage in usages if name in usage]:
            total[name] = sum(counts)
    if all("cost" in usage for usage in usages):
        total["cost"] = sum(usage["cost"] for usage in usages)
    return total


def as_one_call(usages: Sequence[Mapping[str, Json]]) -> dict[str, Json]:
    """Add up the usage of a trial's turns or steps, which count as one call. A figure that one lacks is unknown."""
    if not any(usages):
        return {}
    known = [name for name in ("input_tokens", "output_tokens", "cost") if all(name in each for each in usages)]
    return {name: sum(each[name] for each in usages) for name in known} or {"replies": 1}
