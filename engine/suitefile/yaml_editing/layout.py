"""Lays out a collection again after entries were added, removed or moved, keeping its comments and blank lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.engine.suitefile.yaml_editing.spans import Entry, Node, YamlText

_AFTER_FLOW_ENTRY = re.compile(r"(?:\s*,)?([ \t]*#[^\r\n]*)?(.*)", re.DOTALL)
_LEADING_BLANK_LINES = re.compile(r"\A\s*\n")


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class Written(NamedTuple):
    """The text of an entry, and its index in the collection as it was. A new entry has none."""

    origin: int | None
    text: str


def block_entry_end(text: YamlText, entry: Entry) -> int:
    """Return the end of an entry's last line. The comments below it belong to it if they are indented further."""
    deeper = re.compile(rf"(?:\r?\n {{{text.column(entry.start) + 1},}}#[^\r\n]*)*")
    end = text.line_end(entry.node.end)
    return found.end() if (found := deeper.match(text, end)) else end


def block_layout(text: YamlText, node: Node, written: Sequence[Written], newline: str) -> Replacement:
    """Join the entries of a block collection. The comment above an entry moves with it, and outlasts its removal."""
    entries, indent = node.entries, " " * text.column(node.entries[0].start)
    ends = [block_entry_end(text, entry) for entry in entries]
    lines = [text.line_start(entry.start) for entry in entries]
    follows_dash = bool(text[lines[0] : entries[0].start].strip())
    tops = [_top_of_comments(text, line, after) for line, after in zip(lines, [0, *ends], strict=False)]
    # The comments above a map's first key are about the whole map, or the whole file.
    tops[0] = lines[0] if follows_dash or entries[0].key else tops[0]
    comments = [text[top:line] for top, line in zip(tops, lines, strict=True)]
    between = [text[end:top] for end, top in zip(ends, tops[1:], strict=False)]
    usual = newline * (2 if 2 * sum(gap.count("\n") > 1 for gap in between) > len(between) else 1)

    kept, gaps, orphans = {each.origin for each in written}, [], ""
    for index, gap in enumerate([usual, *between]):
        if index in kept:
            gaps.append(orphans + gap)
            orphans = ""
        else:
            orphans += (gap + comments[index]).rstrip()
    remaining, pieces = iter(gaps), []
    for origin, entry in written:
        pieces += [usual if origin is None else next(remaining) + comments[origin], indent, entry]
    whole = _LEADING_BLANK_LINES.sub("", "".join(pieces) + orphans)
    return Replacement(
        entries[0].start if follows_dash else tops[0], ends[-1], whole.lstrip() if follows_dash else whole
    )


def _top_of_comments(text: YamlText, line: int, limit: int) -> int:
    """Return the start of the comment lines right above the line that starts at `line`, looking back to `limit`."""
    while line and (above := text.line_start(line - 1)) >= limit and text[above:line].lstrip().startswith("#"):
        line = above
    return line


def flow_layout(text: YamlText, node: Node, written: Sequence[Written], newline: str) -> Replacement:
    """Join the entries of a flow collection. A comment after an entry's comma moves or goes with the entry."""
    entries = node.entries
    starts = [*(entry.start for entry in entries[1:]), node.end - 1]
    gaps = [text[entry.node.end : start] for entry, start in zip(entries, starts, strict=True)]
    split = [found.groups("") for gap in gaps if (found := _AFTER_FLOW_ENTRY.match(gap))]
    opening, closing = text[node.start + 1 : entries[0].start], split[-1][1]
    leads = [opening, *(lead for _, lead in split[:-1])]
    own_line = newline + text.indentation(entries[-1].start)
    wraps = all("\n" in lead for lead in leads[1:] or leads)
    usual = own_line if wraps else "" if len(leads) > 1 and not any(leads[1:]) else " "
    if "\n" not in leads[-1] and not text.indentation(entries[-1].start):
        own_line += " "  # Inside a block collection, a flow collection's lines must be indented.

    kept, pieces, comment = {each.origin for each in written}, [], ""
    orphans = "".join(lead.rstrip() for index, lead in enumerate(leads) if index and index not in kept and "#" in lead)
    for place, (origin, entry) in enumerate(written):
        lead = leads[origin] if origin else usual
        if place == 0:
            lead = opening.rstrip() + lead if "#" in lead else opening
        pieces += [own_line if comment and "\n" not in lead else lead, entry]
        comment = "" if origin is None else split[origin][0]
        pieces += ["," if place < len(written) - 1 or gaps[-1].lstrip().startswith(",") else "", comment]
    closing = own_line if (comment or orphans) and "\n" not in closing else closing
    return Replacement(node.start + 1, node.end - 1, "".join(pieces) + orphans + closing)
