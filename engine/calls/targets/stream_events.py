"""Splits a streamed reply, such as server-sent events or JSON lines, into events with their times of arrival."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import httpx2

from evaltrail.domain.text.frames import is_data_stream, is_unbroken_json_lines, split_objects
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.calls.models.replies import parse_body
from evaltrail.engine.calls.targets.http_replies import Chunk, Received

_PART_NAMES = {"0": "text", "3": "error", "9": "tool-call", "d": "finish", "g": "reasoning"}
"""Names the parts of a data stream of Vercel's AI SDK 4 by their codes."""


class StreamEvent(NamedTuple):
    name: str
    """The event's SSE name, or else its `type` or `event` field. It is empty if it has none of them."""
    data: str
    value: Json
    """The data, parsed if it is JSON."""
    seconds: float | None
    """The time from sending the request until the event arrived, or None if that isn't known."""
    closed: bool = True
    """False if the reply ended in the event's last line, so that only its content can show whether it is whole."""
    may_be_answer: bool = True
    """False if the stream's protocol says that the event holds something else."""

    @property
    def is_json(self) -> bool:
        return self.value is not self.data


def split_events(text: str, received: Received, *, plain: bool) -> list[StreamEvent]:
    """Return a reply's events. With `plain`, a reply that has no frames is one event, timed by its first piece."""
    if received.is_sse(text):
        return list(_sse_events(received.chunks))
    if is_data_stream(text):
        return list(_data_stream_events(received.chunks))
    if plain and text and "json" not in received.media_type and not is_unbroken_json_lines(text):
        return [StreamEvent("", text, text, received.chunks[0].seconds)]
    return list(_json_events(received.chunks, text))


def _event(name: str, data: str, seconds: float | None, *, closed: bool = True) -> StreamEvent:
    value = parse_body(data)
    if not name and isinstance(value, dict):
        name = next((value[key] for key in ("type", "event", "event_type") if isinstance(value.get(key), str)), "")
    return StreamEvent(name, data, value, seconds, closed)


def _sse_events(chunks: Sequence[Chunk]) -> Iterator[StreamEvent]:
    seconds, closed = 0.0, True

    def content() -> Iterator[bytes]:
        nonlocal seconds, closed
        for chunk in chunks:
            seconds = chunk.seconds
            yield chunk.data
        # The standard drops an event that no blank line follows, but many servers end their last one so.
        closed = chunks[-1].data.endswith((b"\n", b"\r")) if chunks else True
        yield b"\n\n"

    headers = {"content-type": "text/event-stream; charset=utf-8-sig"}
    response = httpx2.Response(200, headers=headers, content=content(), request=httpx2.Request("GET", "/"))
    for event in httpx2.EventSource(response, max_event_size=None):
        yield _event("" if event.event == "message" else event.event, event.data, seconds, closed=closed)


def _json_events(chunks: Sequence[Chunk], text: str) -> Iterator[StreamEvent]:
    """Yield an event for each line. If the whole `text` is one list, as Gemini can send, yield its items."""
    whole = parse_body(text)
    if isinstance(whole, list) or (isinstance(whole, dict) and "\n" in text.strip()):
        yield from (_event("", dumps(item), None) for item in (whole if isinstance(whole, list) else [whole]))
        return
    for line, seconds, closed in _lines(chunks):
        if is_unbroken_json_lines(line):  # The time at which a line ends says nothing about its first object.
            yield from (_event("", data, None, closed=closed) for data in split_objects(line))
        else:
            yield _event("", line, seconds, closed=closed)


def _data_stream_events(chunks: Sequence[Chunk]) -> Iterator[StreamEvent]:
    for line, seconds, closed in _lines(chunks):
        code, _, data = line.partition(":")
        if len(code) > 1:  # A line that is no part, such as a traceback, is reported as an error.
            code, data = "3", line
        yield _event(_PART_NAMES.get(code, code), data, seconds, closed=closed)._replace(may_be_answer=code == "0")


def _lines(chunks: Sequence[Chunk]) -> Iterator[tuple[str, float, bool]]:
    """Yield each line, its time of arrival, and whether a line break ends it."""
    pending: list[bytes] = []
    for chunk in chunks:
        *ends, rest = chunk.data.split(b"\n")
        for end in ends:
            yield _line([*pending, end]), chunk.seconds, True
            pending = []
        pending.append(rest)
    if line := _line(pending):
        yield line, chunks[-1].seconds, False


def _line(pieces: list[bytes]) -> str:
    return b"".join(pieces).decode("utf-8-sig", "replace").strip()
