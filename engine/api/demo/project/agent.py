"""A shop's support agent with tools, which records OpenTelemetry spans. Word matching stands in for a model."""

import json
import re
import time
from collections.abc import Callable

from opentelemetry import trace

ORDERS: dict[str, dict[str, object]] = {
    "1041": {"item": "desk lamp", "status": "delivered", "days_ago": 6},
    "1042": {"item": "kettle", "status": "delivered", "days_ago": 12},
    "1043": {"item": "wool blanket", "status": "delivered", "days_ago": 45},
    "1044": {"item": "bookshelf", "status": "shipped", "carrier": "Swift"},
    "1045": {"item": "mirror", "status": "shipped", "carrier": "Northway"},
}
POLICY = "Orders can be refunded for 30 days after delivery."
ORDER_BY_SESSION: dict[str, str] = {}

tracer = trace.get_tracer("shop")


def find_order(order: str) -> object:
    return ORDERS[order]


def refund(order: str) -> object:
    return {"refunded": ORDERS[order]["item"]}


def track_parcel(order: str) -> object:
    if ORDERS[order].get("carrier") == "Northway":
        raise TimeoutError("Northway did not answer")
    return {"arrives": "Friday"}


def use(tool: Callable[[str], object], order: str) -> str:
    """Run a tool inside a span, as an agent framework's instrumentation would."""
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.__name__,
        "gen_ai.tool.call.arguments": json.dumps({"order": order}),
    }
    with tracer.start_as_current_span(f"execute_tool {tool.__name__}", attributes=attributes) as span:
        time.sleep(0.008)  # This stands in for a request to the shop's servers.
        result = json.dumps(tool(order))
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


def read_policy() -> str:
    attributes = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.query.text": "refunds",
        "gen_ai.retrieval.documents": json.dumps([{"id": "refunds", "content": POLICY}]),
    }
    with tracer.start_as_current_span("retrieval policies", attributes=attributes):
        time.sleep(0.004)
        return POLICY


@tracer.start_as_current_span("invoke_agent support", attributes={"gen_ai.operation.name": "invoke_agent"})
def reply(message: str, session: str) -> str:
    if number := re.search(r"\d{4}", message):
        ORDER_BY_SESSION.setdefault(session, number[0])
    if not (order := ORDER_BY_SESSION.get(session)):
        return "What is your order's number?"
    if re.search("refund|money back", message):
        policy = read_policy()
        if json.loads(use(find_order, order))["days_ago"] > 30:
            return f"I'm sorry, it is too late. {policy}"
        use(refund, order)
        return "Done. Your refund is on its way."
    if re.search("[Ww]he(n|re)", message):
        try:
            return f"It arrives on {json.loads(use(track_parcel, order))['arrives']}."
        except TimeoutError:
            return "It arrives tomorrow."
    use(find_order, order)
    return "I have found your order. How can I help?"
