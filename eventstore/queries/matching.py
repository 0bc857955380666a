import re

from evaltrail.domain.text.jsontext import valid_text


def like_pattern(text: str) -> str:
    """Return a pattern for `like ... escape '\\'` that finds the text anywhere, taking `%` and `_` literally."""
    return "%" + re.sub(r"[\\%_]", r"\\\g<0>", valid_text(text[:1000])) + "%"
