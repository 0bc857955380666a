"""Puts exported spans on one timeline."""

from collections import defaultdict
from collections.abc import Sequence

from evaltrail.domain.spans.model import Span, SpanEvent
from evaltrail.domain.spans.otlp import NANOSECONDS, Exported

_MILLISECOND = 10**6
_MAX_DEPTH = 200


def timed_from(origin: int, exported: Sequence[Exported]) -> list[Span]:
    """Return the spans in the order of their starts, in seconds since `origin`. Give them in the order of export."""
    refined = _refined_starts(exported)
    spans: list[Span] = []
    for each in exported:
        stated = (each.began - origin) / NANOSECONDS
        events: list[SpanEvent] = [{**event, "time": round(stated + event["time"], 6)} for event in each.span["events"]]
        start = (refined.get((each.trace, each.span["id"]), each.began) - origin) / NANOSECONDS
        spans.append({**each.span, "start": round(start, 6), "events": events})
    return sorted(spans, key=lambda span: span["start"])


def _refined_starts(exported: Sequence[Exported]) -> dict[tuple[str, str], int]:
    """Return when each span began, by its trace and id.

    The JavaScript SDK rounds a start down to the millisecond, so steps that ran in turn would seem to overlap or to
    swap places. Within that millisecond, a span is taken to begin after its parent, and after the step before it ended.
    """
    ids = {(each.trace, each.span["id"]) for each in exported}
    children: defaultdict[tuple[str, str] | None, list[Exported]] = defaultdict(list)
    for each in sorted(exported, key=lambda each: each.began):
        parent = each.trace, each.span["parent"] or ""
        children[parent if parent in ids else None].append(each)
    starts: dict[tuple[str, str], int] = {}

    def place(parent: tuple[str, str] | None, parent_start: int, depth: int) -> int:
        """Place the spans inside a parent, and return when the last of them ended."""
        ended = latest = 0
        for each in children[parent] if depth < _MAX_DEPTH else ():
            limit = each.began if each.began % _MILLISECOND else each.began + _MILLISECOND
            id = each.trace, each.span["id"]
            start = starts[id] = max([each.began, *(time for time in (parent_start, ended) if time < limit)])
            ended = max(start + round(each.span["duration"] * NANOSECONDS), place(id, start, depth + 1))
            latest = max(latest, ended)
        return latest

    place(None, 0, 0)
    return starts
