"""The `json_match` evaluator kind, which looks for the expected fields among those of a structured output."""

import math
from collections.abc import Iterator
from datetime import date
from fractions import Fraction
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.differences import hidden_difference
from evaltrail.domain.scoring.evaluators.matches import equal
from evaltrail.domain.scoring.evaluators.parameters import at_least, parse_if_json, read_instant, read_number
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.suite.paths import Path, json_in
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, quoted

_SHOWN_DIFFERENCES = 3


def _read_actual(value: Value) -> Value:
    try:
        found = json_in(value) if isinstance(value, str) else value
    except ValueError:
        raise WrongValue(value, "JSON") from None
    if not isinstance(found, dict | list):
        raise WrongValue(value, "a map or a list")
    return found


def _read_expected(value: Value) -> Value:
    if not isinstance(found := parse_if_json(value), dict | list):
        raise WrongValue(value, "a map or a list in JSON")
    if found == {}:
        raise ValueError("it has no fields, so there is nothing to check")
    return found


def _is_finite_number(value: Value) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


class JsonMatch(EvaluatorKind):
    """The output has every expected field, with the expected value. It may have other fields too, at any depth. Lists
    must have the same length and order. A null differs from a missing field, and true from 1."""

    kind = "json_match"
    actual: Annotated[Any, PlainValidator(_read_actual)] = actual(
        "A map or a list, or text that is JSON or has JSON in a code fence."
    )
    expected: Annotated[Any, PlainValidator(_read_expected), InputHint("structure")] = Field(
        description="A map of the fields to look for, or a list."
    )
    tolerance: Annotated[float, at_least(0, read_number)] = Field(
        default=0, description="The largest absolute difference at which two numbers still match."
    )

    def score(self) -> Score:
        differences = self._differences(self.expected, self.actual, ())
        shown, others = list(islice(differences, _SHOWN_DIFFERENCES)), sum(1 for _ in differences)
        if others:
            shown.append(f"and {counted(others, 'more difference')}")
        return {"match": not shown}, "; ".join(shown) or None

    def _differences(self, want: Value, have: Value, steps: tuple[str, ...]) -> Iterator[str]:
        # An empty map is compared as a whole, since `errors: {}` would otherwise accept any errors.
        if isinstance(want, dict) and isinstance(have, dict) and want:
            for key, item in want.items():
                if key in have:
                    yield from self._differences(item, have[key], (*steps, key))
                else:
                    yield f"{Path('$', None, (*steps, key))} is missing"
        elif isinstance(want, list) and isinstance(have, list):
            if len(want) != len(have):
                lengths = f"expected {counted(len(want), 'item')}, got {len(have)}"
                yield f"{Path('$', None, steps)}: {lengths}: {quoted(have)}"
                return
            for index, (item, theirs) in enumerate(zip(want, have, strict=True)):
                yield from self._differences(item, theirs, (*steps, str(index)))
        elif not self._same(want, have):
            values = f"expected {quoted(want)}, got {quoted(have)}{hidden_difference(want, have)}"
            yield f"{Path('$', None, steps)}: {values}"

    def _same(self, want: Value, have: Value) -> bool:
        if self.tolerance and _is_finite_number(want) and _is_finite_number(have):
            # In floats, 1.1 is further than 0.1 from 1.
            return abs(Fraction(str(want)) - Fraction(str(have))) <= Fraction(str(self.tolerance))
        if isinstance(want, date) or isinstance(have, date):  # JSON has dates only as text.
            try:
                return read_instant(want) == read_instant(have)
            except WrongValue:
                return False
        return equal(want, have)
