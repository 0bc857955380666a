"""Joins the text that a user's function yields, and lists the items of an iterator that is no stream."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterator
from time import perf_counter
from typing import Any

from .results import MAX_OUTPUT_MB, Unstorable

_COLLECTION_MODULES = ("builtins", "itertools", "collections", "_collections")
# `iter(queue.get, None)` is a callable_iterator.
_BUILT_IN_STREAMS = ("generator", "callable_iterator")


def consume(items: Iterator[Any], stream: TextStream) -> str | list[Any]:
    """Return the items of an iterator such as `map` or `zip` as a list, and the text of any other one joined."""
    if type(items).__module__ not in _COLLECTION_MODULES or type(items).__name__ in _BUILT_IN_STREAMS:
        return stream.join(items)
    found, size = [], 0
    for item in items:
        size += 2 + (len(item) if isinstance(item, (str, bytes, list, tuple, dict)) else 0)
        if size > MAX_OUTPUT_MB * 10**6:  # The iterator may never end.
            raise Unstorable.too_large()
        found.append(item)
    return found


class TextStream:
    def __init__(self) -> None:
        self.first_at: float | None = None
        """The value of `perf_counter` when the first piece that wasn't empty arrived."""
        self._pieces: list[str] = []
        self._length = 0

    def join(self, pieces: Iterator[Any]) -> str:
        for piece in pieces:
            self._add(piece)
        return self._text()

    async def join_async(self, pieces: AsyncIterable[Any]) -> str:
        async for piece in pieces:
            self._add(piece)
        return self._text()

    def _add(self, piece: Any) -> None:
        if piece is None:  # Clients give None as the text of a chunk that has only a role or a finish reason.
            return
        if not isinstance(piece, str):
            raise Unstorable(
                f"The function yielded a value of type {type(piece).__name__}, and only text can be joined. "
                "Yield the text of each piece, or return a list."
            )
        if piece and self.first_at is None:
            self.first_at = perf_counter()
        self._length += len(piece)
        if self._length > MAX_OUTPUT_MB * 10**6:
            raise Unstorable.too_large()
        if piece or not self._pieces:
            self._pieces.append(piece)

    def _text(self) -> str:
        if not self._pieces:
            raise Unstorable("The function yielded no text. In a function that yields, `return` gives no output.")
        return "".join(self._pieces)
