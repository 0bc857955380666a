"""Prints results as benchmarks/README.md shows them."""

from collections.abc import Iterable, Sequence
from statistics import median


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(headers)} |")
    print("|---" * len(headers) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def median_and_slowest(times: Sequence[float]) -> str:
    return milliseconds(median(times)) + (f" ({milliseconds(max(times))})" if len(times) > 1 else "")
