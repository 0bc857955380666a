"""Lays out a case's values on two sides, field by field, and marks the words that differ."""

from collections.abc import Mapping
from itertools import islice
from typing import Literal, NamedTuple

from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.word_diff import diff_words
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.results.trial_view import TrialView

_MOST_FIELDS = 20
_LEAST_SHARED = 0.3
"""Differences between two long texts are highlighted only if they share at least this fraction of the shorter."""


class TextPiece(NamedTuple):
    """A piece of displayed text, with control characters made visible. Kind `note` is a remark such as `(empty)`."""

    text: str
    kind: Literal["plain", "changed", "note"] = "plain"


class SideBySideRow(NamedTuple):
    """One row of a side-by-side view: a field's text on each side. A side that lacks the field has an empty list."""

    label: str
    first: list[TextPiece]
    second: list[TextPiece]
    same: bool = False


def output_rows(first: TrialView | None, second: TrialView | None, limit: int) -> list[SideBySideRow]:
    """Lay out two trials' outputs side by side, with a row for each key if both are maps. An error gets no row."""
    outputs = [[trial.output] if trial and not trial.error else [] for trial in (first, second)]
    old, new = ([output for output in side if isinstance(output, dict) and output] for side in outputs)
    if [len(old), len(new)] == [len(side) for side in outputs]:
        return value_rows(old[0] if old else {}, new[0] if new else {}, limit)
    was, now = ({"output": side[0]} if side else {} for side in outputs)
    return value_rows(was, now, limit)


def value_rows(first: Mapping[str, Value], second: Mapping[str, Value], limit: int) -> list[SideBySideRow]:
    """Return a row for each key of two maps, with texts cut to `limit`. If too many, differing ones are kept first."""
    names = list({**first, **second})
    if (rest := len(names) - _MOST_FIELDS) > 0:
        names.sort(key=lambda name: first.get(name) == second.get(name))
    rows = [_row(name, _text(first, name), _text(second, name), limit) for name in islice(names, _MOST_FIELDS)]
    note = [TextPiece(f"… {counted(rest, 'more field')}", "note")]
    return [*rows, SideBySideRow("", note, note, same=True)] if rest > 0 else rows


def _text(values: Mapping[str, Value], name: str) -> str | None:
    if name not in values:
        return None
    return "null" if values[name] is None else as_text(values[name], 2)


def _row(label: str, first: str | None, second: str | None, limit: int) -> SideBySideRow:
    whole = first is not None and second is not None
    diff = diff_words(first or "", second or "", limit)
    shared = sum(len(was) for was, now in diff.stretches if was == now)
    shortest = min(sum(len(each[side]) for each in diff.stretches) for side in (0, 1))
    marked = whole and (shared >= shortest * _LEAST_SHARED or shortest < 30)

    def spans(side: int, text: str | None) -> list[TextPiece]:
        if not text:
            return [] if text is None else [TextPiece("(empty)", "note")]
        shown = [TextPiece(f"… {counted(diff.skipped, 'equal character')} … ", "note")] if diff.skipped else []
        for stretch in diff.stretches:
            if words := stretch[side]:
                changed = marked and stretch[0] != stretch[1]
                words = words.replace("\n", "↵\n") if changed and words.isspace() else words
                shown.append(TextPiece(visible(words), "changed" if changed else "plain"))
        if rest := diff.rests[side]:
            shown.append(TextPiece(f" … {counted(rest, 'more character')}", "note"))
        return shown

    return SideBySideRow(label, spans(0, first), spans(1, second), first == second)
