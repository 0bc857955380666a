"""The `Projection` type, for tables derived from events, and the sentinel log positions `OPEN` and `NOW`."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evaltrail.domain.events.base import Event
from evaltrail.eventstore.codec import Stored

OPEN = 2**62
"""The `valid_to` of a current revision. A revision holds from `valid_from` up to, but excluding, `valid_to`."""
NOW = OPEN - 1
"""A position later than every event, for queries about the present."""


@dataclass(frozen=True)
class Projection:
    name: str
    version: int
    """The projection's version. Increase it when `tables` or `apply` changes, so that logs rebuild when opened."""
    tables: dict[str, str]  # as SQL, because sqlite-utils can't declare `without rowid` or partial indexes
    indexes: tuple[str, ...]
    apply: Callable[[sqlite3.Connection, Sequence[Stored]], None]
    reads: tuple[type[Event], ...] = (Event,)
    """The event types that `apply` handles. A batch with no such event is skipped."""
