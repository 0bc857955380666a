"""Shortens a traceback to the frames that the user can change.

It works on the text, which has the same form for chained exceptions, exception groups and the tracebacks in spans.
"""

from __future__ import annotations

import os
import re
import sysconfig
from functools import cache
from itertools import groupby
from pathlib import Path

UNFOLD = "EVALTRAIL_FULL_TRACEBACKS"
# In an exception group, each line has a margin that ends in a bar. A frame's source lines are indented further.
# LangChain's instrumentation puts blank lines between frames.
_FRAME = re.compile(
    r'^(?P<margin>(?: +\| )?)  File "(?P<file>.+)", line -?\d+.*\n(?:(?P=margin)    .*\n)*'
    r"(?:(?P=margin)  \[Previous line repeated (?P<repeats>\d+) more times?\]\n)?\n*",
    re.MULTILINE,
)
_STACK = re.compile(f"(?:{_FRAME.pattern})+", re.MULTILINE)
_IN_PACKAGE = re.compile(r".*/(?:site|dist)-packages/([^/.]+)|<frozen (\w+)")


def readable_traceback(text: str, root: Path) -> str:
    """Return a traceback with each run of library frames as one line, and with paths from the project's folder."""
    if not os.environ.get(UNFOLD):
        text = _STACK.sub(lambda stack: _fold(stack[0]), text)
    # A log is shared, and the place of the project on this disk means nothing elsewhere.
    return text.replace(f'File "{root}{os.sep}', 'File "')


def _fold(stack: str) -> str:
    *callers, raiser = _FRAME.finditer(stack)
    lines = []
    for in_library, group in groupby(callers, lambda frame: bool(_package(frame["file"]))):
        frames = list(group)
        if in_library and len(frames) > 1:
            count = sum(1 + int(frame["repeats"] or 0) for frame in frames)
            packages = ", ".join(dict.fromkeys(_package(frame["file"]) for frame in frames))
            lines.append(f"{raiser['margin']}  [{count} frames folded: {packages}]\n")
        else:
            lines += [frame[0] for frame in frames]
    return "".join(lines) + raiser[0]


def _package(file: str) -> str:
    """Return the installed or standard package that a file belongs to, or "" for the user's own code."""
    if found := _IN_PACKAGE.match(file):
        return found[1] or found[2]
    library = _standard_library()
    return re.split(r"[/.]", file[len(library) :])[0] if file.startswith(library) else ""


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib") + os.sep
