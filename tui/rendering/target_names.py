"""Shortens target names for narrow columns. The names of variants are long, and differ only near their ends."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len

from evaltrail.engine import RunView
from evaltrail.presentation.literal import one_line

_OPTION = re.compile(r"[/,][\w.-]+=")


def short_names(run: RunView, width: int) -> dict[str, str]:
    return shortened_names([target.name for target in run.targets], width)


def shortened_names(names: Sequence[str], width: int) -> dict[str, str]:
    """Map each target's name to a distinct short name. A long variant is named by the values that set it apart."""
    if all(cell_len(name) <= width for name in names):
        return {name: one_line(name) for name in names}
    differing = [part for part in zip_longest(*map(_OPTION.split, names), fillvalue="") if len(set(part)) > 1]
    values = [",".join(filter(None, own)) for own in zip(*differing, strict=True)]
    ends = [name if _OPTION.search(name) else _without_middle(name, width) for name in names]
    for most, candidates in ((width, values), (width, names), (width, ends), (None, values), (None, names)):
        shortened = [one_line(name, most) for name in candidates]
        if len(set(shortened) - {""}) == len(names):
            return dict(zip(names, shortened, strict=True))
    return {name: name for name in names}


def _without_middle(name: str, width: int) -> str:
    """Keep both ends of a name, since one such as `gpt-4o-mini-prompts-2` has its model first and its prompt last."""
    tail = max(width // 3, 1)
    return name if len(name) <= width else f"{name[: width - tail - 1]}…{name[-tail:]}"
