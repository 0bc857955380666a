"""Finds where two texts differ, word by word."""

import re
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Prefix

_LEAD = 200
# Japanese and Chinese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)


class WordDiff(NamedTuple):
    skipped: int
    """How many characters at the start of both texts were skipped because they are equal."""
    stretches: list[tuple[str, str]]
    """Consecutive pieces of the texts as (old, new) pairs. A pair of equal strings is an unchanged piece."""
    rests: tuple[int, int]
    """How many characters at the end of each text were not compared, because they lie beyond `diff_words`'s window."""


def diff_words(first: str, second: str, window: int) -> WordDiff:
    """Diff two texts word by word. Of long texts, only `window` characters near the first difference are compared."""
    start = 0
    if max(len(first), len(second)) > window and first != second:
        start = max(0, Prefix.similarity(first, second) - min(_LEAD, window // 4))
    old, new = (_WORD.findall(text[start : start + window]) for text in (first, second))
    stretches, removed, added = [], "", ""
    steps = LCSseq.opcodes(old, new)
    for index, step in enumerate(steps):
        was, now = "".join(old[step.src_start : step.src_end]), "".join(new[step.dest_start : step.dest_end])
        # A lone space between two changed words counts as changed, so that the phrase stays in one piece.
        if step.tag != "equal" or (was == " " and 0 < index < len(steps) - 1):
            removed, added = removed + was, added + now
        else:
            stretches += [(removed, added), (was, now)]
            removed = added = ""
    rests = max(0, len(first) - start - window), max(0, len(second) - start - window)
    return WordDiff(start, [each for each in [*stretches, (removed, added)] if any(each)], rests)
