"""Tells what an `http` target's 2xx reply is: an answer, a web page, a stream's frames, or JSON that was cut short."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from evaltrail.domain.events.runs import ReplyForm
from evaltrail.domain.text.frames import is_data_stream, is_json_lines, is_sse, is_unbroken_json_lines
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.replies import parse_body

_JSON_LINES_TYPE = re.compile(r"ndjson|jsonl|json-lines|json-seq|stream\+json")
_SSE_FIELD = re.compile(r"^(?:data|event):|\A:", re.MULTILINE)
_JSON_START = re.compile(r'\s*+(?:\{\s*+(?:"|$)|\[\s*+(?:[\[{"\d-]|true|false|null|$)|"|$)')
_MARKUP_START = re.compile(r"\s*+<[!?a-z]", re.IGNORECASE)
_DOCUMENT_START = re.compile(r"\s*+(?><(?:!--|\?xml).*?>\s*+)*+<(?:!doctype\s+html|html|head|body)\b", re.I | re.DOTALL)
_TEXT_TYPE = re.compile(r"^text/|json|xml")
_SIGN_IN = r"(?:sign|log)[ _-]?(?:in|on)\b"
_SIGN_IN_PAGE = re.compile(rf"type=.?password|<(?:html|body|title|h1|form|p)\b[^<>]*+>\s*+(?:please )?{_SIGN_IN}", re.I)
_SIGN_IN_LINK = re.compile(rf"<(?:a|form|meta)\s(?:[^<>]*?\b{_SIGN_IN}|[^<>]*+>\s*+{_SIGN_IN})", re.I)
_NOTICE = re.compile(
    r"(?:error:? )?(?:[45]\d\d\W{1,3})?(?:unauthori[sz]ed|unauthenticated|forbidden|(?:access|permission) denied"
    rf"|not (?:authori[sz]ed|authenticated)|(?:authentication|{_SIGN_IN}) required|please {_SIGN_IN}(?: to continue)?"
    r"|(?:session|token) expired|invalid (?:token|api key)|too many requests"
    r"|internal server error|bad gateway|service unavailable|gateway time-?out)[.!]?",
    re.I,
)
_XML_ERROR = re.compile(r"\A\s*+(?:<\?xml[^>]*+>\s*+)?<[\w:]*(?:error|exception)|<(?:\w+:)?fault\b", re.I)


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

    def is_binary(self, text: str) -> bool:
        """True if the reply is not text. Text may still have a stray byte, if it is declared as text."""
        is_undecodable = "\ufffd" in text and "\ufffd".encode() not in b"".join(chunk.data for chunk in self.chunks)
        if _TEXT_TYPE.search(self.media_type):
            return is_undecodable and "\0" in text
        return is_undecodable or "\0" in text or "amazon.eventstream" in self.media_type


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
        if is_json:
            return Body(output, "json")
        is_structure = text.lstrip().startswith(("{", "["))
        # A check on the text of JSON would miss a word whose letters are escaped.
        if isinstance(output, str) or (is_structure and "\\u" in text):
            return Body(output, "data")
        return Body(output, "data" if is_structure or media_type == "text/plain" else "text", text)
    if is_page(text, media_type) or _is_notice(text, received):
        return Body(text, "page")
    if media_type == "text/plain" and _DOCUMENT_START.match(text) and _SIGN_IN_PAGE.search(text):
        return Body(text, "plain_page")
    if received.is_binary(text) or _is_frames(text, received):
        return Body(text, "frames")
    return Body(text, "data" if is_json or media_type == "text/plain" else "text")


def _is_frames(text: str, received: Received) -> bool:
    media_type = received.media_type
    if _JSON_LINES_TYPE.search(media_type) or received.is_sse(text) or is_data_stream(text):
        return True
    # A model that was asked for JSON lines may answer with them, in plain text that arrives whole.
    may_be_stream = "json" in media_type or "stream" in media_type or not received.has_length
    return is_json_lines(text) if may_be_stream else is_unbroken_json_lines(text)


def _is_notice(text: str, received: Received) -> bool:
    """True for what a gateway sends in place of a whole page. Only its words tell it from an answer of a Flask app."""
    if "html" not in received.media_type:
        return "xml" in received.media_type and bool(_XML_ERROR.search(text))
    if not text.strip():
        return received.status == 200
    return bool(_NOTICE.fullmatch(text.strip()) or _SIGN_IN_LINK.search(text))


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
