"""Small pieces of English that messages and summaries share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def runs_in_words(numbers: Sequence[int]) -> str:
    return f"run{'s' if len(numbers) > 1 else ''} {listed(numbers)}"


def operations_in_words(operations: Sequence[object], limit: int = 5) -> str:
    return f"operation{'s' if len(operations) > 1 else ''} {listed(operations, limit)}"


def byte_size(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return counted(count, "byte")


def listed(items: Sequence[object], limit: int = 5) -> str:
    """Join items as `a, b and c`. Beyond `limit` items, say how many more there are."""
    words = [str(item) for item in items[:limit]]
    if len(items) > limit:
        words.append(f"{len(items) - limit:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
