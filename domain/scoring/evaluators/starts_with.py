"""The `starts_with` evaluator kind, which checks how the output begins."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field, PlainValidator

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.differences import hidden_difference
from evaltrail.domain.scoring.evaluators.parameters import Boolean, Text, read_filled_texts
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.text.lookalikes import composed
from evaltrail.domain.values.typed import Value, quoted


def _read_prefixes(value: Value) -> list[str]:
    if isinstance(value, str) and value.strip():
        with suppress(ValueError):
            return read_filled_texts(value)
        # Text that only begins like a list, such as `["`, is how a list in the output would start.
        if not value.rstrip().endswith("]"):
            return [value]
    return read_filled_texts(value)


class StartsWith(EvaluatorKind):
    """The output starts with the expected text, or with any one of several. Leading whitespace counts unless `trim` is
    set. The text may end inside a word, so `No` also matches `Nothing`."""

    kind = "starts_with"
    actual: Text = actual("The text to check.")
    expected: Annotated[list[str], PlainValidator(_read_prefixes), InputHint("text")] = Field(
        description="A text, or a list of texts of which any will do."
    )
    case_sensitive: Boolean = Field(default=True, description="Whether upper and lower case differ.")
    trim: Boolean = Field(default=False, description="Ignore whitespace at the start.")

    def score(self) -> Score:
        text, *prefixes = (
            composed(each.lstrip() if self.trim else each, case_sensitive=self.case_sensitive)
            for each in (self.actual, *self.expected)
        )
        if text.startswith(tuple(prefixes)):
            return {"match": True}, None
        hidden = next(filter(None, (hidden_difference(prefix, text[: len(prefix)]) for prefix in prefixes)), "")
        wanted = quoted(self.expected[0]) if len(prefixes) == 1 else f"one of {quoted(self.expected)}"
        return {"match": False}, f"expected it to start with {wanted}, got {quoted(self.actual)}{hidden}"
