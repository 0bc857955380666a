"""Names and recognizes the marker that `redact-text` leaves in place of a text."""

import re

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, dumps

_MARKER = re.compile(r"\[\$ERASED_\d+\]")


def erased_text_name(operation: int) -> str:
    """Return the name in the marker, such as `[$ERASED_12]`, that an operation puts in place of a text."""
    return f"ERASED_{operation}"


def loses_marker(before: Json, after: Json) -> bool:
    """True if a change removes a marker, as it would if it brought the erased text back."""
    return len(_MARKER.findall(dumps(after))) < len(_MARKER.findall(dumps(before)))


def refuse_erased_text(options: Json) -> None:
    """Raise Refused if options have lost a text. An evaluator would otherwise look for the marker, and might pass."""
    if found := _MARKER.search(dumps(options)):
        raise Refused(f"Its options have {found[0]} in place of a text that was erased.", "Edit them.", field="options")
