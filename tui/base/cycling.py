"""Steps through a list of choices, for the keys that show the next target, column or filter."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def next_item(items: Sequence[T], current: object, step: int = 1) -> T:
    """Return the item `step` places after `current`, wrapping around, or the first one if `current` isn't an item."""
    return items[(items.index(current) + step) % len(items) if current in items else 0]
