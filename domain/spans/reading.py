"""Builds a trace from a call's spans: the spans to store, the messages, tool calls and documents, and their gaps."""

from collections.abc import Callable

from evaltrail.domain.spans.agent_messages import TURN_ON_CONTENT, read_agent_messages
from evaltrail.domain.spans.attributes import model_names, tokens_of
from evaltrail.domain.spans.capping import cap_spans
from evaltrail.domain.spans.documents import retrieved
from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.steps import Steps
from evaltrail.domain.spans.tools import tool_name
from evaltrail.domain.text.jsontext import Json

_NO_SPANS = (
    "The call made no spans. Check that the application is instrumented with OpenTelemetry. "
    "A call without steps, such as a cached answer, needs an `invoke_agent` span."
)
_NO_CONVENTION = (
    "No span is of an agent, a model or a tool in the GenAI or OpenInference conventions. "
    "Turn on the instrumentation of the agent's framework, or put the whole call in an `invoke_agent` span."
)


def read_trace(
    steps: Steps, mask: Callable[[Json], Json], incomplete: str | None = None, lacks_others: str | None = None
) -> dict[str, Json]:
    """Return the fields of a trace. Its `gaps` say, by field, why the spans don't tell all of that field."""
    capped, said = cap_spans(_described(steps), mask), read_agent_messages(steps)
    missing = incomplete or (None if steps.spans else _NO_SPANS)
    trace: dict[str, Json] = {"spans": capped.spans}
    gaps = {"spans": missing, "other_spans": lacks_others, "tool_calls": missing or said.gap}
    kept = {span["id"] for span in capped.spans}
    if cut_kinds := {kind for id, kind in steps.kinds.items() if id not in kept}:
        name = "other_spans" if cut_kinds == {"other"} else "spans"
        gaps[name] = gaps[name] or capped.left_out
    if steps.has_chain or steps.of_kind("agent", "model", "tool"):
        trace |= {"messages": said.messages, "tool_calls": said.tool_calls}
    else:
        gaps["tool_calls"] = missing or _NO_CONVENTION
    if retrievals := steps.of_kind("retrieval"):
        found = retrieved(retrievals)
        texts, ids = [each.text for each in found or ()], [each.id for each in found or ()]
        for name, values, what in (("documents", texts, "texts"), ("document_ids", ids, "ids")):
            if found is None or None in values:
                gaps[name] = f"A retrieval span doesn't record the {what} of its documents."
                gaps[name] = f"{gaps[name]} {TURN_ON_CONTENT}" if name == "documents" else gaps[name]
            else:
                trace[name] = list(dict.fromkeys(values))
    if missing:
        gaps |= dict.fromkeys(("documents", "document_ids"), missing)
    note = " ".join(filter(None, [missing or lacks_others, capped.left_out, capped.cut]))
    more = {"spans_note": note, "gaps": {name: why for name, why in gaps.items() if why}}
    return trace | {name: value for name, value in more.items() if value}


def _described(steps: Steps) -> list[Span]:
    """Return copies of the spans with the fields that their attributes imply."""
    repeats = {span["id"]: step.spans[0]["id"] for step in [*steps.models, *steps.tools] for span in step.spans[1:]}
    described = []
    for span in steps.spans:
        described.append(copy := span.copy())
        copy["kind"] = kind = steps.kinds[span["id"]]
        if kind == "tool":
            copy["tool"] = tool_name(span)
        if kind in ("model", "embedding") and (names := model_names(span)):
            copy["model"] = names[0]
        if tokens := tokens_of(span):
            copy["input_tokens"] = tokens.input
            if tokens.output is not None:
                copy["output_tokens"] = tokens.output
        if span["id"] in repeats:
            copy["repeats"] = repeats[span["id"]]
    return described
