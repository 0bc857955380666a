"""Parses text that holds a list, as JSON writes it or as Python or NumPy prints it.

List columns and evaluators' list parameters all use `parse_list`, so a cell means the same in each of them.
"""

import ast
import re
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import Value, decode, encode, quoted

_WRAPPER = r"(?:array|Index|list|set|frozenset|dict_keys|dict_values)\("
_START = re.compile(rf"\s*+(?:[\[({{]|{_WRAPPER})")
# A text may well begin with `[1]`, `[Source: FAQ]` or `("Acme", "we") agrees`. These beginnings were meant as lists.
_MEANT_AS_LIST = re.compile(
    rf"""
    (?: {_WRAPPER} )? \[ [\s\[]*+ (?: [bu]?["'“”„‘’{{] | \\" | \w+\(\w+= | (?:np\.\w+|array)\( )
    | (?: {_WRAPPER} )? \[ \s*+ -?\d (?> [\d\s,.e+-]*? (?:\.\.\.|…) ) [\d\s,.e+-]*+ \] (?:,.*\)|\))? \Z
    | (?: {_WRAPPER} )? [({{] \s*+ ["'“”„‘’] (?> [^"'“”’] | ["'“”’](?=\w) )*+ ["'“”’] \s*+
      (?: , \s*+ ["'“”„‘’.] (?: [^)}}]*+ | .*[)}}] ) | , \s*+ \) | \}} ) \Z
    """,
    re.VERBOSE | re.DOTALL,
)

_ESCAPE = r"""\\[\\'"nrtxuU]"""
_TEXT = re.compile(rf"""u?(?:'(?>[^'\\]|{_ESCAPE})*+'|"(?>[^"\\]|{_ESCAPE})*+")""")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*+)(\.\d*+)?(e[+-]?\d{1,3})?(?![\w.])", re.ASCII | re.IGNORECASE)
_CONSTANTS = {"True": True, "true": True, "np.True_": True, "False": False, "false": False, "np.False_": False}
_CONSTANT = re.compile(rf"(?:{'|'.join(map(re.escape, _CONSTANTS))}|None|null|nan)\b")
_CALL = re.compile(rf"{_WRAPPER}|np\.\w+\(")
_END_OF_CALL = re.compile(r"(?>\s*+,\s*+\w+=(?:\([^()]*+\)|[^,()]++))*+\s*+\)")
_OPENING = re.compile(r"([\[({])\s*+")
_SEPARATOR = re.compile(r"\s*+[,:]\s*+|\s++")
_CLOSING = {"[": "]", "(": ")", "{": "}"}


def parse_list(text: str) -> list[Value] | None:
    """Return the items of the list, tuple, set or array that the text spells, or None if it is ordinary text.

    Raises ValueError if the text was clearly meant as a list but can't be read as one.
    """
    if not _START.match(text):
        return None
    text = text.strip()
    try:
        parsed = decode(encode(_parse(text)))
    except (ValueError, SyntaxError, RecursionError, Refused) as error:
        if not _MEANT_AS_LIST.match(text):
            return None
        if isinstance(error, _Shortened):
            raise ValueError(f"{quoted(text)} is a list that was shortened with `...`, so it lacks items") from None
        raise ValueError(f"{quoted(text)} begins like a list, but is not a valid one") from None
    return parsed if isinstance(parsed, list) else None


def _parse(text: str) -> Json:
    with suppress(ValueError):
        return loads(text)
    parser = _PrintedValueParser(text)
    value = parser.value()
    if parser.at < len(text):
        raise ValueError
    return value


class _Shortened(ValueError):
    pass


class _PrintedValueParser:
    """Parses what Python and NumPy print. `ast.literal_eval` won't do, because it joins `['a' 'b']` into one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.at = 0

    def value(self) -> Json:
        if found := self._take(_TEXT):
            # A line break that was typed into a cell is not escaped.
            return ast.literal_eval(found[0].replace("\n", r"\n").replace("\r", r"\r"))
        if found := self._take(_NUMBER):
            return float(found[0]) if found.lastindex else int(found[0])
        if found := self._take(_CONSTANT):
            return _CONSTANTS.get(found[0])
        if found := self._take(_OPENING):
            return self._collection(found[1])
        if self._take(_CALL):
            value = [] if self._text.startswith(")", self.at) else self.value()
            if self._take(_END_OF_CALL):
                return value
        raise _Shortened if self._text.startswith(("...", "…"), self.at) else ValueError

    def _collection(self, opening: str) -> Json:
        items, separators = [], ""
        while not self._text.startswith(_CLOSING[opening], self.at):
            items.append(self.value())
            gap = self._take(_SEPARATOR)
            if gap and (mark := gap[0].strip()):
                separators += mark
            elif not self._text.startswith(_CLOSING[opening], self.at):
                if not gap:
                    raise ValueError
                separators += " "
        self.at += 1
        if opening == "{" and len(items) % 2 == 0 and re.fullmatch("(:,)*:?", separators):
            return dict(zip(map(str, items[::2]), items[1::2], strict=True))
        if opening == "(" and len(items) == 1 and not separators:
            return items[0]
        # Either Python's commas or NumPy's spaces separate the items. A mix of the two is a typing mistake.
        if set(separators) <= {","} or (opening == "[" and set(separators) == {" "}):
            return items
        raise ValueError

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self.at):
            self.at = found.end()
        return found
