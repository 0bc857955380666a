"""Users' regular expressions, which run under a time limit."""

import re
from functools import lru_cache
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.parameters import read_text
from evaltrail.domain.scoring.kinds import WrongValue
from evaltrail.domain.text.thoughts import mentions_thought_tag, split_thought
from evaltrail.domain.values.typed import Value, quoted

SECONDS = 1.0
MAX_SIZE = 100_000

_TOKEN = re.compile(r"\\.|\[\^?\]?(?>\\.|[^\]\\]){0,1000}+\]|\{(\d{1,12})(?:,\d*)?\}|.", re.DOTALL)


def _unrolled_size(pattern: str) -> int:
    # Compiling writes out each counted repeat, and has no time limit: `(a{9999}){9999}` would fill the memory.
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[1]:
            grown = min(last * max(int(token[1]), 1), MAX_SIZE + 1)
            groups[-1] += grown - last
            last = grown
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> Any:
    import regex

    if len(pattern) > MAX_SIZE or _unrolled_size(pattern) > MAX_SIZE:
        raise ValueError(f"the pattern is longer than {MAX_SIZE:,} characters with its repeats written out")
    try:
        return regex.compile(pattern)
    except Exception as error:  # besides its own error, the parser lets out KeyError, RecursionError and others
        raise WrongValue(pattern, f"a regular expression ({error})") from None


def read_pattern(value: Value) -> str:
    if not (pattern := read_text(value)):
        raise ValueError("the pattern is empty")
    if "\b" in pattern:
        raise ValueError(r"it holds a backspace, which is what \b becomes in double quotes; use single quotes or \\b")
    _compiled(pattern)
    return pattern


def _too_slow(pattern: str) -> Refused:
    return Refused(f"The pattern {quoted(pattern)} took more than {SECONDS:g} s.", "Avoid repeats inside repeats.")


def find(pattern: str, text: str, *, full: bool = False) -> str | None:
    """Return the text of the first match, or None. Raises Refused if the search takes too long."""
    compiled = _compiled(pattern)
    try:
        found = (compiled.fullmatch if full else compiled.search)(text, timeout=SECONDS)
    except TimeoutError:
        raise _too_slow(pattern) from None
    return found[0] if found else None


def extract(pattern: str, value: Value) -> Value:
    """Return the pattern's last match, or that match's first group, in a text or in each text of a list.

    A leading thought is not searched, unless the pattern asks for it by naming its tag.
    """
    if isinstance(value, list):
        return [extract(pattern, item) for item in value]
    compiled, text, last = _compiled(pattern), read_text(value), None
    thought, answer = split_thought(text)
    if thought is not None and not mentions_thought_tag(pattern):
        if answer is None:
            raise ValueError(f"{quoted(text)} is a thought that never ends, so it has no answer")
        text = answer
    try:
        for found in compiled.finditer(text, timeout=SECONDS):
            # `(.*)` also matches the nothing that follows its real match.
            if found[0] or last is None:
                last = found
    except TimeoutError:
        raise _too_slow(pattern) from None
    if last is None or (part := last[min(compiled.groups, 1)]) is None:
        raise ValueError(f"{quoted(pattern)} extracts nothing from {quoted(text)}")
    return part
