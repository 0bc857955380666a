"""Reads the name, arguments and result of the call that a tool's span records."""

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.messages.model import ToolResult
from evaltrail.domain.messages.reading import is_message, read_messages
from evaltrail.domain.spans.attributes import recorded, recorded_text
from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json

# `tool_arguments` and `tool_response` are Pydantic AI's older names.
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input")
_RESULTS = ("gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output")
CONTENT_ATTRIBUTES = (*_ARGUMENTS, *_RESULTS, "gen_ai.input.messages", "gen_ai.output.messages")
"""The attributes that an instrumentation leaves out if its capture of content is off."""


def tool_name(span: Span) -> str:
    stated = recorded_text(span, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    return (stated or span["name"].removeprefix("execute_tool ")).strip() or "unnamed"


def tool_call_id(span: Span) -> str | None:
    stated = recorded_text(span, "gen_ai.tool.call.id", "tool_call.id", "tool.id")
    return stated or ((result := _as_tool_message(span)) and result.call_id) or None


def tool_arguments(span: Span) -> Json:
    """Return a tool's arguments, or None. They aren't a map if the span has a lone argument without its name."""
    match arguments := parsed(recorded(span, *_ARGUMENTS)):
        case {"input_str": text, "tags": _}:  # OpenLLMetry records all that LangChain's callback was given.
            return arguments.get("inputs") or parsed(text)
        case {"args": list(unnamed), "kwargs": dict(named)}:  # Decorators record the Python call.
            return [*unnamed, named] if unnamed else named
    return arguments


def tool_result(span: Span) -> Json:
    """Return what a tool returned, or None if the span doesn't record it."""
    return result.content if (result := _as_tool_message(span)) else recorded(span, *_RESULTS)


def _as_tool_message(span: Span) -> ToolResult | None:
    """Read the result of a LangChain tool, which is a whole message."""
    match result := parsed(recorded(span, *_RESULTS)):
        case {"output": inner, "kwargs": _}:
            result = inner
    messages = read_messages([result]) if is_message(result) else None
    parts = messages[0].parts if messages else ()
    return parts[0] if len(parts) == 1 and isinstance(parts[0], ToolResult) else None
