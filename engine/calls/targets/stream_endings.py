"""Checks that a streamed reply is whole: that it reports no error, and ends as its provider's streams do."""

import re
from collections.abc import Sequence

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.providers import ending_of
from evaltrail.engine.calls.targets.stream_events import StreamEvent

DONE = "[DONE]"

_ERROR_NAME = re.compile(r"(?!tool)(?:.*[._-])?(?:error|exception)|(?:response\.|run[._])?(?:failed|abort)", re.I)
_LAST_EVENTS = {
    "content_block_delta": "message_stop",  # Anthropic
    "response.output_text.delta": "response.completed",  # OpenAI's Responses API
    "text-start": "finish",  # Vercel's AI SDK
    "RUN_STARTED": "RUN_FINISHED",  # AG-UI
}
"""Maps an event that shows which protocol a stream follows to the event that ends such a stream."""


def reported_error(event: StreamEvent) -> Json:
    """Return the part of an event that reports an error, or None if it reports none."""
    match event.value:
        case {"error": error} | {"response": {"error": error}} | {"choices": [{"error": error}, *_]} if error:
            # An agent may go on after one of its tools has failed.
            return None if "tool" in event.name.lower() else {"error": error}
        case {"errorText": error} if event.name == "error":
            return {"error": error}
        case {"promptFeedback": {"blockReason": error}}:
            return {"error": f"the prompt was blocked ({error})"}
        case {"type": "response.refusal.done", "refusal": error}:
            return {"error": f"the model refused: {error}"}
        case {"status": "error"} | {"object": "error"} | {"type": "error"} if "tool" not in event.name.lower():
            return event.value
    if _ERROR_NAME.fullmatch(event.name) or event.data.startswith("[ERROR]"):
        return event.value or event.name
    return None


def _finish_reason(event: StreamEvent) -> str | None:
    """Return why the model stopped, "" if its provider states that in a later event, or None for other events."""
    match event.value:
        case {"choices": [{"finish_reason": reason}, *_]} | {"candidates": [{"finishReason": reason}, *_]}:
            return str(reason or "")
        case {"choices": [{"delta": _}, *_]} | {"candidates": [{"content": _}, *_]} | {"done": False}:
            return ""
        case {"type": "message_delta", "delta": {"stop_reason": reason}} | {"type": "finish", "finishReason": reason}:
            return str(reason or "stop").replace("-", "_")
        case {"done": True} as last:
            return str(last.get("done_reason") or "stop")
        case {"response": {"incomplete_details": {"reason": str(reason)}}}:
            return reason
    return "incomplete" if event.name == "response.incomplete" else None


def ending_problem(events: Sequence[StreamEvent], end: str | None) -> str | None:
    """Say why a stream is not whole, or return None. `end` is the name or data of an event that it must have."""
    reasons = [reason for event in events if (reason := _finish_reason(event)) is not None]
    if bad := next((reason for reason in reasons if reason and ending_of(reason) != "finished"), None):
        return f"the model stopped for the reason {bad!r}"
    if not (events[-1].closed or isinstance(events[-1].value, dict) or events[-1].data in (DONE, end)):
        return "it ends in the middle of an event"
    names = {event.name for event in events}
    if end:
        return None if end in names or any(event.data.strip() == end for event in events) else f"it has no {end!r}"
    if any(reasons) or any(event.data.strip() == DONE for event in events):
        return None
    if missing := next((last for first, last in _LAST_EVENTS.items() if first in names and last not in names), None):
        return f"it has no {missing!r}"
    return "no event says that the model finished" if reasons else None
