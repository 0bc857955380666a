"""Renders a word diff that is readable without colour: `[-expected-]{+actual+}`."""

from rich.text import Text

from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.word_diff import diff_words

WINDOW = 4000
"""The most characters of each text that the word diff compares, starting a little before the first difference."""


def word_diff(expected: str, actual: str, window: int = WINDOW) -> Text:
    diff, shown = diff_words(expected, actual, window), Text()
    if diff.skipped:
        shown.append(f"… {diff.skipped:,} equal characters …\n", "dim")
    for old, new in diff.stretches:
        shown.append(visible(old) if old == new else _change(old, new))
    if rest := max(diff.rests):
        shown.append(f"\n… {rest:,} more characters not compared", "dim")
    return shown


def _change(removed: str, added: str) -> Text:
    def escape(text: str) -> str:
        return visible(text.replace("\r", "\\r").replace("\t", "\\t")).replace("\n", "↵\n").removesuffix("\n")

    return Text.assemble(
        (f"[-{escape(removed)}-]" if removed else "", "red"), (f"{{+{escape(added)}+}}" if added else "", "green")
    )
