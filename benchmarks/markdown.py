"""Prints results as benchmarks/README.md shows them."""

from collections.abc import Iterable, Sequence


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(headers)} |")
    print("|---" * len(headers) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
