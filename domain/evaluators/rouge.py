"""ROUGE, equal to rouge-score's on ASCII. That library drops every other letter, so the words are found here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache, partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, Literal

from pydantic import Field

from evaltrail.domain.evaluators.base import EvaluatorKind, MetricSpec, Scored, actual
from evaltrail.domain.evaluators.parameters import Boolean, FilledTexts, Text
from evaltrail.domain.evaluators.texts import MAX_CHARACTER_PAIRS, check_comparable
from evaltrail.domain.objectives import Metric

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


class Rouge(EvaluatorKind):
    """How far the output's words overlap with a reference's. Scripts that are written without spaces, such as Chinese,
    Japanese and Thai, are compared by character. On ASCII text the scores equal those of rouge-score."""

    kind = "rouge"
    metrics = tuple(MetricSpec(name, low=0, high=1) for name in ("precision", "recall", "f_measure"))
    actual: Text = actual("The text to compare.")
    expected: FilledTexts = Field(description="A reference, or several: the one with the best f_measure counts.")
    variant: Literal["rougeL", "rouge1", "rouge2", "rougeLsum"] = Field(
        default="rougeL",
        description="Count the longest common subsequence, words, pairs of words, or subsequences line by line.",
    )
    stem: Boolean = Field(default=False, description="Reduce English words to their Porter stems first.")

    def score(self) -> Scored:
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
            from rouge_score.rouge_scorer import RougeScorer

            # The result depends on which of several longest subsequences is taken, so the library has to choose.
            check_comparable(*sizes, MAX_SUMMARY_PAIRS, "words")
            tokenizer = SimpleNamespace(tokenize=partial(_tokens, stem=self.stem))
            scores = RougeScorer(["rougeLsum"], tokenizer=tokenizer).score(reference, self.actual)
            common = round(scores["rougeLsum"].recall * len(want))
        precision, recall = (common / max(size, 1) for size in sizes)
        f_measure = 2 * precision * recall / (precision + recall) if common else 0.0
        return {"precision": precision, "recall": recall, "f_measure": f_measure}
