"""Reads one tool call, however its fields are spelt, and notices values that might hide another."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from evaltrail.domain.messages.model import ToolCall, Unknown
from evaltrail.domain.text.jsontext import Json, loads

_NAME_KEYS = ("tool_name", "toolName", "tool", "name", "function")
ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters", "params", "kwargs"),
    *("tool_input", "tool_args", "tool_kwargs", "input_parameters"),
)
ARGUMENTS_UNKNOWN = "arguments_unknown"
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "tool_id", "id")
_WRAPPER_KEYS = ("function", "custom", "function_call", "functionCall", "toolUse", "tool_call", "toolCall")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_DEFINITION_KEYS = frozenset({"type", "function", "name", "description", "strict", "cache_control", *_SCHEMA_KEYS})

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CALL_WORD = re.compile(
    r"(?:tool|function|func|action|invocation|call)(?:call|use|name)?s?|called|invoke|args|arguments"
)
_RESULT_WORDS = ("result", "results", "response", "output", "return")
_DETAIL_WORDS = ("id", "ids", "choice", "signatures", "type", "time", "duration", "description", "status", "mode")
# These fields hold figures, settings, or a provider's copy of what the message itself says.
BOOKKEEPING = frozenset(
    {"id", "type", "status", "usage", "usage_metadata", "usageMetadata", "response_metadata", "raw", "parsed"}
    | {"logprobs"}
    | {"providerMetadata", "providerOptions", "provider_details", "timestamp", "created_at", "models_usage", "kind"}
)


def first(item: Mapping[str, Json], *keys: str) -> Json:
    """Return the value of the first of `keys` that has one. SDKs dump their unused fields as null."""
    return next((item[key] for key in keys if item.get(key) is not None), None)


def without(item: Mapping[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in item.items() if key not in keys}


def parsed(value: Json) -> Json:
    if isinstance(value, str):
        with suppress(ValueError):
            return loads(value)
    return value


def parsed_structure(value: Json) -> Json:
    """Parse a text that holds a JSON object or list. Any other text, such as `12` or `true`, stays a text."""
    return structure if isinstance(structure := parsed(value), dict | list) else value


def call_id(item: Mapping[str, Json]) -> str | None:
    found = first(item, *_ID_KEYS)
    return str(found) if found else None


def tool_name(item: Mapping[str, Json]) -> str | None:
    return next((name for key in _NAME_KEYS if isinstance(name := item.get(key), str) and name.strip()), None)


def wrapped_call(item: Mapping[str, Json]) -> dict[str, Json] | None:
    """Return the inner map of a call such as `{"function": {"name": ...}}`, or None if `item` has none."""
    return next((item[key] for key in _WRAPPER_KEYS if isinstance(item.get(key), dict)), None)


def read_call(item: Json) -> ToolCall | Unknown:
    """Read a value that is known to be a tool call. It may be just the tool's name."""
    if isinstance(item, str) and re.fullmatch(r"[\w.:/@-]+(?<![.:])(?: [\w-]+){0,7}", item):
        return ToolCall(item)
    inner = (wrapped_call(item) or item) if isinstance(item, dict) else {}
    if not (name := tool_name(inner)):
        return Unknown(item, "a call has no tool's name")
    if any(isinstance(other := inner.get(key), str) and other.strip() and other != name for key in _NAME_KEYS):
        return Unknown(item, "a call has two names")
    arguments = first(inner, *ARGUMENT_KEYS)
    arguments, unknown = {} if arguments == "" else parsed(arguments), inner.get(ARGUMENTS_UNKNOWN) is True
    return ToolCall(name.strip(), arguments, call_id(item) or call_id(inner), arguments_unknown=unknown)


def is_definition(item: Json) -> bool:
    """True if a value describes a tool that is on offer, and can't be a call of it."""
    if not isinstance(item, dict):
        return False
    tool = item["function"] if isinstance(item.get("function"), dict) else item
    if not tool_name(tool) or (item.keys() | tool.keys()) - _DEFINITION_KEYS:
        return False
    schema = first(tool, *_SCHEMA_KEYS)
    if schema:  # Llama's calls also have `parameters`, which hold the arguments.
        return isinstance(schema, dict) and ("properties" in schema or schema.get("type") == "object")
    return item.get("type") == "function" and (schema == {} or "description" in tool)


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def names_a_call(name: Json) -> bool:
    """True if a key, type or role speaks of a call, as `toolInvocations` does and `tool_call_id` doesn't."""
    words = _words(name) if isinstance(name, str) else ()
    return any(map(_CALL_WORD.fullmatch, words)) and words[-1] not in (*_RESULT_WORDS, *_DETAIL_WORDS)


def names_a_result(name: str) -> bool:
    """True if a type speaks of a tool's result, as `function_call_output` and `tool-result` do."""
    words = _words(name)
    return any(map(_CALL_WORD.fullmatch, words)) and words[-1] in _RESULT_WORDS


def possible_calls(unread: Mapping[str, Json]) -> list[Unknown]:
    """Return an Unknown for each of a map's unread fields that might be a tool call, or hold one."""
    return [
        Unknown({key: value}, f"the field {key!r} might hold a tool call")
        for key, value in unread.items()
        if _might_hold_call(key, value) or (key.endswith("steps") and value and isinstance(value, list))
    ]


def _might_hold_call(key: str, value: Json) -> bool:
    if not value or not isinstance(value, str | list | dict) or key in BOOKKEEPING:
        return False
    if names_a_call(key):
        return True
    if key.rstrip("_").endswith(("_ids", "_signatures")):  # LangChain's maps, whose keys are the ids of calls
        return False
    if isinstance(value, dict):
        if names_a_call(value.get("type")) or (tool_name(value) and value.keys() & ARGUMENT_KEYS):
            return True
        return any(_might_hold_call(*field) for field in value.items())
    return isinstance(value, list) and any(_might_hold_call("", item) for item in value)
