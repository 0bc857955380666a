"""Classifies a model server's error response by its status and its text, since services use statuses differently."""

import re
from collections.abc import Container
from typing import Literal, TypeAlias

from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.calls.models.provider_errors import Meaning, meaning_of, stated_status
from evaltrail.engine.calls.models.replies import error_text

Problem: TypeAlias = Literal["unreachable", "unavailable", "not_an_api", "key", "model", "quota", "rejected"]

# These are looser than the table of known errors, since a test has no user's prompt that an error could quote.
_KEY = re.compile(r"api[ _-]?key|authorization header")
_QUOTA = re.compile(r"insufficient_quota|billing|credit balance")
# A limit that passes within a minute may mention billing too.
_RATE = re.compile(r"rate_limit_exceeded|perminute")
_NO_MODEL = re.compile(r"not[ _]?found|not exist|unknown|invalid model|not a valid model|no such|have access")
_CUT_OFF = "output limit was reached"
_FORMAT_STATUSES = (400, 415, 422, 500, 501)
_ABOUT_FORMAT = re.compile(
    r"(response|text|output(_config)?).?format|json.?(schema|object|mode)|structured.?output|grammar", re.IGNORECASE
)
# A complaint about length may list the schema among what takes up the room.
_ABOUT_LENGTH = re.compile(r"context.(length|window|size)|too long", re.IGNORECASE)

_RESPONSES_API = re.compile(r"v1/responses|responses api", re.IGNORECASE)

RESPONSES_HINT = "The server asks for the Responses API: set `api: responses` on the connection."

_PROBLEMS: dict[Meaning | None, Problem] = {"key": "key", "quota": "quota", "rate_limit": "unavailable"}


def points_to_responses(status: int, body: Json) -> bool:
    """True if a server refuses a chat completion because the model, or its tools, need the Responses API."""
    return status in (400, 404) and bool(_RESPONSES_API.search(error_text(body)))


def rejects_format(attempt: dict[str, Json]) -> bool:
    """True if a traced attempt failed because the server doesn't support the request's `response_format`."""
    if stated_status(attempt.get("status", 0), attempt.get("response")) not in _FORMAT_STATUSES:
        return False
    text = dumps(attempt["response"])
    return bool(_ABOUT_FORMAT.search(text)) and not _ABOUT_LENGTH.search(text)


def diagnose(status: int, body: Json, headers: Container[str], *, embedding: bool) -> Problem | None:
    """Return what is wrong with a connection, or None if the model answered, even with a reply that was cut off."""
    if 200 <= status < 300 and _is_answer(body, embedding=embedding):
        return None
    from_api = isinstance(body, dict | list)
    whole, detail = str(body).lower(), error_text(body).lower()
    if status == 400 and _CUT_OFF in whole:  # a reasoning model spent the limit on thinking
        return None
    if known := _PROBLEMS.get(meaning_of(status, body, headers)):
        return known
    if from_api and _QUOTA.search(whole) and not _RATE.search(whole):
        return "quota"
    if status in (408, 429) or (status >= 500 and status != 501):
        return "unavailable"
    if not from_api or 300 <= status < 400:
        return "not_an_api"
    if points_to_responses(status, body):
        return "rejected"
    about_model = "model" in detail or "deployment" in detail
    if "model_not_found" in whole or (about_model and (status == 404 or _NO_MODEL.search(detail))):
        return "model"
    if status == 403 or _KEY.search(detail):
        return "key"
    if status in (404, 405) or (status < 300 and not (isinstance(body, dict) and body.get("error"))):
        return "not_an_api"
    return "rejected"


def _is_answer(body: Json, *, embedding: bool) -> bool:
    match body:
        case {"data": [{"embedding": [int() | float(), *_]}, *_]}:
            return embedding
        case {"choices": [{"message": dict()} as choice, *_]}:
            return not embedding and choice.get("finish_reason") != "error"
        case {"choices": [{"finish_reason": "length"}, *_]}:
            return not embedding
        case {"output": list(), "status": "completed" | "incomplete"}:
            return not embedding
    return False
