"""Hashes (*marks*) that are kept of a redacted case, so that the case is recognized if it is added again."""

from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json, canonical, digest

ERASED = "(erased)"
PRUNED = "(pruned)"


def label_mark(suite: str, label: str) -> str:
    """Hash a case's name or key, salted with the suite's id, so that the case can be recognized after redaction."""
    return digest([suite, "label", label])


def values_mark(suite: str, values: Mapping[str, Json] | None) -> str | None:
    """Hash a case's values, ignoring the columns' names and whether a number came as text. None if all are empty."""
    texts = sorted(value if isinstance(value, str) else canonical(value) for value in (values or {}).values())
    filled = [text for text in texts if text]
    return digest([suite, "values", filled]) if filled else None


def marks_of(suite: str, name: str | None, key: str | None, values: Mapping[str, Json] | None) -> set[str]:
    labels = {label_mark(suite, label) for label in (name, key) if label is not None}
    return labels | {mark} if (mark := values_mark(suite, values)) else labels
