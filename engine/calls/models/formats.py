"""The ways to ask a server for JSON, and how to tell that it doesn't know one."""

import re

from evaltrail.domain.text.jsontext import Json, dumps

_REJECTING = (400, 415, 422, 500, 501)
_ABOUT_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.?output|grammar", re.IGNORECASE)
# A complaint about length may list the schema among what takes up the room.
_ABOUT_LENGTH = re.compile(r"context.(length|window|size)|too long", re.IGNORECASE)


def formats(schema: Json) -> list[dict[str, Json]]:
    """Fields for a request, strictest first. Under the last, only the prompt asks for JSON."""
    strict = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
    return [{"response_format": strict}, {"response_format": {"type": "json_object"}}, {}]


def rejects_format(call: dict[str, Json]) -> bool:
    if call.get("status") not in _REJECTING:
        return False
    said = dumps(call["response"])
    return bool(_ABOUT_FORMAT.search(said)) and not _ABOUT_LENGTH.search(said)
