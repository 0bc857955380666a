"""Corrects the slips that models make when they write a JSON object, where the meaning is not in doubt."""

import re

from evaltrail.domain.text.jsontext import MAX_DEPTH

_GAP = r"(?>\s|(?://|\#)[^\n]*+\n|/\*.*?\*/)"
_TOKEN = re.compile(
    rf"""
    (?P<text> "(?>[^"\\]|\\.)*+" | '(?>[^'\\]|\\.)*+' )
    | (?P<ignored> {_GAP}++ | ,(?={_GAP}*+[\]}}]) )
    | (?P<key> [A-Za-z_]\w*+ (?=\s*+:) )
    | (?P<other> True | False | None | true | false | null | NaN | -?\d[\d.eE+-]*+ | [\[\]{{}}:,] )
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_TEXT = re.compile(r"""(?P<valid>\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\'|[\\"]""")
_ESCAPED = {"\\'": "'", "\\": "\\\\", '"': '\\"'}
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_NESTING = {"{": 1, "[": 1, "}": -1, "]": -1}


def corrected_object(text: str, start: int) -> tuple[str, int] | None:
    """Rewrite the object that opens at `start` as JSON, and return that with the index where the object ends.

    Trailing commas, comments, single quotes, keys without quotes, Python's constants and invalid escapes are corrected.
    Nothing missing is supplied: the result is None if the object never ends, or holds anything else that is not JSON.
    """
    pieces, depth, at = [], 0, start
    while depth <= MAX_DEPTH and (token := _TOKEN.match(text, at)):
        pieces.append(_corrected(token))
        depth += _NESTING.get(token[0], 0)
        at = token.end()
        if depth == 0:
            return "".join(pieces), at
    return None


def _corrected(token: re.Match[str]) -> str:
    if token["text"]:
        return '"' + _IN_TEXT.sub(lambda found: found["valid"] or _ESCAPED[found[0]], token[0][1:-1]) + '"'
    if token["key"]:
        return f'"{token[0]}"'
    return " " if token["ignored"] else _CONSTANTS.get(token[0], token[0])
