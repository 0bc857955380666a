"""The `last_number` evaluator kind, which compares the final answers of two texts."""

from fractions import Fraction
from typing import Annotated

from pydantic import Field, PlainValidator

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import at_least, read_number
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.domain.values.typed import Value, quoted
from evaltrail.domain.values.written_numbers import WrittenNumber, ends_in_several_numbers, last_number


def _read_last_number(value: Value, *, alone: bool = False) -> WrittenNumber:
    if not isinstance(value, str):
        number = read_number(value)
        return WrittenNumber(str(number), number if isinstance(number, int) else Fraction(str(number)))
    thought, answer = split_thought(value)
    if not answer or not (found := last_number(answer)):
        raise ValueError(f"there is no number in {quoted(value)}{', apart from its thought' if thought else ''}")
    if alone and ends_in_several_numbers(answer):
        hint = "give one number, pick it with `extract`, or use `string_match`"
        raise ValueError(f"{quoted(value)} ends in several numbers, and only the last would be checked; {hint}")
    return found


def _read_expected(value: Value) -> WrittenNumber:
    return _read_last_number(value, alone=True)


def _describe(number: WrittenNumber) -> str:
    return number.text if number.context in ("", number.text) else f"{number.text} ({number.context})"


class LastNumber(EvaluatorKind):
    """The last number in the output equals the last number in the expected text, by value. It may have a sign,
    thousands separators or an exponent, or be a fraction, in plain text or LaTeX. A range, time, date, version or
    formula matches only one that is written alike."""

    kind = "last_number"
    actual: Annotated[WrittenNumber, PlainValidator(_read_last_number), InputHint("text")] = actual(
        "A text that holds a number, or a number."
    )
    expected: Annotated[WrittenNumber, PlainValidator(_read_expected), InputHint("text")] = Field(
        description="The right number, or a text such as a worked solution that ends with it."
    )
    tolerance: Annotated[float, at_least(0, read_number)] = Field(
        default=0, description="The largest absolute difference that still matches."
    )

    def score(self) -> Score:
        have, want = self.actual, self.expected
        if self._same_value() and want.context in ("", have.context):
            return {"match": True}, None
        if have.value is None:
            return {"match": False}, f"expected {_describe(want)}, but the last number is part of {_describe(have)}"
        return {"match": False}, f"expected {_describe(want)}, but the last number is {_describe(have)}"

    def _same_value(self) -> bool:
        have, want = self.actual.value, self.expected.value
        if have is None or want is None:
            return self.actual.text == self.expected.text
        return have == want or (self.tolerance > 0 and abs(Fraction(have) - want) <= Fraction(str(self.tolerance)))
