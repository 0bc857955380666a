"""Formats users' text for GitHub Markdown, mostly as code, so that it can't form a link, an emoji or an @mention."""

import html
import re
from collections.abc import Collection, Iterable, Sequence
from textwrap import indent
from typing import NamedTuple

from evaltrail.domain.suite.measures import may_name_a_class
from evaltrail.engine.export.reports.plain_text import one_line

# GitHub takes at most 80 backticks for a delimiter, and a span needs one more than it holds in a row.
_LONG_RUN = re.compile("`{40,}")


class Block(NamedTuple):
    """A piece of a Markdown report, shown whole or not at all. One with no text stands for `times` omitted items."""

    text: str
    noun: str = ""
    """What to call this block, such as "metric table", in the report's closing count of what didn't fit."""
    times: int = 1


def code(text: str, limit: int = 200) -> str:
    shown = _LONG_RUN.sub("```…", one_line(text, limit)) or " "
    ticks = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    padding = " " if "`" in shown else ""
    return f"{ticks}{padding}{shown}{padding}{ticks}"


def prose(text: str, limit: int = 200) -> str:
    """Make text safe for Markdown: return it as it is if it can't form markup or a link, and otherwise as code."""
    is_safe = len(text) <= limit and re.fullmatch(r"(?:[A-Za-z0-9 ']|[,.:;](?= |\Z))+", text)
    return text if is_safe else code(text, limit)


def with_code(sentence: str, names: Collection[str]) -> str:
    """Return the sentence with each of `names` that stands in it as a separate word formatted as Markdown code."""
    if may_name_a_class(sentence):  # A class is any text, so nothing tells where its name ends.
        return code(sentence, 500)
    if not (found := sorted((name for name in names if name in sentence), key=len, reverse=True)):
        return sentence
    return re.sub(rf"(?<!\S)({'|'.join(map(re.escape, found))})(?!\S)", lambda name: code(name[0]), sentence)


def html_code(text: str, limit: int = 200) -> str:
    """Format text as code for use inside an HTML element, where Markdown is not parsed."""
    return f"<code>{html.escape(one_line(text, limit), quote=False)}</code>"


def collapsible(summary: str, text: str) -> str:
    """Return a collapsed section. `text` is indented, not fenced, since no content can end an indented block."""
    return f"<details><summary>{summary}</summary>\n\n{indent(text, '    ', lambda _: True)}\n\n</details>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int]) -> str:
    rule = ["--:" if index in right else ":--" for index in range(len(headings))]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [headings, rule, *rows]
    )
