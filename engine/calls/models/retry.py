"""Which failures are tried again, and after how long."""

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

ATTEMPTS = 4
ATTEMPTS_WHEN_LIMITED = 14
ATTEMPTS_WHEN_GONE = 7
"""For a server that has answered before, and may be restarting."""

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 20.0


def may_pass(status: int) -> bool:
    return status in (408, 409) or (status >= 500 and status != 501)


def pause(failures: int, headers: Mapping[str, str]) -> float:
    """Seconds to wait after so many failures in a row."""
    if (asked := _retry_after(headers)) is not None and math.isfinite(asked) and asked >= 0:
        # Calls that were refused together must not return together.
        return asked + random.uniform(0, min(_FIRST_PAUSE, 0.05 + asked / 5))
    return min(_FIRST_PAUSE * 2.0 ** (failures - 1), _LONGEST_PAUSE) * random.uniform(0.5, 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
