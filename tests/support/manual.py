"""The manual's pages, and the code in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "benchmarks/README.md"]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    file: str | None
    """The file name given in a comment on the block's first line, or in the sentence before the block."""


def blocks(page):
    text = page.read_text()
    for fence in _FENCE.finditer(text):
        named = re.match(r"# (\S+\.\w+)\n", fence[2]) or re.search(r"`(\S+\.\w+)`:\n\n\Z", text[: fence.start()])
        yield Block(fence[1], fence[2], named and named[1])


def prose(page):
    return _FENCE.sub("", page.read_text())
