"""Finds what a whole trace was asked, and how it ended."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaltrail.domain.messages.calls import parsed_structure
from evaltrail.domain.messages.model import INPUT_ROLES, Message, known_calls
from evaltrail.domain.messages.reading import is_message, read_messages
from evaltrail.domain.spans.attributes import recorded
from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.model_messages import input_messages, output_messages
from evaltrail.domain.spans.steps import Steps, end_of
from evaltrail.domain.text.jsontext import Json


class TraceOutcome(NamedTuple):
    input: Json
    output: Json
    """The final output, or None if the spans don't state one."""
    error: str | None
    """Why the outermost span failed, if it did."""


def outcome_of(spans: Sequence[Span]) -> TraceOutcome:
    """Take the input and the output from a span around all the steps, or else from the first and last model call."""
    steps = Steps(spans)
    ancestors = {span["id"]: list(steps.ancestors(span)) for span in steps.spans}
    # A model that a tool calls doesn't answer the user.
    models = [
        step
        for step in steps.models
        if step.kind == "model" and all(steps.kinds[each["id"]] != "tool" for each in ancestors[step.spans[0]["id"]])
    ]
    around = sorted(steps.of_kind("agent", "other"), key=lambda span: len(ancestors[span["id"]]))
    for step in [*models, *steps.tools]:
        ids = {each["id"] for each in ancestors[step.spans[0]["id"]]}
        around = [span for span in around if span["id"] in ids]
    roots = [span for span in steps.spans if not ancestors[span["id"]]]
    error = max(roots, key=end_of)["error"] if roots else None
    first = models[0].spans if models else []
    # After a failure, a model's last words were not the answer. Nor were they if the trace lacks its end.
    last = models[-1].spans if models and not (error or why_incomplete(spans)) else []
    return TraceOutcome(next(_inputs([*around, *first]), None), next(_outputs([*around, *last]), None), error)


def why_incomplete(spans: Sequence[Span]) -> str | None:
    """Return a sentence if a recorded trace evidently lacks spans. The parent of its only top span may be absent."""
    ids = {span["id"] for span in spans}
    tops = [span for span in spans if span["parent"] not in ids]
    if any(span["parent"] for span in tops) and (len(tops) > 1 or len(spans) == 1):
        return "The recorded trace lacks the parents of some spans, so it may lack other spans too."
    if any(span.get("lost_attributes") for span in spans):
        return "The SDK dropped some attributes of the recorded spans. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
    return None


def _inputs(spans: Sequence[Span]) -> Iterator[Json]:
    for span in spans:
        value = parsed_structure(recorded(span, "input.value"))
        if messages := input_messages(span) or _messages_in(value):
            yield from (message.text for message in reversed(messages) if message.role == "user" and message.text)
        elif value not in (None, ""):
            yield value


def _outputs(spans: Sequence[Span]) -> Iterator[Json]:
    for span in spans:
        value = parsed_structure(recorded(span, "final_result", "output.value"))  # The first is Pydantic AI's.
        if messages := output_messages(span) or _messages_in(value):
            if (last := messages[-1]).role not in INPUT_ROLES and last.text and not known_calls([last]):
                yield last.text
        elif value not in (None, ""):
            yield value


def _messages_in(value: Json) -> list[Message]:
    """Return the messages of a value that is a message, a list of them, or a graph's state with such a list."""
    items = value.get("messages", [value]) if isinstance(value, dict) else value
    return read_messages(items) or [] if isinstance(items, list) and any(map(is_message, items)) else []
