"""BLEU and chrF of one output, computed by sacrebleu. That library is an extra, so it is imported only to score."""

from functools import cache
from typing import Any, Literal

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Extra, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, FilledTexts, Text
from evaltrail.domain.scoring.evaluators.rouge import UNSPACED

MAX_CHARACTERS = 1_000_000


@cache
def _unspaced_character() -> Any:
    import regex

    return regex.compile(rf"{UNSPACED}\p{{M}}*")


def _spaced(text: str) -> str:
    """Put spaces around each character of a script that is written without them, so that it counts as a word."""
    return text if text.isascii() else str(_unspaced_character().sub(r" \g<0> ", text))


class _SentenceMetric(EvaluatorKind):
    needs_extra = Extra("bleu", module="sacrebleu")
    may_be_slow = True
    shows_diff = True
    # On sacrebleu's own scale of 100, a threshold of 0.5 that was meant as a half would pass nearly any output.
    metrics = (MetricSpec("score", low=0, high=1),)
    actual: Text = actual("The text to compare.")
    expected: FilledTexts = Field(description="A reference, or several.")
    case_sensitive: Boolean = Field(default=True, description="Whether upper and lower case differ.")

    def score(self) -> Score:
        if (length := max(map(len, [self.actual, *self.expected]))) > MAX_CHARACTERS:
            hint = f"It may have {MAX_CHARACTERS:,} at most; narrow it with `extract`."
            raise Refused(f"A text of {length:,} characters is too long to compare.", hint)
        # Without rounding, equal texts would score 1.0000000000000004.
        return {"score": round(self._percent() / 100, 12)}, None

    def _percent(self) -> float:
        raise NotImplementedError


class Bleu(_SentenceMetric):
    """How far the output's runs of 1 to 4 words are found in the references, from 0 to 1. It is sacrebleu's sentence
    BLEU divided by 100, and needs the extra `bleu`."""

    kind = "bleu"
    # sacrebleu's other tokenizers download a model, or need MeCab.
    tokenizer: Literal["auto", "13a", "intl", "zh", "char", "none"] = Field(
        default="auto",
        description="sacrebleu's tokenizer. `auto` is its default, 13a, but takes each character of Chinese, Japanese, "
        "Thai and other scripts without spaces as a word.",
    )

    def _percent(self) -> float:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

        texts, is_auto = [self.actual, *self.expected], self.tokenizer == "auto"
        output, *references = map(_spaced, texts) if is_auto else texts
        tokenize = "13a" if is_auto else self.tokenizer
        metric = BLEU(lowercase=not self.case_sensitive, tokenize=tokenize, effective_order=True)
        percent = metric.sentence_score(output, references).score
        # Each tokenizer would keep its last 65,536 texts, which can be gigabytes.
        for tokenizer in (metric.tokenizer, TokenizerRegexp):
            if clear := getattr(tokenizer.__call__, "cache_clear", None):
                clear()
        return float(percent)


class Chrf(_SentenceMetric):
    """How far the output's runs of 1 to 6 characters overlap with those of the closest reference, from 0 to 1. It is
    sacrebleu's sentence chrF divided by 100, and needs the extra `bleu`."""

    kind = "chrf"
    words: Boolean = Field(default=False, description="Also count words and pairs of words, which gives chrF++.")

    def _percent(self) -> float:
        from sacrebleu.metrics.chrf import CHRF

        metric = CHRF(word_order=2 if self.words else 0, lowercase=not self.case_sensitive)
        return float(metric.sentence_score(self.actual, self.expected).score)
