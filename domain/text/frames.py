"""Recognizes the frames of a streamed reply, which are server-sent events or JSON lines, by their text."""

import re
from contextlib import suppress

from evaltrail.domain.text.jsontext import loads

_SSE_START = re.compile(r"\s*+(?:(?:event|id|retry)?:[^\r\n]*+[\r\n]++)*+data:")
_NOT_AN_SSE_FIELD = re.compile(r"^(?!(?:data|event|id|retry)?:|[ \t]*$)", re.MULTILINE)
_JSON_LINES_START = re.compile(r"\s*+(\{[^\n]*+)\n\s*+(?:\{|\[DONE\])")


def is_sse(text: str) -> bool:
    """True if a text has at least one whole server-sent event, and nothing else but a last line that may be cut."""
    if not _SSE_START.match(text):
        return False
    lines = text.replace("\r\n", "\n").lstrip().rpartition("\n")[0]
    return ("\n\n" in f"{lines}\n" or text.count("data:") > 1) and bool(lines) and not _NOT_AN_SSE_FIELD.search(lines)


def is_json_lines(text: str) -> bool:
    """True if a text's first line is a JSON object, and another follows it."""
    if start := _JSON_LINES_START.match(text):
        with suppress(ValueError):
            return isinstance(loads(start[1]), dict)
    return False
