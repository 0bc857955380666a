"""Evaluator kinds that check whether the output equals an expected value, or one of several."""

from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import date
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.differences import hidden_difference
from evaltrail.domain.scoring.evaluators.parameters import (
    Boolean,
    Booleans,
    Instant,
    Number,
    Numbers,
    Object,
    Objects,
    Present,
    Strings,
    Text,
    read_instant,
    read_texts,
)
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.text.lookalikes import composed
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import ModelRef, ObjectRef, Value, quoted

_ORDERED = "Whether order counts. Duplicates count either way."
_CASE = "Whether upper and lower case differ."
_TRIM = "Ignore whitespace at both ends."


def equal(first: Value, second: Value) -> bool:
    """True if two values are equal. Unlike in Python, `true` is not 1, and a date equals its midnight."""
    if isinstance(first, bool) or isinstance(second, bool):
        return first is second
    if isinstance(first, date) and isinstance(second, date):
        return read_instant(first) == read_instant(second)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(equal, first, second))
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(equal(item, second[key]) for key, item in first.items())
    if isinstance(first, ModelRef) and isinstance(second, ModelRef):
        return first.name == second.name and equal(first.params, second.params)
    return bool(first == second)


def _score_match(match: bool, actual: Value, expected: Value) -> Score:
    if match:
        return {"match": True}, None
    return {"match": False}, f"expected {quoted(expected)}, got {quoted(actual)}{hidden_difference(expected, actual)}"


def _score_lists(actual: Sequence[Hashable], expected: Sequence[Hashable], ordered: bool) -> Score:
    if actual == expected:
        return {"match": True}, None
    have, want = Counter(actual), Counter(expected)
    if have == want:
        return {"match": not ordered}, f"the right items in another order: {quoted(actual)}"
    missing, unexpected = list((want - have).elements()), list((have - want).elements())
    differences = (("missing", missing), ("unexpected", unexpected))
    reason = "; ".join(f"{word} {quoted(items)}" for word, items in differences if items)
    return {"match": False}, reason + (hidden_difference(missing[0], unexpected[0]) if missing and unexpected else "")


def _normalize(text: str, case_sensitive: bool, trim: bool) -> str:
    return composed(text.strip() if trim else text, case_sensitive=case_sensitive)


def _read_choices(value: Value) -> str | list[str]:
    return value if isinstance(value, str) else read_texts(value)


def _listed_choices(expected: str) -> list[str]:
    """Return the texts in an expected text that is written as a list of texts, and otherwise an empty list."""
    try:
        items = parse_list(expected) or []
    except ValueError as error:
        raise Refused(f"The expected text {error}.", 'Write it like ["a", "b"].') from None
    return items if all(isinstance(item, str) for item in items) else []


def _describe_object(reference: ObjectRef) -> str:
    return f"{reference.type} {quoted(reference.key)}"


class BooleanMatch(EvaluatorKind):
    """The output is the expected boolean."""

    kind = "boolean_match"
    actual: Boolean = actual("A boolean, or the text true or false.")
    expected: Boolean = Field(description="true or false.")

    def score(self) -> Score:
        return _score_match(self.actual == self.expected, self.actual, self.expected)


class StringMatch(EvaluatorKind):
    """The output is the expected text, or any one of several. Surrounding whitespace counts unless `trim` is set.
    An accented letter equals the same letter with a combining accent."""

    kind = "string_match"
    shows_diff = True
    actual: Text = actual("The text to check.")
    expected: Annotated[str | list[str], PlainValidator(_read_choices), InputHint("text")] = Field(
        description="A text, or a list of texts of which any will do."
    )
    case_sensitive: Boolean = Field(default=True, description=_CASE)
    trim: Boolean = Field(default=False, description=_TRIM)

    def score(self) -> Score:
        rules = self.case_sensitive, self.trim
        text, expected = _normalize(self.actual, *rules), self.expected
        # A cell holding `["a", "b"]` may be the one answer, or list two answers.
        if isinstance(expected, str):
            if text == _normalize(expected, *rules):
                return {"match": True}, None
            expected = _listed_choices(expected) or expected
        choices = [_normalize(choice, *rules) for choice in ([expected] if isinstance(expected, str) else expected)]
        if text in choices:
            return {"match": True}, None
        hidden = next(filter(None, (hidden_difference(choice, text) for choice in choices)), "")
        return {"match": False}, f"expected {quoted(expected)}, got {quoted(self.actual)}{hidden}"


