"""Libraries that only some users need. A missing one names the extra that brings it."""

from collections.abc import Iterator
from contextlib import contextmanager

from evaltrail.domain.errors import Refused


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports. `purpose` begins the sentence: `Reading Parquet`."""
    try:
        yield
    except ImportError:
        hint = f"Install it from evaltrail's folder: pip install '.[{extra}]'"
        raise Refused(f"{purpose} needs the extra {extra!r}.", hint) from None
