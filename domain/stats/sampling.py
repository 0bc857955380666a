"""Draws seeded random samples that are the same on every machine and in every version of Python."""

import heapq
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import TypeVar

T = TypeVar("T")
SEEDS = 2**32
"""A seed is at least 0, and below this."""


def sample(items: Iterable[T], size: int, seed: int, key: Callable[[T], object] = str) -> list[T]:
    """Return the `size` items with the smallest SHA-256 of `SEED:KEY`, in that order, holding no more in memory.

    The items' order doesn't matter, a larger sample begins with a smaller one, and a new item displaces at most one.
    """
    return heapq.nsmallest(size, items, key=lambda item: sha256(f"{seed}:{key(item)}".encode()).digest())
