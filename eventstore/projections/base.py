"""What a projection is."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evaltrail.domain.events.base import Event
from evaltrail.eventstore.codec import Stored

OPEN = 2**62
"""The `valid_to` of a revision that still stands. A revision holds from `valid_from` up to, but not at, `valid_to`."""
NOW = OPEN - 1
"""A position past every event."""


@dataclass(frozen=True)
class Projection:
    name: str
    version: int
    """Raise it with any change to the tables or to `apply`; logs then rebuild when they are opened."""
    tables: dict[str, str]
    indexes: tuple[str, ...]
    apply: Callable[[sqlite3.Connection, Sequence[Stored]], None]
    reads: tuple[type[Event], ...] = (Event,)
    """A batch that holds none of these is not applied."""
