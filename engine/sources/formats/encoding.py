"""Detects a text file's encoding, or validates the one that the user named."""

import io
import math
import re
from pathlib import Path

from evaltrail.domain.errors import Refused

ENCODING_HINT = "Save it as UTF-8, or name its encoding with `encoding`, such as cp1250 or utf-16-le."
_CANDIDATES = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030"]
_BLOCK = 8192
# In every candidate, a character ends at an even offset that follows a space, a comma or the like.
_WHOLE_CHARACTERS = re.compile(rb"(?:..)*.[\x00-\x2f]|", re.DOTALL)


def validate_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise Refused(f"There is no encoding named {name!r}.", "Try utf-8 or cp1252.", field="encoding") from None
    return name


def detect_encoding(file: Path) -> tuple[str, str]:
    """Return the file's encoding, and a decoded sample that holds its first non-ASCII text ("" if there is none)."""
    with file.open("rb") as stream:
        while (sample := stream.read(_BLOCK)) and sample.isascii():
            pass
        sample += stream.read(_BLOCK)
        if stream.read(1) and (whole := _WHOLE_CHARACTERS.match(sample)):
            sample = whole[0]
    if sample.isascii():
        return "utf_8", ""
    from charset_normalizer import from_bytes

    # With no threshold, UTF-8 is among the matches even where it is all symbols, which the library takes for noise.
    matches = from_bytes(
        sample, 1, len(sample), math.inf, cp_isolation=_CANDIDATES, preemptive_behaviour=False, enable_fallback=False
    )
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    return (match.encoding, str(match)) if match else ("utf_8", "")
