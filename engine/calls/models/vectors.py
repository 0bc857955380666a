"""Reading a reply of the embeddings endpoint."""

import sys

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.models.replies import Unusable, complaint

_LONGEST_KEPT = 8


def vectors_of(body: Json, count: int) -> list[list[float]]:
    """In the order of the texts that were sent."""
    match body:
        case {"data": list(items)} if all(isinstance(item, dict) for item in items):
            pass
        case {"error": error} if error:
            raise Unusable(f"The server answered with an error: {complaint(body)}.")
        case _:
            shown = complaint(without_vectors(body))
            raise Unusable(f"The reply holds no embeddings: {shown}. Check the connection's base URL.")
    if len(items) != count:
        raise Unusable(f"The reply holds {counted(len(items), 'embedding')} for {counted(count, 'text')}.")
    indexes = [place if item.get("index") is None else item["index"] for place, item in enumerate(items)]
    if not all(index in indexes for index in range(count)):
        raise Unusable("The reply's indexes don't say which embedding belongs to which text.")
    vectors = [items[indexes.index(index)].get("embedding") for index in range(count)]
    if not all(isinstance(vector, list) and vector and all(map(_is_finite, vector)) for vector in vectors):
        raise Unusable("An embedding in the reply is not a list of finite numbers.")
    if len({len(vector) for vector in vectors}) > 1:
        raise Unusable("The embeddings in the reply differ in length.")
    return [list(map(float, vector)) for vector in vectors]


def without_vectors(body: Json) -> Json:
    """For the trace, where each would take some 30 kB."""
    if isinstance(body, dict):
        return {key: without_vectors(item) for key, item in body.items()}
    if not isinstance(body, list):
        return body
    if len(body) > _LONGEST_KEPT and any(map(_is_finite, body)):
        return f"[{counted(len(body), 'number')}]"
    return [without_vectors(item) for item in body]


def _is_finite(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
