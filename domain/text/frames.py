"""Recognizes the frames of a streamed reply, such as server-sent events or JSON lines, by their text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

_SSE_START = re.compile(r"\s*+(?>(?:event|id|retry)?:[^\r\n]*+[\r\n]++)*+data:")
_NOT_AN_SSE_FIELD = re.compile(r"^(?!(?:data|event|id|retry)?:|[ \t]*$)", re.MULTILINE)
_PART = r'(?:[03g]:"|[28]:\[|[14-79a-fh-k]:\{)[^\n]*+\n++'
_DATA_STREAM = re.compile(rf"{_PART}(?:{_PART}|(?:\w(?::[^\n]*+)?)?\Z)")
_OBJECT_START = re.compile(r"\s*+(?=\{)")


def is_sse(text: str) -> bool:
    """True if a text has at least one whole server-sent event, and nothing else but a last line that may be cut."""
    if not _SSE_START.match(text):
        return False
    lines = text.replace("\r\n", "\n").lstrip().rpartition("\n")[0]
    return ("\n\n" in f"{lines}\n" or text.count("data:") > 1) and bool(lines) and not _NOT_AN_SSE_FIELD.search(lines)


def is_data_stream(text: str) -> bool:
    """True for the data stream of Vercel's AI SDK 4, whose lines are a code and a JSON value, as in `0:"Hi"`."""
    return bool(_DATA_STREAM.match(text))


def is_json_lines(text: str) -> bool:
    """True if a text starts with a JSON object, and another follows it, with or without a line break."""
    _, *rest = islice(split_objects(text), 2)
    return bool(rest) and rest[0].startswith(("{", "[DONE]"))


def is_unbroken_json_lines(text: str) -> bool:
    """True for JSON objects in a row on one line, which a stream sends and a model doesn't write."""
    return "\n" not in text.strip() and is_json_lines(text)


def split_objects(text: str) -> Iterator[str]:
    """Yield the text of each JSON object at the start of a text, and then the rest, which may be empty."""
    at, decoder = 0, json.JSONDecoder()
    with suppress(ValueError, RecursionError):
        while start := _OBJECT_START.match(text, at):
            _, at = decoder.raw_decode(text, start.end())
            yield text[start.end() : at]
    yield text[at:].strip()
