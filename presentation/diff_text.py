"""Renders a suite's diff as text that is readable with or without colour."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest

from rapidfuzz.distance import Postfix, Prefix
from rich.text import Text

from evaltrail.domain.suite.diff import Change, Diff, Difference, Verb
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text
from evaltrail.presentation.literal import one_line

_MARKS: dict[Verb, tuple[str, str]] = {"added": ("+", "green"), "edited": ("~", "yellow"), "removed": ("-", "red")}
_INLINE_LENGTH = 60
"""A diff shows an old and a new value on one line if together they have at most this many characters."""
_MAX_LINE_LENGTH = 200
_LEADING_CHARACTERS = 40
_MAX_LINES = 40
_CONTEXT = 2
_LONGEST_MATCHED_HUNK = 1000
"""Matching lines takes quadratic time, so a hunk with more lines than this is shown as wholly replaced."""


def diff_text(diff: Diff, *, full: bool = False) -> Text:
    """Render the diff of a suite's settings and cases. Unless `full` is set, long values are shortened."""
    lines = [line for each in diff.settings for line in difference_lines(each, full=full)]
    for verb, (mark, colour) in _MARKS.items():
        lines += [line for each in diff.cases if each.verb == verb for line in difference_lines(each, full=full)]
        if more := diff.unlisted.get(verb):
            lines.append(Text(f"{mark} {counted(more, 'more case')} {verb}", f"bold {colour}"))
    return Text("\n").join(lines)


def difference_lines(difference: Difference, *, full: bool = False) -> Iterator[Text]:
    mark, colour = _MARKS[difference.verb]
    title = Text.assemble((f"{mark} {difference.noun} {one_line(difference.name or '')}".rstrip(), f"bold {colour}"))
    changes = difference.changes
    if difference.noun == "column" and difference.verb != "edited" and len(changes) == 1:
        yield title.append(f": {one_line(changes[0].new or changes[0].old)}")
        return
    yield title
    for change in changes:
        place = change.place[1:] if difference.noun == "case" and change.place[0] == "values" else change.place
        label = Text(f"    {one_line('.'.join(place))}:")
        if (inline := _inline(change, difference.verb, full)) is not None:
            yield Text.assemble(label, " ", inline)
            continue
        yield label
        lines = _line_diff(*_sides(change), full)
        yield from islice(lines, None if full else _MAX_LINES)
        if more := sum(1 for _ in lines):
            yield Text(f"      … {counted(more, 'more line')}", "dim")


def _inline(change: Change, verb: Verb, full: bool) -> Text | None:
    if any(isinstance(side, str) and "\n" in side for side in (change.old, change.new)):
        return None
    if verb != "edited":
        return Text(_excerpt(as_text(change.old if verb == "removed" else change.new), "", full))
    old, new = ("(none)" if side is None else _json(side) for side in (change.old, change.new))
    if len(old) + len(new) > _INLINE_LENGTH:
        return None
    return Text.assemble((one_line(old), "red"), " → ", (one_line(new), "green"))


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _sides(change: Change) -> tuple[list[str], list[str]]:
    old, new = ([] if side is None else as_text(side, indent=2).split("\n") for side in (change.old, change.new))
    # The text "1" and the number 1 would look the same, so such a pair is shown as JSON.
    return ([_json(change.old)], [_json(change.new)]) if old == new else (old, new)


def _line_diff(old: list[str], new: list[str], full: bool) -> Iterator[Text]:
    def line(mark: str, text: str, style: str, other: str = "") -> Text:
        return Text(f"      {mark} {_excerpt(text, other, full)}", style)

    hunks = _hunks(old, new)
    for index, (was, now) in enumerate(hunks):
        if was != now:
            pairs = list(zip_longest(was, now, fillvalue=""))
            yield from (line("-", text, "red", other) for text, other in pairs[: len(was)])
            yield from (line("+", text, "green", other) for other, text in pairs[: len(now)])
            continue
        head = _CONTEXT if index > 0 else 0
        tail = _CONTEXT if index < len(hunks) - 1 else 0
        if (skipped := len(was) - head - tail) > 1:
            was = [*was[:head], f"… {skipped:,} equal lines", *was[len(was) - tail :]]
        yield from (line(" ", text, "dim") for text in was)


def _hunks(old: list[str], new: list[str]) -> list[tuple[list[str], list[str]]]:
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    was, now = old[start : len(old) - end], new[start : len(new) - end]
    middle = [(was, now)]
    if max(len(was), len(now)) <= _LONGEST_MATCHED_HUNK:
        middle = [(was[a:b], now[c:d]) for _, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes()]
    first, last = old[:start], old[len(old) - end :]
    return [pair for pair in ((first, first), *middle, (last, last)) if any(pair)]


def _excerpt(text: str, other: str, full: bool) -> str:
    """Cut a long line to an excerpt that starts shortly before its first difference from `other`."""
    if full or len(text) <= _MAX_LINE_LENGTH:
        return one_line(text)
    start = max(0, Prefix.similarity(text, other) - _LEADING_CHARACTERS)
    rest = len(text) - start - _MAX_LINE_LENGTH
    more = f"… ({counted(rest, 'more character')})" if rest > 0 else ""
    return f"{'…' if start else ''}{one_line(text[start : start + _MAX_LINE_LENGTH])}{more}"
