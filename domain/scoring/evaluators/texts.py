"""Evaluator kinds that search or measure a text: patterns, keywords, edit distance and the last number."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import (
    Boolean,
    Text,
    at_least,
    read_number,
)
from evaltrail.domain.scoring.evaluators.patterns import find, read_pattern
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.values.typed import Value, quoted

MAX_CHARACTER_PAIRS = 10**10

_NUMBER = re.compile(
    r"""
    (?=[-−–.\d])
    (?: (?<![A-Za-z\d)%\-]) ([-−–]) [$€£¥₹]? )?      # a dash that joins two things, as in 16-3, is no sign
    ( (?: \d{1,3} (?:,\d{3}(?!\d))+ | \d+ ) (?:\.\d+)? | (?<![\w.]) \.\d+ )
    ( [eE][+-]?\d{1,3} (?![A-Za-z\d]) )?
    """,
    re.VERBOSE,
)


def check_comparable(first: int, second: int, limit: int, unit: str) -> None:
    """Refuse two texts whose lengths, multiplied, exceed `limit`. The time to compare them grows with that product."""
    if first * second > limit:
        hint = f"The product of the lengths may be {limit:,} at most; narrow them with `extract`."
        raise Refused(f"Texts of {first:,} and {second:,} {unit} are too long to compare.", hint)


def _read_last_number(value: Value) -> Decimal:
    if not isinstance(value, str):
        return Decimal(str(read_number(value)))
    if not (numbers := _NUMBER.findall(value)):
        raise ValueError(f"there is no number in {quoted(value)}")
    sign, digits, exponent = numbers[-1]
    return Decimal(("-" if sign else "") + digits.replace(",", "") + exponent)


_LastNumber = Annotated[Decimal, PlainValidator(_read_last_number), InputHint("text")]


class RegexMatch(EvaluatorKind):
    """A regular expression matches the output. A search that takes more than a second is an error."""

    kind = "regex_match"
    actual: Text = actual("The text to search.")
    pattern: Annotated[str, PlainValidator(read_pattern)] = Field(
        description="In Python's syntax. Start it with (?i) to ignore case."
    )
    full: Boolean = Field(default=False, description="Whether it must match the whole text, not only a part.")

    def score(self) -> Score:
        if (found := find(self.pattern, self.actual, full=self.full)) is None:
            return {"match": False}, f"{quoted(self.pattern)} doesn't match {quoted(self.actual)}"
        return {"match": True}, f"found {found[:60]!r}"


class Levenshtein(EvaluatorKind):
    """`distance` is how many characters must be inserted, deleted or replaced to turn the output into the expected
    text. `similarity` is 1 minus that distance over the longer text's length."""

    kind = "levenshtein"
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


class LastNumber(EvaluatorKind):
    """The last number in the output equals the last number in the expected text, by value. A sign, thousands commas,
    a decimal point and an exponent are understood."""

    kind = "last_number"
    actual: _LastNumber = actual("A text that holds a number, or a number.")
    expected: _LastNumber = Field(description="The right number, or a text whose last number it is.")
    tolerance: Annotated[float, at_least(0, read_number)] = Field(
        default=0, description="The largest absolute difference that still matches."
    )

    def score(self) -> Score:
        if self.actual == self.expected or abs(self.actual - self.expected) <= Decimal(str(self.tolerance)):
            return {"match": True}, None
        return {"match": False}, f"expected {self.expected}, but the last number is {self.actual}"
