"""Finds the passages of a text that other texts have too, in a time that grows only with the texts' lengths.

Each source is indexed by short blocks at regular steps. The text is probed for those blocks, and a hit is extended in
both directions.
"""

from collections.abc import Callable, Iterable, Sequence
from math import isqrt
from typing import NamedTuple

_BLOCK = 16
"""The length of an indexed block, and so of the shortest passage that is found."""
_EFFORT_PER_STRIDE = 1024
"""The probes move apart as effort is spent in vain, so that new text passes quickly. A character passed costs 1."""
_EFFORT_PER_PASSAGE = 100
"""What extending a hit costs. A passage pays back its length."""


class Passage(NamedTuple):
    """The characters from `start` to `end` of a text, which a source has from `offset` on."""

    start: int
    end: int
    source: int
    """An index into the sources. The index after the last one means an earlier part of the text itself."""
    offset: int


class IndexedText:
    def __init__(self, text: str, ranges: Iterable[tuple[int, int]] | None = None) -> None:
        """Index a text, or only some (start, end) ranges of it. A passage may still extend beyond those."""
        self.text = text
        # Going backwards leaves each block with its first offset, from which a repetitive text matches for longest.
        self.offsets = {
            text[offset : offset + _BLOCK]: offset
            for start, end in reversed([(0, len(text))] if ranges is None else list(ranges))
            for offset in range(end - _BLOCK, start - 1, -_step(end - start))
        }


def _step(length: int) -> int:
    """Return the distance between a source's indexed blocks. In a long source, only long passages are worth finding."""
    return max(_BLOCK, isqrt(length) // 3)


def shared_passages(text: str, sources: Sequence[IndexedText]) -> list[Passage]:
    """Return passages of a text that the sources or its own earlier parts have, in order and without overlaps."""
    probed: dict[str, int] = {}
    known = set[str]().union(*(source.offsets for source in sources))
    found: list[Passage] = []
    at = effort = 0
    while at + _BLOCK <= len(text):
        block = text[at : at + _BLOCK]
        if block in known:
            passages = (
                _extend(text, at, number, source.text, source.offsets[block], longest=len(text))
                for number, source in enumerate(sources)
                if block in source.offsets
            )
            passage = max(passages, key=lambda each: each.end - each.start)
        elif (offset := probed.setdefault(block, at)) + _BLOCK <= at:
            # The earlier part must end before the passage starts.
            passage = _extend(text, at, len(sources), text, offset, longest=at - offset)
        else:
            # An odd stride meets every alignment of a source's blocks in turn.
            stride = effort // _EFFORT_PER_STRIDE | 1
            at, effort = at + stride, effort + stride
            continue
        while found and found[-1].start >= passage.start:
            found.pop()
        overlap = max(0, found[-1].end - passage.start) if found else 0
        found.append(passage._replace(start=passage.start + overlap, offset=passage.offset + overlap))
        at, effort = passage.end, max(0, effort + _EFFORT_PER_PASSAGE - (passage.end - at))
    return found


def _extend(text: str, at: int, number: int, source: str, offset: int, *, longest: int) -> Passage:
    """Return the passage of up to `longest` characters that a text has around `at`, and a source around `offset`."""
    after = _equal_length(
        lambda start, end: text.startswith(source[offset + start : offset + end], at + start),
        min(len(text) - at, len(source) - offset, longest),
    )
    before = _equal_length(
        lambda start, end: text.startswith(source[offset - end : offset - start], at - end),
        min(at, offset, longest - after),
    )
    return Passage(at - before, at + after, number, offset - before)


def _equal_length(are_equal: Callable[[int, int], bool], limit: int) -> int:
    """Return the greatest length up to `limit` over which two texts are equal, comparing many characters at a time."""
    length, stride = 0, _BLOCK
    while length + stride <= limit and are_equal(length, length + stride):
        length, stride = length + stride, 2 * stride
    while stride := stride // 2:
        if length + stride <= limit and are_equal(length, length + stride):
            length += stride
    return length
