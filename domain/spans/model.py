"""The form in which a trial's trace holds a span."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from evaltrail.domain.text.jsontext import Json

LATE_SPANS_SECONDS = 2
"""How long a function's or a command's spans may take to arrive after the call has ended."""

SpanKind: TypeAlias = Literal["agent", "model", "tool", "retrieval", "embedding", "other"]


class SpanEvent(TypedDict):
    name: str
    time: float
    """Seconds since the call began."""
    attributes: dict[str, Json]


class Span(TypedDict):
    id: str
    parent: str | None
    """The id of the enclosing span. A span whose parent is not in the same list is a root."""
    name: str
    start: float
    """Seconds since the call began."""
    duration: float
    error: str | None
    """Why the span failed, or None if it didn't. It is never empty."""
    attributes: dict[str, Json]
    events: list[SpanEvent]
    unfinished: NotRequired[bool]
    """True if the span had not ended when the call did. Its `duration` then runs to the end of the call."""
    lost_attributes: NotRequired[bool]
    """True if the SDK dropped some of the span's attributes, as it does beyond its limit."""
    scope: NotRequired[str]
    """The name of the instrumentation that made the span."""
    kind: NotRequired[SpanKind]
    """What the span's attributes say that it is. This and the fields below are added before a span is stored."""
    tool: NotRequired[str]
    model: NotRequired[str]
    input_tokens: NotRequired[int]
    output_tokens: NotRequired[int]
    repeats: NotRequired[str]
    """The id of an earlier span that records the same call of a model or a tool."""
    cut: NotRequired[bool]
    """True if some of the span's attributes or events were shortened or left out."""
    turn: NotRequired[int]
    """In a conversation, the number of the turn that the span belongs to, from 1."""
