"""Attaches files to a chat request. The trace keeps each file's path and hash instead of its bytes."""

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
_DATA = re.compile(r"(?<=;base64,)(?>[A-Za-z0-9+/=]|\\/)++")


def has_files(request: dict[str, Json]) -> bool:
    return any(isinstance(message.get("content"), Content) for message in request.get("messages", ()))


def attach_files(root: Path, request: dict[str, Json]) -> tuple[dict[str, Json], dict[str, Json]]:
    """Return a chat request with its files' contents embedded, and one without them for the trace. Raises Refused."""
    sent, traced, bytes_left = [], [], MAX_SENT_MB * 10**6
    for message in request["messages"]:
        if not isinstance(content := message.get("content"), Content):
            sent.append(message)
            traced.append(message)
            continue
        parts: list[tuple[Json, Json]] = []
        for piece in content.pieces:
            if isinstance(piece, str):
                parts.append((piece, piece))
            elif (data := checked_bytes(root, piece, bytes_left)) is None:
                raise Refused(f"With {quoted(piece.path, 300)}, the request has more than {MAX_SENT_MB} MB of files.")
            else:
                bytes_left -= len(data)
                parts.append(_parts(piece, data))
        sent.append(message | {"content": _join([part for part, _ in parts])})
        traced.append(message | {"content": _join([part for _, part in parts])})
    return request | {"messages": sent}, request | {"messages": traced}


def without_data(response: str) -> str:
    """Remove Base64 data from a response, since a server that rejects a request may quote it."""
    return _DATA.sub("…", response)


def data_url(file: FileRef, data: bytes) -> str | None:
    """Return an image or a PDF as a `data:` URL, or None for any other file."""
    media = _MEDIA.get(PurePath(file.path).suffix.lower())
    return media and f"data:{media};base64,{base64.b64encode(data).decode()}"


def text_of(data: bytes) -> str | None:
    """Return a file's content as text, or None if it is not UTF-8 text."""
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeError:
        return None


def _parts(file: FileRef, data: bytes) -> tuple[Json, Json]:
    mention = f"[file {file.path}, sha256 {(file.sha256 or '')[:12]}]"
    path = PurePath(file.path)
    if url := data_url(file, data):
        media = _MEDIA[path.suffix.lower()]
        return _media_part(media, path.name, url), _media_part(media, path.name, mention)
    if (text := text_of(data)) is not None:
        return text, mention
    hint = f"A model takes UTF-8 text and files that end in {', '.join(_MEDIA)}."
    raise Refused(f"The file {quoted(file.path, 300)} can't be sent.", hint)


def _media_part(media: str, name: str, url: str) -> Json:
    if media == _PDF:
        return {"type": "file", "file": {"filename": name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _join(parts: list[Json]) -> Json:
    """Join a message's text and files into its content. Text alone stays one string, which every server accepts."""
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
