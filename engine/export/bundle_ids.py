"""Between the ids in a bundle, which are the origin's, and those of an imported run."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import RunEvent
from evaltrail.domain.text.jsontext import Json

E = TypeVar("E", bound=Event)

_NAMING_STREAMS = "stream", "suite", "case", "cases"
"""In any type of event, a field of one of these names holds the ids of streams."""


def renamed(event: E, rename: Callable[[str], str]) -> E:
    """The run's own id stays."""
    changed: dict[str, Json] = {}
    for name in _NAMING_STREAMS[isinstance(event, RunEvent) :]:
        if (ids := getattr(event, name, None)) is not None:
            changed[name] = rename(ids) if isinstance(ids, str) else list(map(rename, ids))
    return replace(event, **changed)
