"""A word diff that reads without colour: `[-expected-]{+actual+}`."""

import re

from rapidfuzz.distance import LCSseq, Prefix
from rich.text import Text

from evaltrail.tui.literal import visible

WINDOW = 4000
"""The characters compared, from a little before the first difference."""
_LEAD = 200
# Japanese and Chinese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)


def word_diff(expected: str, actual: str, window: int = WINDOW) -> Text:
    start = max(0, Prefix.similarity(expected, actual) - _LEAD) if max(len(expected), len(actual)) > window else 0
    old, new = (_WORD.findall(text[start : start + window]) for text in (expected, actual))
    shown = Text()
    if start:
        shown.append(f"… {start:,} equal characters …\n", "dim")
    removed = added = ""
    steps = LCSseq.opcodes(old, new)
    for index, step in enumerate(steps):
        was, now = "".join(old[step.src_start : step.src_end]), "".join(new[step.dest_start : step.dest_end])
        # A space that two changed words share would cut one changed phrase into confetti.
        if step.tag != "equal" or (was == " " and 0 < index < len(steps) - 1):
            removed, added = removed + was, added + now
        else:
            shown.append(_change(removed, added)).append(visible(was))
            removed = added = ""
    shown.append(_change(removed, added))
    if (rest := max(len(expected), len(actual)) - start - window) > 0:
        shown.append(f"\n… {rest:,} more characters not compared", "dim")
    return shown


def _change(removed: str, added: str) -> Text:
    def spelled(text: str) -> str:
        return visible(text.replace("\r", "\\r").replace("\t", "\\t")).replace("\n", "↵\n").removesuffix("\n")

    return Text.assemble(
        (f"[-{spelled(removed)}-]" if removed else "", "red"), (f"{{+{spelled(added)}+}}" if added else "", "green")
    )
