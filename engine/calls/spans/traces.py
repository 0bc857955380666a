"""Turns the spans of one call into the trace and the usage that the log stores."""

from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.services import Services


class Traced(NamedTuple):
    trace: dict[str, Json]
    """The fields to add to the call's trace."""
    usage: dict[str, Json]


def read_spans(spans: Sequence[Span], services: Services, *, incomplete: str | None = None) -> Traced:
    """Return what a call's spans say. `incomplete` is a sentence that says why some spans may be missing."""
    trace: dict[str, Json] = {"spans": sorted(spans, key=lambda span: span["start"])}
    return Traced(trace | ({"spans_note": incomplete} if incomplete else {}), {})
