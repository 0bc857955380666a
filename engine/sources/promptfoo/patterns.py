"""Rewrites a JavaScript regular expression so that Python's matches the same texts."""

import re

from evaltrail.domain.errors import Refused

_TOKEN = re.compile(r"\\.|\[\^?\]|\[(?>\\.|[^\]\\])*+\]|\(\?<?[=!:]?|[*+?}]\+|\{[^{}]*\}|.", re.DOTALL)
# JavaScript takes an escaped letter that it doesn't know for the letter, where Python has a meaning for many.
_SAME_ESCAPE = re.compile(r"\\(?:[^A-Za-z]|[bBdDfnrsStuvwWx])", re.DOTALL)
_SPACES = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"


def python_pattern(pattern: str) -> str:
    tokens = _TOKEN.findall(pattern)
    escapes = re.findall(r"\\.", pattern, re.DOTALL)
    odd = [each for each in escapes if not _SAME_ESCAPE.fullmatch(each)]
    odd += [each for each in tokens if each in ("(?", "[]") or re.fullmatch(r"[*+?}]\+|\[.*\[:.*", each)]
    if odd:
        hint = "Write a `regex_match` in Python's syntax. In promptfoo, a flag such as (?i) fails every output."
        raise Refused(f"`{odd[0]}` means something else in a Python regular expression.", hint)
    # In JavaScript, \d, \w and \b know only ASCII, while \s knows every space.
    is_ascii = any(each[1] in "bBdDwW" for each in escapes)
    return "(?a)" * is_ascii + "".join(_rewritten(token, is_ascii=is_ascii) for token in tokens)


def _rewritten(token: str, *, is_ascii: bool) -> str:
    if token == "$":
        return r"\Z"  # Python's $ also matches before a last line break.
    if token == "[^]":
        return r"[\s\S]"
    if token.startswith("{") and not re.fullmatch(r"\{\d+(,\d*)?\}", token):
        inside = _TOKEN.findall(token[1:])
        return r"\{" + "".join(_rewritten(each, is_ascii=is_ascii) for each in inside)
    if is_ascii and token in (r"\s", r"\S"):
        return f"[{_SPACES}]" if token.islower() else f"[^{_SPACES}]"
    if is_ascii and token.startswith("[") and r"\S" not in token:
        return re.sub(r"\\.", lambda escape: _SPACES if escape[0] == r"\s" else escape[0], token)
    return token
