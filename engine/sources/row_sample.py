"""Draws a source's sample from its rows as they are read."""

from collections.abc import Callable, Iterable, Iterator

from evaltrail.domain.stats.sampling import sample
from evaltrail.engine.sources.spool import Row

_LEAST_BATCH = 100


def sample_rows(rows: Iterable[Row], size: int, seed: int, has_key: Callable[[], bool]) -> Iterator[Row]:
    """Yield the rows of `size` keys, in the table's order, holding about twice as many in memory.

    Without a key field, equal rows count as one, or a row that a log repeats often could fill the whole sample. With
    one, a second row with a chosen key is yielded too, so that the caller refuses it.
    """
    held: dict[str, list[tuple[int, Row]]] = {}

    def reduced() -> dict[str, list[tuple[int, Row]]]:
        return {key: held[key] for key in sample(held, size, seed)}

    for place, row in enumerate(rows):
        if len(alike := held.setdefault(row.key, [])) < (2 if has_key() else 1):
            alike.append((place, row))
        if len(held) >= size + max(size, _LEAST_BATCH):
            held = reduced()
    yield from (row for _, row in sorted(each for alike in reduced().values() for each in alike))
