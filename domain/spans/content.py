"""Tells a span's input and output from its other attributes."""

from typing import NamedTuple

from evaltrail.domain.messages.calls import parsed_structure
from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json

_KEYS = {
    "input": (
        "gen_ai.tool.call.arguments",
        "tool_arguments",
        "gen_ai.retrieval.query.text",
        "gen_ai.input.messages",
        "input.value",
    ),
    "output": (
        "gen_ai.tool.call.result",
        "tool_response",
        "gen_ai.retrieval.documents",
        "gen_ai.output.messages",
        "output.value",
    ),
}


class SpanContent(NamedTuple):
    values: dict[str, Json]
    """The span's `input` and `output`, each only if it was recorded. The text of a JSON map or list is parsed."""
    attributes: dict[str, Json]


def content_of(span: Span) -> SpanContent:
    values, attributes = {}, dict(span["attributes"])
    for name, keys in _KEYS.items():
        if key := next((key for key in keys if key in attributes), None):
            values[name] = parsed_structure(attributes.pop(key))
    return SpanContent(values, attributes)
