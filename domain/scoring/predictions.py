"""Reads the labels of a classification, and decides which spellings are the same label."""

import math
import re
from typing import NamedTuple

from evaltrail.domain.scoring.kinds import WrongValue
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.text.lookalikes import composed, with_plain_typography
from evaltrail.domain.values.typed import Value, as_text, quoted

MAX_LABEL = 200
NO_LABEL = ""
"""Stands for an error, or an output that is no label, in a confusion matrix. No label is empty."""
_WHOLE_WITH_DECIMALS = re.compile(r"(-?[0-9]+)\.0+")


class Prediction(NamedTuple):
    """What one `classification` evaluator made of one trial."""

    expected: str | None = None
    """The right label, or None if the case has none that can be used."""
    predicted: str = NO_LABEL
    erred: bool = False
    """True if an error kept the output from being read, so that it could have been any label."""
    case_sensitive: bool = False


def read_label(value: Value) -> str:
    """Return a text, a number or a boolean as a label, with its spacing tidied. Raises ValueError for anything else."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        value = as_text(value)
    if isinstance(value, dict) and value:
        raise ValueError(f"{quoted(value)} is not a label; map one of its fields: {quoted(list(value), 120)}")
    if not isinstance(value, str):
        raise WrongValue(value, "a label")
    if not (label := tidy_label(value)):
        raise WrongValue(None, "a label")
    if len(label) > MAX_LABEL:
        raise ValueError(f"{quoted(label)} is too long for a label, which has at most {MAX_LABEL} characters")
    return label


def tidy_label(text: str) -> str:
    label = " ".join(with_plain_typography(valid_text(text)).split())
    # A table with a gap in a column of integers writes the others as 1.0 and 2.0. Codes such as 007 stay as they are.
    return whole[1] if (whole := _WHOLE_WITH_DECIMALS.fullmatch(label)) else label


def label_key(label: str, case_sensitive: bool) -> str:
    """Return a text that is equal for two tidied labels if they name the same class."""
    return composed(label, case_sensitive=case_sensitive)
