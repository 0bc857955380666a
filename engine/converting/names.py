"""Makes names for a suite's parts out of promptfoo's labels and ids."""

import re
from collections.abc import Collection
from itertools import count

_LONGEST = 60


def slug(text: str) -> str:
    """Return a name that is easy to type in a command."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:_LONGEST].strip("-.")


def unique(name: str, taken: Collection[str], separator: str = "-") -> str:
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}{separator}{n}") not in taken)
