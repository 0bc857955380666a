"""ROUGE, computed by rouge-score with a Unicode tokenizer, because the library's own drops non-ASCII letters.

rouge-score takes 600 ms to import, so it is imported only inside the functions that score.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from pydantic import Field

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, FilledTexts, Text
from evaltrail.domain.scoring.evaluators.texts import MAX_CHARACTER_PAIRS, check_comparable

MAX_SUMMARY_PAIRS = 25_000_000

_Scores = tuple[float, float, float]
"""A ROUGE result: precision, recall and F-measure."""
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Yi", "Javanese", "Balinese")
UNSPACED = "[ー" + "".join(rf"\p{{Script={script}}}" for script in _SCRIPTS) + "]"
"""A pattern of the `regex` package for one character of a script that is written without spaces."""


@cache
def _word_pattern() -> Any:
    import regex

    letter = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
    return regex.compile(rf"[\p{{L}}&&{UNSPACED}]\p{{M}}*|[\p{{N}}&&{UNSPACED}]|{letter}[{letter}\p{{M}}]*", regex.V1)


@cache
def _stemmer() -> Callable[[str], str]:
    from rouge_score.tokenizers import DefaultTokenizer

    tokenizer = DefaultTokenizer(use_stemmer=True)
    return lru_cache(maxsize=50_000)(lambda word: tokenizer.tokenize(word)[0])


@dataclass(frozen=True)
class UnicodeTokenizer:
    stem: bool

    def tokenize(self, text: str) -> list[str]:
        words: list[str]
        if text.isascii():
            words = _ASCII_WORD.findall(text.lower())
        else:
            words = _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold())
        return [_stemmer()(word) if word.isascii() else word for word in words] if self.stem else words


def _rouge_l(output: list[str], reference: list[str]) -> _Scores:
    """Compute ROUGE-L with rapidfuzz, which finds the longest common subsequence 55 times as fast as rouge-score."""
    from rapidfuzz.distance import LCSseq
    from rouge_score.scoring import fmeasure

    check_comparable(len(output), len(reference), MAX_CHARACTER_PAIRS, "words")
    ids: dict[str, int] = {}
    common = LCSseq.similarity(*([ids.setdefault(word, len(ids)) for word in words] for words in (output, reference)))
    precision, recall = common / max(len(output), 1), common / max(len(reference), 1)
    return precision, recall, fmeasure(precision, recall)


class Rouge(EvaluatorKind):
    """How far the output's words overlap with a reference's. Scripts that are written without spaces, such as Chinese,
    Japanese and Thai, are compared by character. On ASCII text the scores equal those of rouge-score."""

    kind = "rouge"
    may_be_slow = True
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
        precision, recall, f_measure = max(map(self._against, self.expected), key=lambda scores: scores[2])
        return {"precision": float(precision), "recall": float(recall), "f_measure": float(f_measure)}, None

    def _against(self, reference: str) -> _Scores:
        output, tokenizer = self.actual, UnicodeTokenizer(self.stem)
        if self.variant == "rougeL":
            return _rouge_l(tokenizer.tokenize(output), tokenizer.tokenize(reference))
        from rouge_score.rouge_scorer import RougeScorer

        if self.variant == "rougeLsum":
            sizes = len(tokenizer.tokenize(output)), len(tokenizer.tokenize(reference))
            check_comparable(*sizes, MAX_SUMMARY_PAIRS, "words")
            # The library aligns every pair of lines, so lines without words would take time that the limit can't see.
            texts = output, reference
            output, reference = ("\n".join(filter(tokenizer.tokenize, text.split("\n"))) for text in texts)
        # When it is given a tokenizer, the library logs nothing. It needs nltk's data only for `split_summaries`.
        scores: dict[str, _Scores] = RougeScorer([self.variant], tokenizer=tokenizer).score(reference, output)
        return scores[self.variant]