class NumberMatch(EvaluatorKind):
    """The output is the expected number. 3 equals 3.0, and large integers compare exactly."""

    kind = "number_match"
    actual: Number = actual("A number, or text that is wholly one.")
    expected: Number = Field(description="The right number.")

    def score(self) -> Score:
        return _score_match(self.actual == self.expected, self.actual, self.expected)


class DatetimeMatch(EvaluatorKind):
    """The output is the expected date or timestamp. A date counts as its midnight, and a time with no zone as UTC."""

    kind = "datetime_match"
    actual: Instant = actual("A date or timestamp, or its ISO 8601 text.")
    expected: Instant = Field(description="The right date or timestamp.")

    def score(self) -> Score:
        return _score_match(self.actual == self.expected, self.actual, self.expected)


class BooleanArrayMatch(EvaluatorKind):
    """The output is the expected list of booleans."""

    kind = "boolean_array_match"
    shows_diff = True
    actual: Booleans = actual("A list of booleans, or text that spells one.")
    expected: Booleans = Field(description="The right list.")
    ordered: Boolean = Field(default=True, description=_ORDERED)

    def score(self) -> Score:
        return _score_lists(self.actual, self.expected, self.ordered)


class NumberArrayMatch(EvaluatorKind):
    """The output is the expected list of numbers."""

    kind = "number_array_match"
    shows_diff = True
    actual: Numbers = actual("A list of numbers, or text that spells one.")
    expected: Numbers = Field(description="The right list.")
    ordered: Boolean = Field(default=True, description=_ORDERED)

    def score(self) -> Score:
        return _score_lists(self.actual, self.expected, self.ordered)


class StringArrayMatch(EvaluatorKind):
    """The output is the expected list of texts."""

    kind = "string_array_match"
    shows_diff = True
    actual: Strings = actual("A list of texts, or text that spells one.")
    expected: Strings = Field(description="The right list.")
    ordered: Boolean = Field(default=True, description=_ORDERED)
    case_sensitive: Boolean = Field(default=True, description=_CASE)
    trim: Boolean = Field(default=False, description=_TRIM)

    def score(self) -> Score:
        have = [_normalize(text, self.case_sensitive, self.trim) for text in self.actual]
        want = [_normalize(text, self.case_sensitive, self.trim) for text in self.expected]
        return _score_lists(have, want, self.ordered)


class ExactMatch(EvaluatorKind):
    """The output equals the expected value, of any type. Text is never parsed. Numbers compare by value, dates and
    timestamps by instant, objects and object sets by reference, maps without order, lists in order, and models by name
    and parameters."""

    kind = "exact_match"
    shows_diff = True
    strict_types = True
    actual: Any = actual("The value to check.")
    expected: Present = Field(description="The right value.")

    def score(self) -> Score:
        return _score_match(equal(self.actual, self.expected), self.actual, self.expected)


class ObjectMatch(EvaluatorKind):
    """The output is the expected object: the same type and key."""

    kind = "object_match"
    shows_diff = True
    actual: Object = actual("A reference to an object.")
    expected: Object = Field(description="The right object.")

    def score(self) -> Score:
        if self.actual == self.expected:
            return {"match": True}, None
        return {"match": False}, f"expected {_describe_object(self.expected)}, got {_describe_object(self.actual)}"


class ObjectSetContains(EvaluatorKind):
    """The output is one of the objects in the expected set."""

    kind = "object_set_contains"
    actual: Object = actual("A reference to an object.")
    expected: Objects = Field(description="The objects of which any will do.")

    def score(self) -> Score:
        if self.actual in self.expected.objects:
            return {"match": True}, None
        keys = [member.key for member in self.expected.objects]
        return {"match": False}, f"{_describe_object(self.actual)} is not among {self.expected.type} {quoted(keys)}"
