"""When an endpoint's next request may go: its stated limits, and a concurrency that follows its 429s."""

import asyncio
import math
from collections import deque

_MINUTE = 60.5
"""A little long, since requests don't reach the server as evenly as they leave."""
_REGAINED = 0.5
"""Places that an answer wins back; a 429 costs one. Halving would bring a run to a crawl under stray 429s."""
_FIRST_REPLY_TOKENS = 500


class Throttle:
    """First come, first served. Each `enter` is followed by one `leave`."""

    def __init__(self, requests_per_minute: int | None = None, tokens_per_minute: int | None = None) -> None:
        self.active = 0
        self._peak = 0
        self._places = math.inf
        self._per_request = _MINUTE / requests_per_minute if requests_per_minute else 0.0
        self._per_token = _MINUTE / tokens_per_minute if tokens_per_minute else 0.0
        self._unforeseen: float | None = None
        """The recent mean of how many more tokens a call took than its request's size suggested."""
        self._next_request = self._next_tokens = 0.0
        self._queue: deque[tuple[asyncio.Future[float], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, size: int) -> float:
        """Waits for a turn, and gives the tokens that are set aside for a request of `size` tokens."""
        turn: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._queue.append((turn, size))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self.active -= 1
        self._admit()

    def served(self, size: int, reserved: float, tokens: int | None) -> None:
        self._places += _REGAINED
        if tokens is not None:
            self._next_tokens += (tokens - reserved) * self._per_token
            more = tokens - size
            self._unforeseen = more if self._unforeseen is None else 0.8 * self._unforeseen + 0.2 * more

    def limited(self, reserved: float, wait: float) -> None:
        self._next_tokens -= reserved * self._per_token
        if (places := min(self._places, self._peak) - 1) < 1:
            # Even one at a time is too many, so all wait.
            self._next_request = max(self._next_request, asyncio.get_running_loop().time() + wait)
        self._places = max(places, 1)

    def open(self) -> None:
        """Lets all through, for when they will send nothing."""
        self._places = math.inf
        self._per_request = self._per_token = self._next_request = self._next_tokens = 0.0
        self._admit()

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._queue and self.active + 1 <= self._places:
            turn, size = self._queue[0]
            if not turn.cancelled():
                loop = turn.get_loop()
                now, due = loop.time(), max(self._next_request, self._next_tokens)
                if due > now:
                    self._timer = loop.call_at(due, self._admit)
                    return
                reserved = max(1, size + (_FIRST_REPLY_TOKENS if self._unforeseen is None else self._unforeseen))
                self._next_request = now + self._per_request
                self._next_tokens = now + reserved * self._per_token
                self.active += 1
                self._peak = max(self._peak, self.active)
                turn.set_result(reserved)
            self._queue.popleft()
