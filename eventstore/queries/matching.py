"""Users' search text in a query."""

import re

from evaltrail.domain.text.jsontext import valid_text


def pattern(text: str) -> str:
    """For `like ... escape '\\'`: matches wherever the text occurs, with its own `%` and `_` as text."""
    return "%" + re.sub(r"[\\%_]", r"\\\g<0>", valid_text(text[:1000])) + "%"
