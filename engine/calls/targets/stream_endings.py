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
    "f": "finish",  # Vercel's AI SDK 4
    "RUN_STARTED": "RUN_FINISHED",  # AG-UI
}
"""Maps an event that shows which protocol a stream follows to the event that ends such a stream."""
_REASON_FIELDS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "stop_type")
_REASON_HOLDERS = ("delta", "details", "data", "metadata", "response_metadata", "messageStop")
_STATUS_FIELDS = ("code", "status", "status_code", "statusCode")


def reported_error(event: StreamEvent, steps: Sequence[str]) -> Json:
    """Return the part of an event that reports an error, or None if it reports none. `steps` leads to the text."""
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
        case {"choices": [{"delta": {"refusal": error}}, *_]} if error:
            return {"error": f"the model refused: {error}"}
        case {"detail": str(), **rest} if not (rest or event.name or "detail" in steps):  # This is FastAPI's error.
            return event.value
        case {"detail": str()} | {"message": str()} if not event.name and _has_error_status(event.value):
            return event.value
        case {"status": "error"} | {"object": "error"} | {"type": "error"} if "tool" not in event.name.lower():
            return event.value
    if _ERROR_NAME.fullmatch(event.name) or event.data.startswith("[ERROR]"):
        return event.value or event.name
    return None


def _has_error_status(value: dict[str, Json]) -> bool:
    return any(type(status := value.get(field)) is int and 400 <= status < 600 for field in _STATUS_FIELDS)


def _bad_reason(event: StreamEvent) -> str | None:
    """Return a reason to stop that is known to be bad. A format that isn't known may have its own word for success."""
    # An agent may go on after a tool or a step was cut off.
    if not isinstance(event.value, dict) or "tool" in event.name.lower() or event.value.get("isContinued"):
        return None
    holders = [each for each in (event.value, *map(event.value.get, _REASON_HOLDERS)) if isinstance(each, dict)]
    reasons = (holder.get(field) for holder in holders for field in _REASON_FIELDS)
    return next((reason for reason in reasons if ending_of(reason) not in ("finished", None)), None)


def _finish_reason(event: StreamEvent) -> str | None:
    """Return why the model stopped, "" if its provider states that in a later event, or None for other events."""
    match event.value:
        case {"choices": [{"finish_reason": reason}, *_]} | {"candidates": [{"finishReason": reason}, *_]}:
            return str(reason or "")
        case {"choices": [{"delta": _}, *_]} | {"candidates": [{"content": _}, *_]} | {"done": False}:
            return ""
        case {"type": "message_delta", "delta": {"stop_reason": reason}} | {"type": "finish", "finishReason": reason}:
            return str(reason or "stop").replace("-", "_")
        case {"finishReason": str(reason)} if event.name == "finish" and not event.may_be_answer:  # Vercel's AI SDK 4
            return reason.replace("-", "_")
        case {"type": "message-end", "delta": {"finish_reason": str(reason)}}:  # Cohere
            return reason
        case {"stop": True} as last:  # llama.cpp
            return "limit" if last.get("stopped_limit") else "stop"
        case {"stop": False, "content": _} | {"type": "content-delta", "delta": {"message": _}}:  # llama.cpp and Cohere
            return ""
        case {"token": {"special": _}, "generated_text": whole}:  # TGI
            return "" if whole is None else "stop"
        case {"done": True} as last:
            return str(last.get("done_reason") or "stop")
        case {"response": {"incomplete_details": {"reason": str(reason)}}}:
            return reason
    return "incomplete" if event.name == "response.incomplete" else None


def ending_problem(events: Sequence[StreamEvent], end: str | None) -> str | None:
    """Say why a stream is not whole, or return None. `end` is the name or data of an event that it must have."""
    reasons = [reason for event in events if (reason := _bad_reason(event) or _finish_reason(event)) is not None]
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
