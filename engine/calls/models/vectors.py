"""Reads and validates a reply of the embeddings endpoint."""

import sys

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.models.replies import UnusableReply, error_text

_LONGEST_KEPT = 8


def read_vectors(body: Json, count: int) -> list[list[float]]:
    """Return the reply's `count` vectors in the order of the texts that were sent. Raises UnusableReply."""
    match body:
        case {"data": list(items)} if all(isinstance(item, dict) for item in items):
            pass
        case {"error": error} if error:
            raise UnusableReply(f"The server answered with an error: {error_text(body)}.")
        case _:
            shown = error_text(without_vectors(body))
            raise UnusableReply(f"The reply holds no embeddings: {shown}. Check the connection's base URL.")
    if len(items) != count:
        raise UnusableReply(f"The reply holds {counted(len(items), 'embedding')} for {counted(count, 'text')}.")
    indexes = [place if item.get("index") is None else item["index"] for place, item in enumerate(items)]
    if not all(index in indexes for index in range(count)):
        raise UnusableReply("The reply's indexes don't say which embedding belongs to which text.")
    vectors = [items[indexes.index(index)].get("embedding") for index in range(count)]
    if not all(isinstance(vector, list) and vector and all(map(_is_finite, vector)) for vector in vectors):
        raise UnusableReply("An embedding in the reply is not a list of finite numbers.")
    if len({len(vector) for vector in vectors}) > 1:
        raise UnusableReply("The embeddings in the reply differ in length.")
    return [list(map(float, vector)) for vector in vectors]


def without_vectors(body: Json) -> Json:
    """Replace each vector in a reply with its length, since it would take about 30 kB in the trace."""
    if isinstance(body, dict):
        return {key: without_vectors(item) for key, item in body.items()}
    if not isinstance(body, list):
        return body
    if len(body) > _LONGEST_KEPT and any(map(_is_finite, body)):
        return f"[{counted(len(body), 'number')}]"
    return [without_vectors(item) for item in body]


def _is_finite(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
