"""Files in a chat request: what is sent, and what the trace keeps in its place."""

import base64
import re
from pathlib import Path, PurePath

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.content import Content
from evaltrail.domain.values.typed import FileRef, quoted
from evaltrail.engine.project.file_values import checked_bytes

MAX_SENT_MB = 50

_PDF = "application/pdf"
_MEDIA = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"}
_MEDIA |= {".webp": "image/webp", ".pdf": _PDF}
_DATA = re.compile(r"(?<=;base64,)(?:[A-Za-z0-9+/=]|\\/)++")


def has_files(request: dict[str, Json]) -> bool:
    return any(isinstance(message.get("content"), Content) for message in request.get("messages", ()))


def attached(root: Path, request: dict[str, Json]) -> tuple[dict[str, Json], dict[str, Json]]:
    """The request to send, and the same with each file's path and hash where its bytes are. Raises Refused."""
    sent, shown, room = [], [], MAX_SENT_MB * 10**6
    for message in request["messages"]:
        if not isinstance(content := message.get("content"), Content):
            sent.append(message)
            shown.append(message)
            continue
        parts: list[tuple[Json, Json]] = []
        for piece in content.pieces:
            if isinstance(piece, str):
                parts.append((piece, piece))
            elif (data := checked_bytes(root, piece, room)) is None:
                raise Refused(f"With {quoted(piece.path, 300)}, the request has more than {MAX_SENT_MB} MB of files.")
            else:
                room -= len(data)
                parts.append(_parts(piece, data))
        sent.append(message | {"content": _joined([part for part, _ in parts])})
        shown.append(message | {"content": _joined([part for _, part in parts])})
    return request | {"messages": sent}, request | {"messages": shown}


def without_data(response: str) -> str:
    """A server that rejects a request may quote it."""
    return _DATA.sub("…", response)


def _parts(file: FileRef, data: bytes) -> tuple[Json, Json]:
    mention = f"[file {file.path}, sha256 {(file.sha256 or '')[:12]}]"
    path = PurePath(file.path)
    if media := _MEDIA.get(path.suffix.lower()):
        url = f"data:{media};base64,{base64.b64encode(data).decode()}"
        return _media_part(media, path.name, url), _media_part(media, path.name, mention)
    try:
        if b"\0" not in data:
            return data.decode("utf-8-sig"), mention
    except UnicodeError:
        pass
    hint = f"A model takes UTF-8 text and files that end in {', '.join(_MEDIA)}."
    raise Refused(f"The file {quoted(file.path, 300)} can't be sent.", hint)


def _media_part(media: str, name: str, url: str) -> Json:
    if media == _PDF:
        return {"type": "file", "file": {"filename": name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _joined(parts: list[Json]) -> Json:
    """Text alone stays one string, which every server takes. Some reject a part that is only white space."""
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    joined: list[Json] = []
    text = ""
    for part in [*parts, None]:
        if isinstance(part, str):
            text += part
        else:
            joined += [{"type": "text", "text": text}, part] if text.strip() else [part]
            text = ""
    return joined[:-1]
