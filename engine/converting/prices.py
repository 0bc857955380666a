"""Gives connections the prices that promptfoo's `cost` assertion needs, since evaltrail has no price list."""

import re
from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.nodes import Node

PRICE_SETTINGS = {"cost", "inputCost", "outputCost"}
# US dollars for a million input and output tokens, at which promptfoo 0.126 counts the most used models.
_LISTED: dict[str, tuple[float, float]] = {
    "gpt-3.5-turbo": (0.5, 1.5),
    "gpt-4": (30, 60),
    "gpt-4-turbo": (10, 30),
    "gpt-4o": (2.5, 10),
    "gpt-4o-mini": (0.15, 0.6),
    "gpt-4.1": (2, 8),
    "gpt-4.1-mini": (0.4, 1.6),
    "gpt-4.1-nano": (0.1, 0.4),
    "gpt-5": (1.25, 10),
    "gpt-5-mini": (0.25, 2),
    "gpt-5-nano": (0.05, 0.4),
    "gpt-5.1": (1.25, 10),
    "gpt-5.2": (1.75, 14),
    "gpt-5.4": (2.5, 15),
    "gpt-5.4-mini": (0.75, 4.5),
    "gpt-5.5": (5, 30),
    "o1": (15, 60),
    "o3": (2, 8),
    "o3-mini": (1.1, 4.4),
    "o4-mini": (1.1, 4.4),
    "claude-3-haiku": (0.25, 1.25),
    "claude-3-opus": (15, 75),
    "claude-3-5-haiku": (0.8, 4),
    "claude-3-5-sonnet": (3, 15),
    "claude-3-7-sonnet": (3, 15),
    "claude-haiku-4-5": (1, 5),
    "claude-sonnet-4": (3, 15),
    "claude-sonnet-4-5": (3, 15),
    "claude-sonnet-4-6": (3, 15),
    "claude-opus-4-5": (5, 25),
    "claude-opus-4-6": (5, 25),
    "claude-opus-4-7": (5, 25),
    "gemini-2.0-flash": (0.1, 0.4),
    "gemini-2.5-flash": (0.3, 2.5),
    "open-mistral-nemo": (0.15, 0.15),
    "mistral-small": (0.15, 0.6),
    "mistral-medium": (1.5, 7.5),
    "mistral-large": (0.5, 1.5),
}
_DATED = re.compile(r"-(latest|\d{8})$")


def price_of(model: str, config: Mapping[str, Node]) -> dict[str, Json] | None:
    """Return a model's price as a connection has it: the provider's own, or else the listed one."""
    listed = _LISTED.get(model) or _LISTED.get(_DATED.sub("", model)) or (None, None)
    prices = {}
    for side, usual in zip(("input", "output"), listed, strict=True):
        own = config.get(f"{side}Cost") or config.get("cost")
        prices[side] = round(own.raw * 10**6, 9) if own and isinstance(own.raw, int | float) else usual
    return None if None in prices.values() else prices
