"""Names and recognizes the marker that `redact-text` leaves in place of a text."""

import re

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, dumps


def erased_text_name(operation: int) -> str:
    """Return the name in the marker, such as `[$ERASED_12]`, that an operation puts in place of a text."""
    return f"ERASED_{operation}"


def refuse_erased_text(options: Json) -> None:
    """Raise Refused if options have lost a text. An evaluator would otherwise look for the marker, and might pass."""
    if found := re.search(r"\[\$ERASED_\d+\]", dumps(options)):
        raise Refused(f"Its options have {found[0]} in place of a text that was erased.", "Edit them.", field="options")
