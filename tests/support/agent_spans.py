"""Builds the spans of an agent by hand, and reads them as a run does."""

import json
from itertools import count
from pathlib import Path

from evaltrail.domain.suite.model import Connection, Suite
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.traces import read_spans

PRICES = {"big": {"input": 2.0, "output": 8.0, "cached_input": 0.5}}
_IDS = count()


def span(name, start, end, attributes=None, *, parent=None, error=None, events=(), **more):
    return {
        "id": f"{next(_IDS):016x}",
        "parent": parent and parent["id"],
        "name": name,
        "start": start,
        "duration": end - start,
        "error": error,
        "attributes": {key: value for key, value in (attributes or {}).items() if value is not None},
        "events": [{"name": name, "time": start, "attributes": body} for name, body in events],
    } | more


def agent(start=0, end=100, attributes=None, **more):
    return span("invoke_agent", start, end, {"gen_ai.operation.name": "invoke_agent"} | (attributes or {}), **more)


def usage(read, written):
    return {"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": written}


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": it} if isinstance(it, str) else it for it in parts]}


def asks(name, id=None, **arguments):
    return {"type": "tool_call", "id": id, "name": name, "arguments": arguments}


def model(start, end, *reply, given=(), name="big", tokens=(100, 10), attributes=None, **more):
    own = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": name,
        "gen_ai.input.messages": json.dumps(list(given)) if given else None,
        "gen_ai.output.messages": json.dumps([said("assistant", *reply)]) if reply else None,
    }
    return span(f"chat {name}", start, end, own | (usage(*tokens) if tokens else {}) | (attributes or {}), **more)


def tool(name, start, end, arguments=None, result=None, *, id=None, **more):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": id,
        "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    return span(f"execute_tool {name}", start, end, attributes, **more)


def retrieval(start, end, documents, kind="RETRIEVER", prefix="retrieval.documents", attributes=None):
    own = {"openinference.span.kind": kind} | (attributes or {})
    for index, (id, text) in enumerate(documents.items()):
        own |= {f"{prefix}.{index}.document.id": id, f"{prefix}.{index}.document.content": text}
    return span("retrieve", start, end, own)


def services(*prices, environ=None):
    connections = tuple(Connection(f"c{at}", f"c{at}", prices=each) for at, each in enumerate(prices or [PRICES]))
    return Services(Path(), Suite("s", "s", connections=connections), timeout=1, concurrency=1, environ=environ or {})


def read(*spans, incomplete=None, using=None):
    return read_spans(spans, using or services(), incomplete=incomplete)


def trace_of(*spans, **more):
    """Return what evaluators read: the trace as it comes back from the log, with its usage."""
    trace, spent = read(*spans, **more)
    return json.loads(json.dumps(trace | spent))
