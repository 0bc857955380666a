"""Rewrites mathematics from LaTeX and Unicode in one plain notation, so that `\\frac{3}{4}` and `¾` become `3/4`."""

import re
import unicodedata
from collections.abc import Callable

from evaltrail.domain.text.lookalikes import with_plain_typography

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_SIGNS = str.maketrans(_SUPERSCRIPTS + "⁄∕／÷．٫٬·⋅", "0123456789-+////..,××")
_SYMBOLS = {"times": "×", "cdot": "×", "div": "/", "pi": "π", "pm": "±", "sim": "-", "left": "", "right": ""}
_ARGUMENT = r"\s*+(\{[^{}]*+\}|\w)"
_UNIT = r"(?:[cdkm]?m|s|in|ft|yd|mi|[a-z]{4,20})"
_MAX_NESTING = 10


def _operand(latex: str) -> str:
    """Return a LaTeX command's argument without braces or spaces, in parentheses unless it is a plain number."""
    text = "".join(latex.strip("{}").split())
    return text if re.fullmatch(r"-?[\d.,]+", text) else f"({text})"


def _fraction(found: re.Match[str]) -> str:
    return f"{found[1]}{' ' if found[1] else found[2]}{_operand(found[3])}/{_operand(found[4])}"


def _unicode_fraction(found: re.Match[str]) -> str:
    return f"{found[1]} {unicodedata.normalize('NFKC', found[2])}".lstrip()


_Rules = list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]]
_UNICODE: _Rules = [
    (re.compile(r"(?<=\d)，(?=\d{3}(?!\d))"), ","),
    (re.compile(rf"(\d?)([¼-¾⅐-⅞]|[{_SUPERSCRIPTS}]{{1,9}}[⁄/][₀-₉]+)"), _unicode_fraction),
    # After a word, a superscript is a footnote or part of a unit.
    (re.compile(rf"(?<=[\d)])[{_SUPERSCRIPTS}]+"), lambda found: "^" + found[0].translate(_SIGNS)),
    (re.compile(rf"[{_SUPERSCRIPTS}]+"), ""),
]
_LATEX: _Rules = [
    (re.compile(r"\{([,.:'])\}|\\([%$])|\\!"), r"\1\2"),
    (re.compile(r"(?<=\d),\\,(?=\d{3})"), ","),
    (re.compile(r"(?<!\\[,:; ])-\\[,:; ]"), "-"),
    (re.compile(r"\\[,:; ]|\\thinspace\s*|(?<=\d)\{ \}|(?<=\d)~(?=\d{3})"), " "),
    (re.compile(r"\^\s*\{?\\circ\}?"), "°"),
    (re.compile(rf"\\({'|'.join(_SYMBOLS)})(?![a-zA-Z]) ?"), lambda found: _SYMBOLS[found[1]]),
]
# Each of these rewrites a command whose arguments hold no braces, so nested commands take several rounds.
_LATEX_GROUPS: _Rules = [
    (re.compile(r"\\(?:text\w*|math\w+|boldsymbol|bm|mbox|num)\s*\{([^{}]*+)\}"), r"\1"),
    (re.compile(rf"(\d?)( ?)\\[cdst]?frac{_ARGUMENT}{_ARGUMENT}"), _fraction),
    (re.compile(r"\{([^{}]*?)\\over\b([^{}]*+)\}"), lambda found: f" {_operand(found[1])}/{_operand(found[2])}"),
    (re.compile(rf"\\sqrt(\[\d+\])?{_ARGUMENT}"), lambda found: f"√{found[1] or ''}{_operand(found[2])}"),
    (re.compile(r"\^(\{[^{}]*+\})"), lambda found: "^" + _operand(found[1])),
]
_PLAIN: _Rules = [
    (re.compile(r"(?<=\d)\*\*(?=-?\d)"), "^"),
    (re.compile(r"\*\*"), ""),  # Markdown's bold
    (re.compile(rf"(?<![a-z])({_UNIT})\^-?[1-3]\b|\^\((?:st|nd|rd|th)\)"), r"\1"),
    (re.compile(r"\^\((-?\d+)\)"), r"^\1"),
    (re.compile(r"(?<=\d) ?[×x*] ?(?=10\^)"), "×"),
    (re.compile(r"(?<![A-Za-z])pi(?= ?[/*^] ?\d)"), "π"),
    (re.compile(r"(?<=\d) ?(?:[*×] ?)?pi\b"), "π"),
    (re.compile(r"(?<=\d) ?(?:[*×] ?)?(?=[π√])"), ""),
    (re.compile(r"\+/-"), "±"),
]


def _apply(rules: _Rules, text: str) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def plain_math(text: str) -> str:
    """Return the text with fractions written `3/4`, powers `10^-3`, roots `√2`, and ASCII's spaces and minus signs."""
    if not text.isascii():
        text = with_plain_typography(_apply(_UNICODE, text).translate(_SIGNS))
    if "\\" in text or "{" in text:
        text = _apply(_LATEX, text)
        for _ in range(_MAX_NESTING):
            before, text = text, _apply(_LATEX_GROUPS, text)
            if text == before:
                break
    return _apply(_PLAIN, text) if re.search(r"[*^π√+]|pi\b", text) else text
