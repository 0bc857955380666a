"""Paces the requests to an endpoint by its configured rate limits, and lowers concurrency when it answers 429."""

import asyncio
import math
from collections import deque

_MINUTE = 60.5
"""The seconds that count as a minute for rate limits. The extra half second allows for network jitter."""
_SLOTS_PER_SUCCESS = 0.5
"""How much a success raises the limit on concurrent requests. A 429 lowers it by one, as halving would be too slow."""
_FIRST_REPLY_TOKENS = 500


class Throttle:
    """Delays requests to keep within rate limits, first come first served. Each `acquire` needs one `release`."""

    def __init__(self, requests_per_minute: int | None = None, tokens_per_minute: int | None = None) -> None:
        self.active = 0
        self._peak = 0
        self._slots = math.inf
        self._per_request = _MINUTE / requests_per_minute if requests_per_minute else 0.0
        self._per_token = _MINUTE / tokens_per_minute if tokens_per_minute else 0.0
        self._extra_tokens: float | None = None
        """A moving average of the tokens that a call used beyond the estimated size of its request."""
        self._next_request = self._next_tokens = 0.0
        self._queue: deque[tuple[asyncio.Future[float], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def acquire(self, size: int) -> float:
        """Wait until a request of `size` tokens may be sent, and return the number of tokens reserved for it."""
        turn: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._queue.append((turn, size))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self.active -= 1
        self._admit()

    def record_success(self, size: int, reserved: float, tokens: int | None) -> None:
        self._slots += _SLOTS_PER_SUCCESS
        if tokens is not None:
            self._next_tokens += (tokens - reserved) * self._per_token
            more = tokens - size
            self._extra_tokens = more if self._extra_tokens is None else 0.8 * self._extra_tokens + 0.2 * more

    def record_rate_limit(self, reserved: float, wait: float) -> None:
        self._next_tokens -= reserved * self._per_token
        if (slots := min(self._slots, self._peak) - 1) < 1:
            # Even one at a time is too many, so all wait.
            self._next_request = max(self._next_request, asyncio.get_running_loop().time() + wait)
        self._slots = max(slots, 1)

    def disable(self) -> None:
        """Remove all limits when a run is aborted, so that no call is left waiting for its turn."""
        self._slots = math.inf
        self._per_request = self._per_token = self._next_request = self._next_tokens = 0.0
        self._admit()

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._queue and self.active + 1 <= self._slots:
            turn, size = self._queue[0]
            if not turn.cancelled():
                loop = turn.get_loop()
                now, due = loop.time(), max(self._next_request, self._next_tokens)
                if due > now:
                    self._timer = loop.call_at(due, self._admit)
                    return
                reserved = max(1, size + (_FIRST_REPLY_TOKENS if self._extra_tokens is None else self._extra_tokens))
                self._next_request = now + self._per_request
                self._next_tokens = now + reserved * self._per_token
                self.active += 1
                self._peak = max(self._peak, self.active)
                turn.set_result(reserved)
            self._queue.popleft()
