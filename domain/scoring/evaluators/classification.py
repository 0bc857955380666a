"""The evaluator kind whose trials add up to a confusion matrix."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, read_list
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction, label_key, read_label, tidy_label
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, quoted

MAX_CLASSES = 1000
"""The most labels that the cases of one run may expect."""


class _Labels(tuple[str, ...]):
    """A list of labels that has been validated. Options are validated again for every trial, which this spares."""


def _read_labels(value: Value) -> _Labels | None:
    if value is None or isinstance(value, _Labels):
        return value
    if not 0 < len(labels := read_list(value, read_label)) <= MAX_CLASSES:
        raise ValueError(f"it has {len(labels):,} labels, and may have from 1 to {MAX_CLASSES:,}")
    return _Labels(labels)


def _read_expected(value: Value) -> str:
    # Other kinds take such a text for a list of alternatives. As one label, it would fail every output.
    if isinstance(value, str) and value.lstrip().startswith(('["', "['")) and parse_list(value):
        raise ValueError(f"{quoted(value)} is a list, and a case has one label")
    return read_label(value)


@lru_cache(maxsize=64)
def _by_key(labels: Sequence[str], case_sensitive: bool) -> dict[str, str]:
    return {label_key(label, case_sensitive): label for label in labels}


class Classifier(EvaluatorKind):
    """The output is the expected label. A run also gets accuracy, macro F1, each class's precision, recall and F1,
    and a confusion matrix. Spacing is ignored, and a number or a boolean equals its text."""

    kind = "classification"
    unmappable = ("labels", "case_sensitive")
    actual: Annotated[str, PlainValidator(read_label)] = actual("The predicted label.")
    expected: Annotated[str, PlainValidator(_read_expected), InputHint("text")] = Field(description="The right label.")
    labels: Annotated[Sequence[str] | None, PlainValidator(_read_labels), InputHint("structure")] = Field(
        default=None, description="Every class, in the order to show them. Any other output is no label."
    )
    case_sensitive: Boolean = Field(default=False, description="Whether upper and lower case differ.")

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        labels: Sequence[str] = fixed["labels"] or ()
        if len(distinct := _by_key(labels, fixed["case_sensitive"])) < len(labels):
            twice = next(label for label in labels if label not in distinct.values() or labels.count(label) > 1)
            hint = "List it once, or set `case_sensitive` if upper and lower case differ."
            raise Refused(f"The label {quoted(twice)} is listed twice.", hint, field="options.labels")

    @classmethod
    def check_cases(cls, values_of: Callable[[str], Iterable[tuple[str, Value]]]) -> None:
        keys = set()
        for _, value in values_of("expected"):
            with suppress(ValueError):  # Its trials will report it.
                keys.add(label_key(read_label(value), case_sensitive=False))
            if len(keys) > MAX_CLASSES:
                hint = "Map `expected` to a column of labels, or compare free text with `string_match`."
                raise Refused(f"The cases expect more than {MAX_CLASSES:,} different labels.", hint)

    @classmethod
    def check_listed(cls, name: str, fixed: Mapping[str, Value]) -> None:
        """Refuse the name of a class if the options in `fixed` have a list of labels that lacks it."""
        labels, case_sensitive = fixed["labels"], fixed["case_sensitive"]
        if labels and label_key(tidy_label(name), case_sensitive) not in _by_key(labels, case_sensitive):
            raise unknown("class", name, labels)

    def score(self) -> Score:
        expected, predicted = self._listed(self.expected), self._listed(self.actual)
        if not expected:
            error = unknown("label", self.expected, self.labels or ())
            raise Refused(f"The expected label {quoted(self.expected)} is not in `labels`.", error.hint)
        if label_key(expected, self.case_sensitive) == label_key(predicted, self.case_sensitive):
            return {"match": True}, None
        unlisted = "" if predicted else ", which is not in `labels`"
        return {"match": False}, f"expected {quoted(expected)}, got {quoted(self.actual)}{unlisted}"

    def prediction(self) -> Prediction:
        return Prediction(self._listed(self.expected), self._listed(self.actual), False, self.case_sensitive)

    def without_label(self, *, erred: bool) -> Prediction:
        """Return the prediction of a trial whose output is missing or no label. `actual` need not be set."""
        return Prediction(self._listed(self.expected) or None, NO_LABEL, erred, self.case_sensitive)

    def _listed(self, label: str) -> str:
        """Return a label as `labels` spells it, or NO_LABEL if that list lacks it."""
        if self.labels is None:
            return label
        return _by_key(self.labels, self.case_sensitive).get(label_key(label, self.case_sensitive), NO_LABEL)
