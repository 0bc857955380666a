"""The settings and the state of retries that all HTTP clients of one run share."""

import asyncio
import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from copy import copy
from time import monotonic

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import AbortRun

OUTAGE_WAIT_SECONDS = 120
FAILURES_IN_A_ROW = 8

_OUTAGE_WAIT = "EVALTRAIL_OUTAGE_WAIT"


class SharedRetries:
    def __init__(self, environ: Mapping[str, str], *, can_abort: bool, earlier_errors: int) -> None:
        self.can_abort = can_abort
        self.outage_seconds = _outage_seconds(environ) if can_abort else 0.0
        """How long calls wait for a server that is down."""
        self.failures_to_abort = FAILURES_IN_A_ROW + earlier_errors
        """How many failures in a row abort the run.

        A resumed run repeats its earlier errors one after another. They are allowed for, so that it always gets
        further, even if those cases can never succeed.
        """
        self.outages: dict[Hashable, tuple[str, float]] = {}
        """For each server that calls are waiting for: its name, and when they give up, on the monotonic clock."""
        self._ended = asyncio.Event()
        self._reason = AbortRun("The run is stopping.")

    def notice(self) -> str | None:
        """Return a sentence about the outage that calls are waiting out, or None. Any thread may call this."""
        for label, deadline in list(self.outages.values()):
            if (left := deadline - monotonic()) > 0:
                return f"{label} is down. Waiting up to {self.outage_seconds:g} s for it, {math.ceil(left)} s left."
        return None

    async def pause(self, seconds: float) -> None:
        """Wait before a retry. Raises AbortRun as soon as the run is ending."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), seconds)
        if self._ended.is_set():
            raise copy(self._reason)

    def end(self, reason: AbortRun | None = None) -> None:
        """End every pause, now and later, since the run is ending. The calls are made again if it is resumed."""
        if reason and not self._ended.is_set():
            self._reason = reason
        self._ended.set()
        self.outages.clear()


def _outage_seconds(environ: Mapping[str, str]) -> float:
    text = environ.get(_OUTAGE_WAIT, "").strip()
    with suppress(ValueError):
        if 0 <= (seconds := float(text or OUTAGE_WAIT_SECONDS)) < math.inf:
            return seconds
    raise Refused(f"{_OUTAGE_WAIT} is {text!r}, which is not a number of seconds.", "Write it like 300.")
