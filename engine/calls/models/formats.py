"""The ways to ask a server for JSON, and how to tell that a server has rejected one of them."""

import re

from evaltrail.domain.text.jsontext import Json, dumps

_REJECTING = (400, 415, 422, 500, 501)
_ABOUT_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.?output|grammar", re.IGNORECASE)
# A complaint about length may list the schema among what takes up the room.
_ABOUT_LENGTH = re.compile(r"context.(length|window|size)|too long", re.IGNORECASE)


def json_formats(schema: Json) -> list[dict[str, Json]]:
    """Return the request fields for each way to ask for JSON, strictest first. The last relies on the prompt alone."""
    strict = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
    return [{"response_format": strict}, {"response_format": {"type": "json_object"}}, {}]


def rejects_format(call: dict[str, Json]) -> bool:
    if call.get("status") not in _REJECTING:
        return False
    detail = dumps(call["response"])
    return bool(_ABOUT_FORMAT.search(detail)) and not _ABOUT_LENGTH.search(detail)
