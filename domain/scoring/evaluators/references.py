"""Recognizes the columns that hold reference answers, and reads a cell that may list several."""

import re
from collections.abc import Iterable
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.documents import read_documents
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import Value

_CERTAIN = re.compile(
    r"reference|groundtruths?(answers?)?"
    r"|(standard|reference|expected|gold|golden|ideal|correct|gt)(answer|output|response)s?"
)
_POSSIBLE = re.compile(
    r"(ref|reference|expected|gold|golden|ideal|truth|groundtruth|gt)s?(text|result|value)?\d*"
    r"|(ref|reference|expected|gold|golden|ideal|groundtruth|gt|standard|correct|true|right|best|target)"
    r".*(answer|output|response)s?\d*"
    r"|answers?(key|gt|gold|ref|reference|expected|groundtruth)"
)


def letters(name: str) -> str:
    """Return a column's name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def names_references(name: str) -> bool:
    """True if a column with this name is taken to hold reference answers, as `ground_truths` is."""
    return bool(_CERTAIN.fullmatch(letters(name)))


def may_name_references(name: str) -> bool:
    """True if a column with this name could hold reference answers. `references` might list sources instead."""
    return names_references(name) or bool(_POSSIBLE.fullmatch(letters(name)))


def read_references(value: Value) -> Value:
    """Return a cell's reference answer, a tuple if the cell lists several texts, or None if it has no answer."""
    if isinstance(value, str | list):
        with suppress(ValueError):  # Any other value, such as a list of numbers, is itself the answer.
            texts = read_documents(value)
            return tuple(texts) if len(texts) > 1 else texts[0] if texts else None
    return value


def check_references(rows: Iterable[tuple[str, Value]]) -> None:
    """Raise Refused if only some rows have a reference answer. Each row is (its name in errors, its reference)."""
    having: list[str] = []
    lacking: list[str] = []
    for place, reference in rows:
        (having if read_references(reference) is not None else lacking).append(place)
    if having and lacking:
        raise Refused(
            f"Rows with and without a reference are mixed. With one: {listed(having)}. Without: {listed(lacking)}.",
            "The two sorts get different metrics. Give every row a reference or none, or evaluate them apart.",
        )
