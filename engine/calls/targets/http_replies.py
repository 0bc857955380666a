"""Tells what an `http` target's 2xx reply is: an answer, a web page, a stream's frames, or JSON that was cut short."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from evaltrail.domain.events.runs import ReplyForm
from evaltrail.domain.text.frames import is_json_lines, is_sse
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.replies import parse_body

_JSON_LINES_TYPE = re.compile(r"ndjson|jsonl|json-lines|json-seq|stream\+json")
_SSE_FIELD = re.compile(r"^(?:data|event):|\A:", re.MULTILINE)
_JSON_START = re.compile(r'\s*+(?:\{\s*+(?:"|$)|\[\s*+(?:[\[{"\d-]|true|false|null|$)|"|$)')
_MARKUP_START = re.compile(r"\s*+<[!?a-z]", re.IGNORECASE)
_DOCUMENT_START = re.compile(r"\s*+(?:<(?:!--|\?xml).*?>\s*+)*+<(?:!doctype\s+html|html|head|body)\b", re.I | re.DOTALL)


class Chunk(NamedTuple):
    """A piece of a reply, as the network delivered it."""

    data: bytes
    seconds: float
    """The time from sending the request until this piece arrived."""


@dataclass(slots=True)
class Received:
    """How a reply arrived. Each attempt of a call overwrites it."""

    chunks: list[Chunk] = field(default_factory=list)
    status: int = 0
    media_type: str = ""
    has_length: bool = False
    """True if the server sent a Content-Length, which it can't know for a stream."""

    def is_sse(self, text: str) -> bool:
        # Some services declare an event stream, and then send bare text or JSON.
        return bool(_SSE_FIELD.search(text)) if "event-stream" in self.media_type else is_sse(text)


class Body(NamedTuple):
    output: Json
    form: ReplyForm
    text: str | None = None
    """The reply as it was sent, if it is plain text that parsing changed, as with `42.50` or `true`."""


def read_body(text: str, received: Received) -> Body:
    """Parse a reply, and find its form."""
    media_type = received.media_type
    output, is_json = parse_body(text), "json" in media_type
    if output is not text:
        if is_json or isinstance(output, str) or text.lstrip().startswith(("{", "[")):
            return Body(output, "data")
        return Body(output, "data" if media_type == "text/plain" else "text", text)
    if is_page(text, media_type):
        return Body(text, "page")
    # A model that was asked for JSON lines may answer with them, in plain text that arrives whole.
    may_be_stream = is_json or "stream" in media_type or not received.has_length
    if _JSON_LINES_TYPE.search(media_type) or received.is_sse(text) or (may_be_stream and is_json_lines(text)):
        return Body(text, "frames")
    return Body(text, "data" if is_json or media_type == "text/plain" else "text")


def is_page(text: str, media_type: str) -> bool:
    """True for HTML. The media type alone doesn't tell, since Flask, Express and PHP label any text as HTML."""
    if "html" in media_type:
        return bool(_MARKUP_START.match(text))
    return media_type != "text/plain" and bool(_DOCUMENT_START.match(text))


def is_broken_json(text: str) -> bool:
    """True if a text is empty, or begins a JSON value that it never completes. Other plain text is not broken JSON."""
    if not _JSON_START.match(text):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(text.lstrip())
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError)
    return False
