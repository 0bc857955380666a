"""Evaluator kinds that check whether an output's value or size lies between `min` and `max`, both inclusive."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.differences import easily_missed_characters
from evaltrail.domain.scoring.evaluators.parameters import Count, Instant, Integer, Number, Objects, Text
from evaltrail.domain.text.lookalikes import composed, with_plain_typography
from evaltrail.domain.values.typed import Value, quoted


def _bound_field(side: str) -> Any:
    return Field(default=None, description=f"The {side} that passes. Either end may be left out, but not both.")


def _check_bounds(low: Value, high: Value) -> None:
    if low is None and high is None:
        raise Refused("The range has no ends.", "Give `min`, `max` or both.", field="options.min")
    if low is not None and high is not None and low > high:
        raise Refused(f"The range is empty: min {quoted(low)} is above max {quoted(high)}.", field="options.min")


def _score_in_range(what: str, value: Value, low: Value, high: Value) -> Score:
    _check_bounds(low, high)
    if low is not None and value < low:
        return {"match": False}, f"{what} is {quoted(value)}, below the minimum of {quoted(low)}"
    if high is not None and value > high:
        return {"match": False}, f"{what} is {quoted(value)}, above the maximum of {quoted(high)}"
    return {"match": True}, None


class _Range(EvaluatorKind):
    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        if "min" not in mapped and "max" not in mapped:
            _check_bounds(fixed["min"], fixed["max"])


class IntegerRange(_Range):
    """The output is an integer between `min` and `max`, inclusive."""

    kind = "integer_range"
    actual: Integer = actual("A whole number, or text that is wholly one.")
    min: Integer | None = _bound_field("lowest value")
    max: Integer | None = _bound_field("highest value")

    def score(self) -> Score:
        return _score_in_range("the value", self.actual, self.min, self.max)


class FloatRange(_Range):
    """The output is a number between `min` and `max`, inclusive."""

    kind = "float_range"
    actual: Number = actual("A number, or text that is wholly one.")
    min: Number | None = _bound_field("lowest value")
    max: Number | None = _bound_field("highest value")

    def score(self) -> Score:
        return _score_in_range("the value", self.actual, self.min, self.max)


class DatetimeRange(_Range):
    """The output is a date or timestamp between `min` and `max`. A date means its midnight; the default zone is UTC."""

    kind = "datetime_range"
    actual: Instant = actual("A date or timestamp, or its ISO 8601 text.")
    min: Instant | None = _bound_field("earliest instant")
    max: Instant | None = _bound_field("latest instant")

    def score(self) -> Score:
        return _score_in_range("the time", self.actual, self.min, self.max)


class StringLength(_Range):
    """The output's length in characters (Unicode code points) is between `min` and `max`, inclusive."""

    kind = "string_length"
    actual: Text = actual("The text to measure.")
    min: Count | None = _bound_field("shortest length")
    max: Count | None = _bound_field("longest length")

    def score(self) -> Score:
        metrics, reason = _score_in_range("the length", len(self.actual), self.min, self.max)
        if reason and not self.actual.isascii() and self.max is not None:
            seen = with_plain_typography(composed(self.actual))
            if len(seen) <= self.max < len(self.actual):
                reason += f"; it counts {easily_missed_characters(self.actual)}"
        return metrics, reason


class ObjectSetSize(_Range):
    """The number of distinct objects in the output is between `min` and `max`, inclusive."""

    kind = "object_set_size"
    actual: Objects = actual("An object set, or a list of objects.")
    min: Count | None = _bound_field("smallest size")
    max: Count | None = _bound_field("largest size")

    def score(self) -> Score:
        return _score_in_range("the size", len(set(self.actual.objects)), self.min, self.max)
