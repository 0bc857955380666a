"""Finds the commits that changed a file that is read whole, such as a prompt."""

from contextlib import suppress
from hashlib import sha256

from evaltrail.domain.history.commits import Credit
from evaltrail.engine.editing.authorship.file_blame import Blamer, Lookup

_WHOLE = ("content",)


def text_credit(blamer: Blamer, file: str, since: str | None) -> Credit | None:
    """Return the credit for a file's text, or None if no commit after `since` and no uncommitted edit changed it."""
    current = None
    if blamer.working:
        with suppress(OSError, ValueError):
            current = _parse((blamer.repository.root / file).expanduser().read_bytes(), file)
    return blamer.blame(file, [_WHOLE], since, _parse, current).get(_WHOLE)


def _parse(content: bytes, _path: str) -> Lookup:
    digest = sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    return lambda _key: digest
