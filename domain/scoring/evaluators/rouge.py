"""ROUGE, equal to rouge-score's on ASCII. That library drops every other letter, so the words are found here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Any, Literal

from pydantic import Field

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, FilledTexts, Text
from evaltrail.domain.scoring.evaluators.texts import MAX_CHARACTER_PAIRS, check_comparable
from evaltrail.domain.suite.objectives import Metric

MAX_SUMMARY_PAIRS = 25_000_000

_ASCII_WORD = re.compile(r"[a-z0-9]+")
_UNSPACED = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Yi", "Javanese", "Balinese")


@cache
def _word() -> Any:
    import regex

    unspaced = "[ー" + "".join(rf"\p{{Script={script}}}" for script in _UNSPACED) + "]"
    letter = rf"[[\p{{L}}\p{{N}}]--{unspaced}]"
    return regex.compile(rf"[\p{{L}}&&{unspaced}]\p{{M}}*|[\p{{N}}&&{unspaced}]|{letter}[{letter}\p{{M}}]*", regex.V1)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=50_000)(PorterStemmer().stem)


def _tokens(text: str, stem: bool) -> list[str]:
    words: list[str]
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
    else:
        words = _word().findall(unicodedata.normalize("NFKC", text).casefold())
    return [_stemmer()(word) if len(word) > 3 and word.isascii() else word for word in words] if stem else words


def _common_subsequence(have: list[str], want: list[str]) -> int:
    from rapidfuzz.distance import LCSseq

    check_comparable(len(have), len(want), MAX_CHARACTER_PAIRS, "words")
    ids: dict[str, int] = {}
    return LCSseq.similarity(*([ids.setdefault(word, len(ids)) for word in words] for words in (have, want)))


def _lines(text: str, stem: bool) -> list[list[str]]:
    return [words for line in text.split("\n") if (words := _tokens(line, stem))]


def _common_by_line(have: list[list[str]], want: list[list[str]]) -> int:
    """A reference's word counts if any line's subsequence takes it, but no more often than the output has it."""
    taken = Counter(line[at] for line in want for at in {at for other in have for at in _aligned(other, line)})
    return (taken & Counter(chain.from_iterable(have))).total()


def _aligned(have: list[str], want: list[str]) -> Iterator[int]:
    """The places in `want` of a longest common subsequence.

    Which of several is taken changes the score. rapidfuzz takes another than rouge-score, which would bring
    NumPy along, so this walks back from the ends, and at a tie gives up the reference's word.
    """
    lengths = [[0] * (len(have) + 1)]
    for wanted in want:
        row = [0]
        for word, (diagonal, above) in zip(have, pairwise(lengths[-1]), strict=True):
            row.append(diagonal + 1 if word == wanted else max(above, row[-1]))
        lengths.append(row)
    down, across = len(want), len(have)
    while lengths[down][across]:
        if want[down - 1] == have[across - 1]:
            down, across = down - 1, across - 1
            yield down
        elif lengths[down - 1][across] == lengths[down][across]:
            down -= 1
        else:
            across -= 1


class Rouge(EvaluatorKind):
    """How far the output's words overlap with a reference's. Scripts that are written without spaces, such as Chinese,
    Japanese and Thai, are compared by character. On ASCII text the scores equal those of rouge-score."""

    kind = "rouge"
    shows_diff = True
    metrics = tuple(MetricSpec(name, low=0, high=1) for name in ("precision", "recall", "f_measure"))
    actual: Text = actual("The text to compare.")
    expected: FilledTexts = Field(description="A reference, or several: the one with the best f_measure counts.")
    variant: Literal["rougeL", "rouge1", "rouge2", "rougeLsum"] = Field(
        default="rougeL",
        description="Count the longest common subsequence, words, pairs of words, or subsequences line by line.",
    )
    stem: Boolean = Field(default=False, description="Reduce English words to their Porter stems first.")

    def score(self) -> Score:
        have = _tokens(self.actual, self.stem)
        return max((self._against(have, reference) for reference in self.expected), key=lambda m: m["f_measure"]), None

    def _against(self, have: list[str], reference: str) -> dict[str, Metric]:
        want = _tokens(reference, self.stem)
        sizes = len(have), len(want)
        if self.variant == "rouge1":
            common = (Counter(have) & Counter(want)).total()
        elif self.variant == "rouge2":
            common = (Counter(pairwise(have)) & Counter(pairwise(want))).total()
            sizes = len(have) - 1, len(want) - 1
        elif self.variant == "rougeL":
            common = _common_subsequence(have, want)
        else:
            check_comparable(*sizes, MAX_SUMMARY_PAIRS, "words")
            common = _common_by_line(_lines(self.actual, self.stem), _lines(reference, self.stem))
        precision, recall = (common / max(size, 1) for size in sizes)
        f_measure = 2 * precision * recall / (precision + recall) if common else 0.0
        return {"precision": precision, "recall": recall, "f_measure": f_measure}
