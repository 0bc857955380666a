"""Reads the blocks of a message's content, and the items of OpenAI's Responses API, which are much alike."""

from evaltrail.domain.messages.calls import (
    ARGUMENT_KEYS,
    call_id,
    first,
    names_a_call,
    names_a_result,
    possible_calls,
    read_call,
    tool_name,
    without,
    wrapped_call,
)
from evaltrail.domain.messages.model import Other, Part, Text, Thought, ToolCall, ToolResult, Unknown
from evaltrail.domain.text.jsontext import Json

UNKNOWN_SHAPE = "this is not a message, block or call of any known format"

_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_THOUGHT_TYPES = ("thinking", "redacted_thinking", "reasoning", "redacted-reasoning", "thought")
_RESULT_TYPES = ("tool-error", "program_output", "retry-prompt")
_CALL_TYPES = ("function", "custom", "tool", "function_call", "tool_call", "tool-call", "tool_use", "tool-invocation")
_PROMPT_TYPES = ("system-prompt", "user-prompt", "retry-prompt")
_OTHER_TYPES = frozenset(
    {"image", "image_url", "input_image", "audio", "input_audio", "output_audio", "video", "file", "input_file"}
    | {"document", "document_url", "text-plain", "blob", "uri", "container_upload", "search_result", "reference"}
    | {"citation", "citable", "source", "source-url", "source-document", "cache", "step-start", "compaction"}
    | {"mcp_list_tools", "mcp_tool_listing", "mcp_approval_response", "tool-approval-request", "tool-approval-response"}
)
# Gemini and Bedrock have no `type`: a block's one filled key says what it is.
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "tool_response", "toolResponse")
_OTHER_KEYS = (
    *("inline_data", "inlineData", "file_data", "fileData", "image", "document", "video", "audio"),
    *("cachePoint", "guardContent", "citationsContent", "searchResult"),
)
# The items of the Responses API for its built-in tools have no name, only a type such as `web_search_call`.
_BUILT_IN_TOOLS = (
    *("web_search", "file_search", "tool_search", "code_interpreter", "image_generation"),
    *("computer", "shell", "local_shell", "apply_patch"),
)
_OUTPUT_KEYS = ("output", "outputs", "result", "results", "response", "content")


def block_type(block: dict[str, Json]) -> str | None:
    found = first(block, "part_kind", "block_type", "type")
    return None if found is None else str(found)


def read_block(block: Json) -> list[Part]:
    """Read one block. It gives several parts if, for example, it holds both a call and its result."""
    if isinstance(block, str):
        return [Text(block)]
    if not isinstance(block, dict):
        return [Unknown(block, "a block is neither text nor a map")]
    kind = block_type(block)
    return _untyped(block) if kind is None else _typed(kind, block)


def read_result(item: dict[str, Json]) -> ToolResult:
    failed = item.get("is_error") or item.get("isError") or item.get("status") == "error"
    return ToolResult(first(item, *_OUTPUT_KEYS, "error"), call_id(item), tool_name(item), bool(failed))


def _typed(kind: str, block: dict[str, Json]) -> list[Part]:
    if kind in _TEXT_TYPES and isinstance(text := first(block, "text", "content", "refusal"), str):
        return [Text(text), *possible_calls(block)]
    if kind in _THOUGHT_TYPES:
        return [Thought(_thought_text(block))]
    if kind in _PROMPT_TYPES and not tool_name(block):
        return [Text(content) if isinstance(content := block.get("content"), str) else Other(content)]
    if kind in _OTHER_TYPES:
        return [Other(block)]
    if kind.startswith("data-"):
        return [Other(block), *possible_calls(block)]
    # In the Vercel AI SDK's UI messages, a call's type holds its tool's name.
    if kind.startswith("tool-") and "state" in block and not tool_name(block):
        return _call_and_result(block | {"name": kind.removeprefix("tool-")})
    if kind in _RESULT_TYPES or names_a_result(kind):
        return [read_result(block)]
    if kind.endswith("_call") and (tool := kind.removesuffix("_call")) in _BUILT_IN_TOOLS:
        details = without(block, "type", "id", "call_id", "status", *_OUTPUT_KEYS)
        arguments = first(block, "action", "operation", "arguments")
        if not isinstance(arguments, dict):
            arguments = {key: value for key, value in details.items() if value is not None}
        return [ToolCall(tool, arguments, call_id(block))]
    has_arguments = any(key in block for key in ARGUMENT_KEYS)
    if kind in _CALL_TYPES or (names_a_call(kind) and has_arguments) or (tool_name(block) and "arguments" in block):
        return _call_and_result(inner if isinstance(inner := block.get("toolInvocation"), dict) else block)
    return [Unknown(block, f"the type {kind!r} is unknown")]


def _untyped(block: dict[str, Json]) -> list[Part]:
    if wrapped_call(block):
        return _call_and_result(block)
    if isinstance(result := first(block, *_RESULT_KEYS), dict):
        return [read_result(result)]
    if isinstance(code := first(block, "executable_code", "executableCode"), dict):
        return [ToolCall("code_execution", code)]
    if result := first(block, "code_execution_result", "codeExecutionResult"):
        return [ToolResult(result, name="code_execution")]
    has_arguments = any(key in block for key in ARGUMENT_KEYS)
    if "content" in block and first(block, "call_id", "tool_use_id", "tool_call_id") and not has_arguments:
        return [read_result(block)]
    if tool_name(block) and (has_arguments or not block.keys() & {"content", "text", "message"}):
        unread = without(block, "tool", "tool_name", "toolName", "function", *ARGUMENT_KEYS, *_OUTPUT_KEYS)
        return [*_call_and_result(block), *possible_calls(unread)]
    if isinstance(text := block.get("text"), str) and not tool_name(block):
        return [Thought(text) if block.get("thought") else Text(text), *possible_calls(block)]
    if first(block, "reasoningContent", "thinking", "thought_signature", "thoughtSignature"):
        return [Thought(_thought_text(block)), *possible_calls(block)]
    if first(block, *_OTHER_KEYS):
        return [Other(block), *possible_calls(block)]
    return [Unknown(block, UNKNOWN_SHAPE)]


def _call_and_result(block: dict[str, Json]) -> list[Part]:
    call, output = read_call(block), first(block, "output", "result", "tool_output")
    if isinstance(call, Unknown) or output is None:
        return [call]
    return [call, ToolResult(output, call.id, call.name)]


def _thought_text(value: Json) -> str:
    if isinstance(value, dict):
        keys = ("thinking", "reasoning", "text", "summary", "content", "reasoningContent", "reasoningText")
        value = [value.get(key) for key in keys]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_thought_text, value)))
    return value if isinstance(value, str) else ""
