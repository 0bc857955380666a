"""Evaluator kinds that search a text for a pattern, or measure its edit distance from another."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.differences import easily_missed_characters
from evaltrail.domain.scoring.evaluators.parameters import (
    Boolean,
    Text,
)
from evaltrail.domain.scoring.evaluators.patterns import find, read_pattern
from evaltrail.domain.text.lookalikes import composed, with_plain_typography
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, quoted

MAX_CHARACTER_PAIRS = 10**10


def check_comparable(first: int, second: int, limit: int, unit: str) -> None:
    """Refuse two texts whose lengths, multiplied, exceed `limit`. The time to compare them grows with that product."""
    if first * second > limit:
        hint = f"The product of the lengths may be {limit:,} at most; narrow them with `extract`."
        raise Refused(f"Texts of {first:,} and {second:,} {unit} are too long to compare.", hint)


def _read_one_pattern(value: Value) -> str:
    """Read a pattern. A list such as `['yes', 'no']` is rejected, since it would match any one of its characters."""
    pattern, items = read_pattern(value), None
    with suppress(ValueError):
        items = parse_list(pattern) if pattern.startswith("[") else None
    if any(isinstance(item, str) and re.search(r"\w\w", item) for item in items or ()):
        raise ValueError(f"{quoted(pattern)} is a list, not one pattern; join its items with |")
    return pattern


class RegexMatch(EvaluatorKind):
    """A regular expression matches the output. A search that takes more than a second is an error."""

    kind = "regex_match"
    may_be_slow = True
    actual: Text = actual("The text to search.")
    pattern: Annotated[str, PlainValidator(_read_one_pattern)] = Field(
        description="In Python's syntax. Start it with (?i) to ignore case."
    )
    full: Boolean = Field(default=False, description="Whether it must match the whole text, not only a part.")

    def score(self) -> Score:
        pattern, text = self.pattern, self.actual
        if (found := find(pattern, text, full=self.full)) is not None:
            return {"match": True}, f"found {found[:60]!r}"
        # A file or a YAML block adds a line break, with which a pattern that forbids something would pass.
        if pattern.endswith("\n") and self._would_match(pattern.rstrip("\r\n"), text):
            hint = "Remove it, as `|-` does in YAML. If it is meant, write it as \\n."
            raise Refused(f"Only the line break at the end of {quoted(pattern)} keeps it from matching.", hint)
        reason = f"{quoted(pattern)} doesn't match {quoted(text)}"
        if not (pattern.isascii() and text.isascii()) and (characters := easily_missed_characters(pattern + text)):
            plain_pattern, plain_text = (with_plain_typography(composed(each)) for each in (pattern, text))
            reason += f", but only because of {characters}" if self._would_match(plain_pattern, plain_text) else ""
        return {"match": False}, reason

    def _would_match(self, pattern: str, text: str) -> bool:
        with suppress(ValueError, Refused):
            return bool(find(pattern, text, full=self.full))
        return False


class Levenshtein(EvaluatorKind):
    """`distance` is how many characters must be inserted, deleted or replaced to turn the output into the expected
    text. `similarity` is 1 minus that distance over the longer text's length."""

    kind = "levenshtein"
    may_be_slow = True
    shows_diff = True
    metrics = (MetricSpec("distance", direction="minimize", low=0), MetricSpec("similarity", low=0, high=1))
    actual: Text = actual("The text to compare.")
    expected: Text = Field(description="The right text.")

    def score(self) -> Score:
        import rapidfuzz

        text, expected = self.actual, self.expected
        check_comparable(len(text), len(expected), MAX_CHARACTER_PAIRS, "characters")
        distance = rapidfuzz.distance.Levenshtein.distance(text, expected)
        longer = max(len(text), len(expected), 1)
        return {"distance": distance, "similarity": (longer - distance) / longer}, None
