"""A `$file` option such as `prompts.txt#2`, which takes one of the parts that `---` lines separate in a file."""

import re

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.wording import counted

_NUMBERED = re.compile(r"(.+\.\w+)#([0-9]{1,6})", re.DOTALL)
_SEPARATOR = re.compile(r"^([^\S\n]*---[^\S\n]*)$", re.MULTILINE)


def file_path(reference: str) -> str:
    """Return the path in a `$file` option, without the number of a part."""
    return found[1] if (found := _NUMBERED.fullmatch(reference)) else reference


def parts_of(text: str) -> list[str]:
    """Return the parts of a file's text that aren't blank, without the white space around each."""
    return [part.strip() for part in _SEPARATOR.split(text)[::2] if part.strip()]


def referenced_text(reference: str, text: str) -> str:
    """Return as much of a file's text as a `$file` option takes."""
    if not (found := _NUMBERED.fullmatch(reference)):
        return text
    if not 1 <= int(found[2]) <= len(parts := parts_of(text)):
        hint = "Parts are separated by lines of ---, and counted from 1."
        raise Refused(f"{found[1]} has {counted(len(parts), 'part')}, and no part {found[2]}.", hint)
    return parts[int(found[2]) - 1]


def with_referenced_text(reference: str, text: str, new: str) -> str:
    """Return a file's text with `new` in place of what a `$file` option takes from it."""
    if not (found := _NUMBERED.fullmatch(reference)):
        return new
    old, pieces = referenced_text(reference, text), _SEPARATOR.split(text)
    at = [index for index in range(0, len(pieces), 2) if pieces[index].strip()][int(found[2]) - 1]
    pieces[at] = pieces[at].replace(old, new, 1)
    return "".join(pieces)


def can_hold(reference: str, text: str) -> bool:
    """True if the file or part would give back exactly this text."""
    is_whole = reference == file_path(reference)
    return "\r" not in text and not text.startswith("\ufeff") and (is_whole or parts_of(text) == [text])
