"""What is left of a redacted case: digests by which it is known when it comes again."""

from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json, canonical, digest

ERASED = "(erased)"
PRUNED = "(pruned)"


def label_mark(suite: str, label: str) -> str:
    """Of a name or a key. The suite's id is the salt, so one probe answers for all of a suite's redactions."""
    return digest([suite, "label", label])


def values_mark(suite: str, values: Mapping[str, Json] | None) -> str | None:
    """Whatever the columns are called, and whether a number came as text or not."""
    texts = sorted(value if isinstance(value, str) else canonical(value) for value in (values or {}).values())
    filled = [text for text in texts if text]
    return digest([suite, "values", filled]) if filled else None


def marks_of(suite: str, name: str | None, key: str | None, values: Mapping[str, Json] | None) -> set[str]:
    labels = {label_mark(suite, label) for label in (name, key) if label is not None}
    return labels | {mark} if (mark := values_mark(suite, values)) else labels
