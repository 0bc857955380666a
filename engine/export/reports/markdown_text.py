"""Users' text in GitHub's Markdown. It goes in as code, the one place where no link, emoji or @mention is made."""

import html
import re
from collections.abc import Collection, Iterable, Sequence
from textwrap import indent
from typing import NamedTuple

from evaltrail.engine.export.reports.plain_text import line

# GitHub takes at most 80 backticks for a delimiter, and a span needs one more than it holds in a row.
_LONG_RUN = re.compile("`{40,}")


class Block(NamedTuple):
    """Shown whole or not at all. One without text stands for things that are left out from the start."""

    text: str
    noun: str = ""
    """What the closing note calls it, if it is left out."""
    times: int = 1


def code(text: str, limit: int = 200) -> str:
    shown = _LONG_RUN.sub("```…", line(text, limit)) or " "
    ticks = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    padding = " " * ("`" in shown)
    return f"{ticks}{padding}{shown}{padding}{ticks}"


def prose(text: str, limit: int = 200) -> str:
    """A sentence of ours that may quote the user. It is set as code unless nothing in it can be markup or a link."""
    return (
        text if len(text) <= limit and re.fullmatch(r"(?:[A-Za-z0-9 ']|[,.:;](?= |\Z))+", text) else code(text, limit)
    )


def with_code(sentence: str, names: Collection[str]) -> str:
    """One of our sentences, in which any of the user's `names` may stand."""
    if not (found := sorted((name for name in names if name in sentence), key=len, reverse=True)):
        return sentence
    return re.sub(rf"(?<!\S)({'|'.join(map(re.escape, found))})(?!\S)", lambda name: code(name[0]), sentence)


def html_code(text: str, limit: int = 200) -> str:
    """For inside an HTML element, where Markdown is not read."""
    return f"<code>{html.escape(line(text, limit), quote=False)}</code>"


def folded(summary: str, text: str) -> str:
    """`text` is indented and not fenced, since nothing in it can end an indented block."""
    return f"<details><summary>{summary}</summary>\n\n{indent(text, '    ', lambda _: True)}\n\n</details>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int]) -> str:
    rule = ["--:" if place in right else ":--" for place in range(len(headings))]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [headings, rule, *rows]
    )
