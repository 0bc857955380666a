"""Handles characters that look alike or can't be seen, such as a no-break space or a combining accent."""

import re
import unicodedata

_PLAIN = (
    dict.fromkeys("\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " ")
    | dict.fromkeys("‘’‚‛´\u02bc\uff07", "'")
    | dict.fromkeys("“”„‟\uff02", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\ufe63\uff0d", "-")
    # The joiners U+200C and U+200D are not dropped, because they change a word's spelling or an emoji.
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
)
_TYPOGRAPHIC = re.compile(f"[{''.join(_PLAIN)}]")


def composed(text: str, *, case_sensitive: bool = True) -> str:
    """Return the text in Unicode's form NFC, in which `e` with a combining accent is the one character `é`."""
    if text.isascii():
        return text if case_sensitive else text.lower()
    return unicodedata.normalize("NFC", text if case_sensitive else unicodedata.normalize("NFD", text).casefold())


def with_plain_typography(text: str) -> str:
    """Replace typographic spaces, quotes and hyphens with those of ASCII, and drop characters that have no width."""
    return text if text.isascii() else _TYPOGRAPHIC.sub(lambda found: _PLAIN[found[0]], text)


def is_easily_missed(character: str) -> bool:
    """True if the character is invisible, is a combining mark, or looks like a space, quote or hyphen of ASCII."""
    return character in _PLAIN or unicodedata.category(character) in ("Mn", "Cf", "Zl", "Zp")


def character_name(character: str) -> str:
    """Name a character, as in `U+00A0 (no-break space)`."""
    name = unicodedata.name(character, "").lower()
    return f"U+{ord(character):04X}" + (f" ({name})" if name else "")
