"""Translates between the ids in a bundle, which are those of the original project, and those of an imported run."""

from collections.abc import Callable
from typing import TypeVar

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import RunEvent
from evaltrail.domain.text.jsontext import Json

E = TypeVar("E", bound=Event)

_ID_FIELDS = "suite", "case", "cases"
"""The names of the event fields that hold the id of a suite, or the ids of cases."""


def map_ids(event: E, rename: Callable[[str], str]) -> E:
    """Return the event with `rename` applied to its suite, case and trial ids. The run's id is left as it is."""
    changed: dict[str, Json] = {}
    for name in _ID_FIELDS if isinstance(event, RunEvent) else ("stream", *_ID_FIELDS):
        if (ids := getattr(event, name, None)) is not None:
            changed[name] = rename(ids) if isinstance(ids, str) else list(map(rename, ids))
    return event.replace(**changed)
