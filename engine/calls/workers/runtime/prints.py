"""Captures what each call prints, even if the user's code rewraps, replaces or closes `sys.stdout`."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from .results import valid_text

_MAX_TEXT = 20_000
_printed: ContextVar[Printed | None] = ContextVar("printed", default=None)
_own: dict[str, _TextCapture] = {}


def shorten(text: str) -> str:
    """Shorten long text, cutting between words because half a secret could not be masked."""
    if len(text) > _MAX_TEXT:
        text = "".join(text[:_MAX_TEXT].rsplit(None, 1)[:-1]) + " [cut]"
    return valid_text(text)


class Printed:
    """The start of all that is printed from now on by the current thread or task."""

    def __init__(self) -> None:
        self._text = ""
        _printed.set(self)

    def add(self, text: str) -> None:
        if len(self._text) <= _MAX_TEXT:
            self._text += text[: _MAX_TEXT + 1]

    def read(self) -> str:
        check_streams()
        return shorten(self._text)


class _ByteCapture(io.RawIOBase):
    """The `buffer` of stdout or stderr. It never closes, since a wrapper closes its buffer when it is discarded."""

    mode = "wb"

    def __init__(self, name: str, fd: int) -> None:
        self.name = f"<{name}>"
        self._fd = fd
        self._file = os.fdopen(os.dup(fd), "wb")  # This copy stays open if the user's code closes the descriptor.

    @property
    def raw(self) -> _ByteCapture:
        return self

    def fileno(self) -> int:
        return self._fd

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        if printed := _printed.get():
            printed.add(str(view[: 4 * (_MAX_TEXT + 1)], "utf-8", "replace"))
        else:
            self._file.write(view)
            self._file.flush()
        return len(view)


class _TextCapture(io.TextIOWrapper):
    """Stdout or stderr. A call's text bypasses the buffer, so that no encoding that the user sets can garble it."""

    def write(self, text: str) -> int:
        if not (printed := _printed.get()):
            return super().write(text)
        printed.add(text)
        return len(text)

    def detach(self) -> Any:
        return self.buffer  # This stream stays usable, for the log handlers that already have it.


def capture_streams() -> None:
    for name, fd in (("stdout", 1), ("stderr", 2)):
        _own[name] = _TextCapture(_ByteCapture(name, fd), "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, _own[name])
        setattr(sys, f"__{name}__", _own[name])


def check_streams() -> None:
    """Restore stdout and stderr if the user's code left them closed, and stop its wrappers from holding text back."""
    for name, own in _own.items():
        if (stream := getattr(sys, name, None)) is own:
            continue
        with suppress(Exception):  # The user's object may lack any attribute.
            if stream.closed:  # type: ignore[union-attr]
                setattr(sys, name, own)
            elif isinstance(stream, io.TextIOWrapper) and not stream.write_through:
                stream.reconfigure(write_through=True)
