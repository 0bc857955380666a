"""A chat message's content as text and references to files. The engine reads the files when it sends the request."""

from dataclasses import dataclass
from itertools import groupby

from evaltrail.domain.values.typed import FileRef, Value, as_text


@dataclass(frozen=True)
class Content:
    pieces: tuple[str | FileRef, ...]


def content_of(*values: Value) -> str | Content:
    """Concatenate values into a chat message's `content`. The result is plain text unless there are files to attach."""
    pieces: list[str | FileRef] = []
    for value in values:
        if isinstance(value, list) and any(isinstance(item, FileRef) for item in value):
            pieces += [piece for item in value if item is not None for piece in ("\n", _piece(item))][1:]
        else:
            pieces.append(_piece(value))
    joined: list[str | FileRef] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        alike = list(run)
        joined += ["".join(map(str, alike))] if is_text else alike
    return Content(tuple(joined)) if any(isinstance(piece, FileRef) for piece in joined) else "".join(map(str, joined))


def _piece(value: Value) -> str | FileRef:
    return value if isinstance(value, FileRef) else as_text(value)
