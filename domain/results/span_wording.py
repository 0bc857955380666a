"""Describes spans in words, for the CLI, the TUI and the HTML page."""

from collections.abc import Iterator

from evaltrail.domain.messages.labelling import LabelledPart, conversation_in, steps
from evaltrail.domain.results.figures import duration
from evaltrail.domain.spans.content import content_of
from evaltrail.domain.spans.model_messages import input_messages, output_messages
from evaltrail.domain.spans.tree import DEEPEST_INDENT, Node, SpanTree
from evaltrail.domain.text.wording import counted

_MESSAGES = {"input": (input_messages, "llm.input_messages."), "output": (output_messages, "llm.output_messages.")}
"""How to read a model's messages, and the prefix of the attributes in which OpenInference spells them out."""


def span_time(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else duration(seconds)


def time_taken(node: Node) -> str:
    return f"≥{duration(node.seconds)}" if node.span.get("unfinished") else span_time(node.seconds)


def tree_summary(tree: SpanTree) -> str:
    unfinished = sum(bool(node.span.get("unfinished")) for node in tree.nodes)
    counts = [f"{count:,} {word}" for word, count in (("failed", tree.failed), ("unfinished", unfinished)) if count]
    return ", ".join([f"{counted(len(tree.nodes), 'span')} in {span_time(tree.seconds)}", *counts])


def span_position(node: Node) -> str:
    """Return what indentation can't show: the turn of a root, or the level of a very deep span. It may be empty."""
    if node.depth > DEEPEST_INDENT:
        return f"level {node.depth + 1:,}"
    return f"turn {node.span['turn']}" if "turn" in node.span and not node.parent else ""


def span_tokens(node: Node) -> str:
    sides = {"in": node.span.get("input_tokens"), "out": node.span.get("output_tokens")}
    return ", ".join(f"{count:,} {side}" for side, count in sides.items() if count is not None)


def span_facts(tree: SpanTree, node: Node) -> str:
    """Say in one line what kind of span this is, and when it ran."""
    span = node.span
    kind = span.get("kind", "other")
    facts = [
        "" if kind == "other" else f"{kind} {span.get('tool') or span.get('model') or ''}".rstrip(),
        f"turn {span['turn']}" if "turn" in span else "",
        f"started at {duration(span['start'] - tree.start)}",
        f"unfinished after {span_time(node.seconds)}" if span.get("unfinished") else f"took {span_time(node.seconds)}",
        f"tokens: {tokens}" if (tokens := span_tokens(node)) else "",
    ]
    return " · ".join(filter(None, facts))


def span_sections(tree: SpanTree, node: Node) -> Iterator[tuple[str, list[LabelledPart]]]:
    """Yield a title and (label, content) pairs for each of a span's error, input, output, events and attributes."""
    span, content = node.span, content_of(node.span)
    if span["error"]:
        yield "Error", [("", span["error"])]
    attributes = content.attributes
    for name, (read, prefix) in _MESSAGES.items():
        value = content.values.get(name)
        if messages := (read(span) if span.get("kind") == "model" else None) or conversation_in(value):
            yield name.capitalize(), list(steps(messages))
            attributes = {key: each for key, each in attributes.items() if not key.startswith(prefix)}
        elif name in content.values:
            yield name.capitalize(), list(value.items()) if isinstance(value, dict) and value else [("", value)]
    if attributes:
        yield "Attributes", list(attributes.items())
    for event in span["events"]:
        yield f"Event {event['name']} at {duration(event['time'] - tree.start)}", list(event["attributes"].items())
