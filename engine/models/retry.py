"""The one retry policy: which failures are tried again, and after how long."""

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

_ATTEMPTS = 4
_ATTEMPTS_WHEN_LIMITED = 10
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 20.0
_SPENT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")


def pause(attempt: int, status: int | None, headers: Mapping[str, str], body: str) -> float | None:
    """Seconds to wait after a failed attempt (the first is 1), or None to give up. No status means no reply."""
    if status == 429:
        # An exhausted quota comes as a 429 too, and no wait mends it.
        allowed = 1 if any(code in body for code in _SPENT) else _ATTEMPTS_WHEN_LIMITED
    else:
        allowed = _ATTEMPTS if status is None or status in (408, 409) or (status >= 500 and status != 501) else 1
    if attempt >= allowed:
        return None
    if (asked := _retry_after(headers)) is not None and math.isfinite(asked) and asked >= 0:
        # Calls that were refused together must not return together.
        return asked + random.uniform(0, _FIRST_PAUSE)
    return min(_FIRST_PAUSE * 2.0 ** (attempt - 1), _LONGEST_PAUSE) * random.uniform(0.5, 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
