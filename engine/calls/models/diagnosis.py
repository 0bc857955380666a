"""Classifies a model server's error response by its status and its text, since services use statuses differently."""

import re
from typing import Literal, TypeAlias

from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.calls.models.replies import error_text

Problem: TypeAlias = Literal["unreachable", "unavailable", "not_an_api", "key", "model", "quota", "rejected"]

# Gemini answers a bad key with 400, and Anthropic an empty account.
_KEY = re.compile(r"api[ _-]?key|authorization header")
_QUOTA = re.compile(r"insufficient_quota|billing|credit balance")
# A limit that passes within a minute may mention billing too.
_RATE = re.compile(r"rate_limit_exceeded|perminute")
_NO_MODEL = re.compile(r"not[ _]?found|not exist|unknown|invalid model|not a valid model|no such|have access")
_CUT_OFF = "output limit was reached"
_FORMAT_STATUSES = (400, 415, 422, 500, 501)
_ABOUT_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.?output|grammar", re.IGNORECASE)
# A complaint about length may list the schema among what takes up the room.
_ABOUT_LENGTH = re.compile(r"context.(length|window|size)|too long", re.IGNORECASE)

# These abort a run, so they match only a service's codes and first words: its message may go on to quote a prompt.
_OUT_OF_QUOTA_CODES = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_OUT_OF_CREDIT = re.compile(r"\W*your credit balance is too low", re.IGNORECASE)
_BAD_KEY = re.compile(
    r"\W*(your |the )?(api[ _-]?key (is |has )?(not valid|invalid|expired)|(invalid|incorrect|missing) api[ _-]?key)",
    re.IGNORECASE,
)


def is_out_of_quota(status: int, body: Json) -> bool:
    """True if the account's quota or credit is used up. That mostly comes as a 429, but waiting won't help."""
    return status == 402 or _has_code(body, _OUT_OF_QUOTA_CODES) or bool(_OUT_OF_CREDIT.match(error_text(body)))


def is_bad_key(status: int, body: Json) -> bool:
    """True if the server rejects the key. A 403 alone is not enough, since content filters answer with it too."""
    worded = _has_code(body, ("invalid_api_key",)) or bool(_BAD_KEY.match(error_text(body)))
    return status == 401 or (status in (400, 403) and worded)


def is_too_large(body: Json) -> bool:
    """True for OpenAI's 429 about a single request that needs more tokens than a whole minute allows."""
    return "request too large" in error_text(body)[:30].lower()


def rejects_format(attempt: dict[str, Json]) -> bool:
    """True if a traced attempt failed because the server doesn't support the request's `response_format`."""
    if attempt.get("status") not in _FORMAT_STATUSES:
        return False
    text = dumps(attempt["response"])
    return bool(_ABOUT_FORMAT.search(text)) and not _ABOUT_LENGTH.search(text)


def _has_code(body: Json, codes: tuple[str, ...]) -> bool:
    error = body.get("error", body) if isinstance(body, dict) else None
    return error.get("code") in codes or error.get("type") in codes if isinstance(error, dict) else error in codes


def diagnose(status: int, body: Json, *, embedding: bool) -> Problem | None:
    """Return what is wrong with a connection, or None if the model answered, even with a reply that was cut off."""
    if 200 <= status < 300 and _is_answer(body, embedding=embedding):
        return None
    from_api = isinstance(body, dict | list)
    whole, detail = str(body).lower(), error_text(body).lower()
    if status == 400 and _CUT_OFF in whole:  # a reasoning model spent the limit on thinking
        return None
    if status == 401:
        return "key"
    if status == 402 or (from_api and _QUOTA.search(whole) and not _RATE.search(whole)):
        return "quota"
    if status in (408, 429) or (status >= 500 and status != 501):
        return "unavailable"
    if not from_api or 300 <= status < 400:
        return "not_an_api"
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
    return False
