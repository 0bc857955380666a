"""Escapes control characters, so that users' text can't send commands to a terminal."""

import re

# Controls but tab and newline, line separators, bidi embeddings, overrides and isolates, lone surrogates,
# and the two noncharacters that XML forbids.
_HARMFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode("ascii")


def visible(text: str) -> str:
    """Escape the characters that a terminal would obey, such as `\\x1b`. Newlines are kept."""
    return _HARMFUL.sub(_escape, text.replace("\r\n", "\n")).expandtabs(4)
