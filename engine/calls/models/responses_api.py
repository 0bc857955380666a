"""Translates between OpenAI's Responses API and chat completions, which is the form that all other code uses."""

from collections.abc import Iterator

from evaltrail.domain.suite.request_params import TOKEN_LIMITS
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.engine.calls.models.replies import Message, UnusableReply, check_ending, error_text, read_turn

_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
_BOOKKEEPING = ("_output", "mcp_list_tools", "compaction")
"""How the types of those output items end that are neither the model's words nor its calls."""
_ITEM_FIELDS = ("type", "id", "call_id", "status", "name", "output", "result", "results", "outputs")


def to_responses(request: dict[str, Json]) -> dict[str, Json]:
    """Return a chat completion request as a request to /responses. Fields that it doesn't know stay as they are."""
    sent: dict[str, Json] = {"store": False}  # Unlike chat completions, responses are kept by the provider by default.
    for name, value in request.items():
        if name not in ("messages", *_NESTED):
            sent["max_output_tokens" if name in TOKEN_LIMITS else name] = value
    for name, (outer, inner) in _NESTED.items():
        if name in request:
            others = sent[outer] if isinstance(sent.get(outer), dict) else {}
            sent[outer] = others | {inner: _flattened(request[name])}
    if isinstance(tools := sent.get("tools"), list):
        sent["tools"] = list(map(_flattened, tools))
    match sent.get("tool_choice"):
        case {"type": str(type), "function": dict(named)} | {"type": str(type), "custom": dict(named)}:
            sent["tool_choice"] = {"type": type, **named}
    return sent | {"input": [item for message in request["messages"] for item in _items(message)]}


def _flattened(setting: Json) -> Json:
    """Turn a tool or format such as `{type: function, function: {name}}` into `{type: function, name}`."""
    match setting:
        case {"type": str(type)} if isinstance(setting.get(type), dict):
            # Without `strict`, chat completions are lax, but responses make a tool's optional arguments required.
            return {"type": type} | ({} if type == "custom" else {"strict": False}) | setting[type]
    return setting


def _items(message: dict[str, Json]) -> Iterator[Json]:
    role, content, calls = message["role"], message.get("content"), message.get("tool_calls") or []
    if isinstance(content, list) and content and all(isinstance(part, dict) and "type" in part for part in content):
        content = [_part(part, role) for part in content]
    else:
        content = "" if content is None else as_text(content)
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": content}
    elif content or not calls:
        yield {"role": role, "content": content}
    for call in calls if isinstance(calls, list) else [calls]:
        match call:
            case {"function": dict(function)}:
                called = {"name": function.get("name"), "arguments": as_text(function.get("arguments") or {})}
                yield {"type": "function_call", "call_id": call.get("id"), **called}
            case _:
                yield call  # The server says what is wrong with it.


def _part(part: dict[str, Json], role: Json) -> Json:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} | (str() as url) as image}:
            detail = image.get("detail", "auto") if isinstance(image, dict) else "auto"
            return {"type": "input_image", "image_url": url, "detail": detail}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def read_response(body: Json, token_limit: Json) -> Message:
    """Read a reply from /responses to a request with this `max_output_tokens`. Raises UnusableReply."""
    match body:
        case {"error": error} if error:
            raise UnusableReply(f"The server answered with an error: {error_text(body)}.")
        case {"output": list(items)} if all(isinstance(item, dict) for item in items):
            pass
        case _:
            problem = f"The reply is not one of the Responses API: {error_text(body)}."
            raise UnusableReply(f"{problem} Check the connection's base URL and `api`.")
    match body:
        case {"incomplete_details": {"reason": str(reason)}}:
            check_ending(reason, body["incomplete_details"])
        case {"usage": {"output_tokens": int(written)}} if written == token_limit:
            check_ending("length", None)  # Ollama calls a reply completed even if the limit ended it.
    check_ending(body.get("status"), body.get("status"))
    has_answer = any(item.get("type") == "message" and item.get("phase") != "commentary" for item in items)
    content: list[Json] = []
    calls = []
    for item in items:
        match item:
            case {"type": "message", "content": list(parts)}:
                check_ending(item.get("status"), item.get("status"))
                is_aside = has_answer and item.get("phase") == "commentary"
                content += [{"type": "thinking", "thinking": parts}] if is_aside else parts
            case {"type": "reasoning"}:
                content.append({"type": "thinking", "thinking": item.get("content") or item.get("summary")})
            case {"type": str(type)} if type.endswith(("_call", "_approval_request")):
                calls.append(_tool_call(item))
            case {"type": str(type)} if type.endswith(_BOOKKEEPING):
                pass
            case _:
                raise UnusableReply(f"The reply holds an item that is not understood: {quoted(item, 200)}.")
    return read_turn({"content": content, "tool_calls": calls})


def _tool_call(item: dict[str, Json]) -> Json:
    """Return an item as a chat completion's tool call. A built-in tool is named by its type, such as `web_search`."""
    id = item.get("call_id") or item.get("id")
    if item["type"] == "custom_tool_call":
        return {"id": id, "type": "custom", "custom": {"name": item.get("name"), "input": item.get("input")}}
    if "arguments" in item or item["type"] == "function_call":
        arguments = item.get("arguments")
    else:
        arguments = dumps({key: value for key, value in item.items() if key not in _ITEM_FIELDS})
    name = item.get("name", None if item["type"] == "function_call" else item["type"].removesuffix("_call"))
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
