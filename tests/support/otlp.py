"""Builds OTLP exports in their JSON form, and sends them."""

import json
import socket
from http.client import HTTPConnection

TRACE = "ab" * 16
BEGAN = 1_767_600_000 * 10**9  # 2026-01-05T08:00:00Z


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    name = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {name: str(value) if name == "intValue" else value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(id, parent, name, attributes=None, *, trace=TRACE, start=0, seconds=1, **more):
    """Return a span. Its id and its parent's may be given as numbers."""
    id, parent = (f"{each:016x}" if isinstance(each, int) else each for each in (id, parent))
    times = {"startTimeUnixNano": start, "endTimeUnixNano": start + seconds}
    own = {"traceId": trace, "spanId": id, "parentSpanId": parent or "", "name": name}
    own |= {key: str(BEGAN + int(time * 10**9)) for key, time in times.items()}
    return own | {"attributes": pairs(attributes or {})} | more


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def agent_spans(question, *, trace=TRACE, parent=None):
    """Return the spans of an agent that looks the question up and answers, in the order in which they end."""
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}
    tool |= {"gen_ai.tool.call.arguments": json.dumps({"q": question}), "gen_ai.tool.call.result": "It left."}
    model = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
    model |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
    model |= {"gen_ai.input.messages": said("user", question), "gen_ai.output.messages": said("assistant", "Done.")}
    return [
        span(2, 1, "look", tool, trace=trace, start=0.5),
        span(3, 1, "chat", model, trace=trace, start=1.5),
        span(1, parent, "agent", {"gen_ai.operation.name": "invoke_agent"}, trace=trace, seconds=3),
    ]


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "tests"}, "spans": list(spans)}]}]}


def post(port, body, path="/v1/traces", media_type="application/json", **headers):
    """Send an export, or any bytes, and return the status."""
    connection = HTTPConnection("127.0.0.1", port)
    try:
        headers = {"Content-Type": media_type} | {name.replace("_", "-"): text for name, text in headers.items()}
        connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body), headers)
        return connection.getresponse().status
    finally:
        connection.close()
