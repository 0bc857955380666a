"""The one retry policy. Every call to an endpoint goes through a RetryingClient, which can also abort the run."""

import asyncio
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import perf_counter
from typing import Literal, TypeAlias

from evaltrail.domain.scoring.requests import AbortRun, CallFailed, is_outage
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.diagnosis import is_spent, is_too_large
from evaltrail.engine.calls.models.replies import complaint, tokens_in
from evaltrail.engine.calls.models.throttle import Throttle

CONNECT_SECONDS = 10

ATTEMPTS = 4
ATTEMPTS_WHEN_LIMITED = 14
ATTEMPTS_WHEN_GONE = 7
"""For a server that has answered before, and may be restarting."""

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 20.0
_FEWEST_FOR_OUTAGE = 8
_LONGEST_LIMIT = 120
"""Seconds. A limit that lasts longer is a quota."""
_GATEWAY = (502, 503, 504)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: Json
    """Parsed where it is JSON, and scrubbed."""


@dataclass(frozen=True, slots=True)
class TransportError:
    """An attempt that gave nothing to read."""

    cause: Literal["unreachable", "broken", "timeout", "unreadable"]
    problem: str
    """Completes a sentence about the endpoint. It is scrubbed."""


Send: TypeAlias = Callable[[], Awaitable[Response | TransportError]]


@dataclass(frozen=True, slots=True)
class CallResult:
    body: Json
    seconds: float
    """Of the attempt that succeeded."""
    calls: list[Json]
    """Every attempt: `request`, `seconds`, and either `status` and `response`, or `error`."""
    usage: dict[str, Json] = field(default_factory=dict)

    def failure(self, message: str) -> CallFailed:
        return CallFailed(message, {"calls": self.calls}, self.usage, outage=is_outage(200, self.body))


async def attempt(send: Send, seconds: float, timeout: float) -> Response | TransportError:
    """One request, with `seconds` left of its `timeout`. Libraries time each read, which a drip never exceeds."""
    try:
        async with asyncio.timeout(seconds):
            return await send()
    except TimeoutError:
        return TransportError("timeout", f"timed out after {timeout:g} s")


class RetryingClient(ABC):
    def __init__(self, label: str, throttle: Throttle, timeout: float, *, can_abort: bool) -> None:
        self._label = label
        self._throttle = throttle
        self._timeout = timeout
        self._can_abort = can_abort
        self._answers = 0
        """Responses that show the endpoint at work, be it only to reject a request."""
        self._failing: set[object] = set()
        """The calls that have found it out of order since the last of those."""
        self._limited_since: float | None = None
        self._halt: tuple[str, str] | None = None
        self._halted = asyncio.Event()

    @abstractmethod
    def rejects_key(self, response: Response) -> bool:
        """Whether it is sure that every call would be turned away like this one."""

    @abstractmethod
    def hint(self, response: Response) -> str:
        """What to check, or nothing."""

    def is_out_of_order(self, status: int) -> bool:
        return status in _GATEWAY

    async def call(self, send: Send, request: Json, size: int = 0) -> CallResult:
        """A successful response. `request` is for the trace, and `size` its tokens. Raises CallFailed or AbortRun."""
        calls: list[Json] = []
        this, left, limits = object(), self._timeout, 0
        at_first = before_pause = self._answers
        while True:
            reserved = await self._throttle.enter(size)
            try:
                if self._halt:
                    raise AbortRun(*self._halt)
                at_start, started = self._answers, perf_counter()
                result = await attempt(send, left, self._timeout)
                seconds = round(perf_counter() - started, 6)
                calls.append({"request": request, "seconds": seconds} | _traced(result))
                self._note(result, this, at_start)
                if isinstance(result, Response) and 200 <= result.status < 300:
                    self._throttle.served(size, reserved, tokens_in(result.body))
                    return CallResult(result.body, seconds, calls)
                left -= seconds
                if isinstance(result, Response):
                    self._check_lasting(result, calls)
                if isinstance(result, Response) and result.status == 429 and not is_too_large(result.body):
                    limits += 1
                    wait = self._after_limit(result, calls, limits, alone=self._answers == at_first)
                    self._throttle.limited(reserved, wait)
                else:
                    failures = len(calls) - limits
                    wait = pause(failures, result.headers if isinstance(result, Response) else {})
                    left -= wait
                    if failures >= self._attempts(result) or left <= 0:
                        raise self._given_up(result, calls, this, alone=self._answers == before_pause)
            finally:
                self._throttle.leave()
            before_pause = self._answers
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), wait)

    def _note(self, result: Response | TransportError, call: object, answers_at_start: int) -> None:
        if self.is_out_of_order(result.status) if isinstance(result, Response) else result.cause != "unreadable":
            # Where others were answered meanwhile, the fault is this call's own.
            if self._answers == answers_at_start:
                self._failing.add(call)
        elif isinstance(result, TransportError) or result.status != 429:
            self._answers += 1
            self._failing.clear()
            self._limited_since = None

    def _attempts(self, result: Response | TransportError) -> int:
        if isinstance(result, Response):
            return ATTEMPTS if may_pass(result.status) else 1
        if result.cause == "unreachable" and self._answers:
            return ATTEMPTS_WHEN_GONE
        return ATTEMPTS if result.cause in ("unreachable", "broken") else 1

    def _check_lasting(self, response: Response, calls: list[Json]) -> None:
        if is_spent(response.status, response.body):
            raise self._lasting(
                f"has no quota left ({_said(response)})", "Check the account's billing.", response, calls
            )
        if self.rejects_key(response):
            raise self._lasting(f"denies access ({_said(response)})", self.hint(response), response, calls)

    def _after_limit(self, response: Response, calls: list[Json], limits: int, *, alone: bool) -> float:
        """Seconds to wait. They are spent queueing for a limit, so the deadline doesn't count them."""
        wait, now = pause(limits, response.headers), perf_counter()
        self._limited_since = self._limited_since or now
        exhausted = limits >= ATTEMPTS_WHEN_LIMITED
        if now + wait - self._limited_since > _LONGEST_LIMIT + 1 or (exhausted and alone):
            problem = f"has a limit that doesn't lift within {_LONGEST_LIMIT} s"
            problem = "answers every request with a rate limit" if exhausted else problem
            hint = "Wait for it to lift, or have it raised."
            raise self._lasting(f"{problem} ({_said(response)})", hint, response, calls)
        if exhausted:
            raise self._failure(response, calls)
        return wait

    def _given_up(
        self, result: Response | TransportError, calls: list[Json], call: object, *, alone: bool
    ) -> Exception:
        hint = "Check its URL, and that the server is running."
        if isinstance(result, TransportError) and result.cause == "unreachable" and alone:
            return self._lasting(f"{result.problem}{_tries(calls)}", hint, result, calls)
        # Failures come sooner than answers do, so they must also outnumber the calls that may yet be answered.
        if call in self._failing and len(self._failing) >= max(_FEWEST_FOR_OUTAGE, self._throttle.active):
            if isinstance(result, Response):
                hint = self.hint(result) or hint
            elif result.cause == "timeout":
                hint = "Check the server. If it is only slow, it needs a longer timeout."
            problem = f"failed {len(self._failing)} calls in a row, and last {_problem(result)}"
            return self._lasting(problem, hint, result, calls)
        return self._failure(result, calls)

    def _failure(self, result: Response | TransportError, calls: list[Json]) -> CallFailed:
        hint = self.hint(result) if isinstance(result, Response) else ""
        message = f"{self._label} {_problem(result)}{_tries(calls)}. {hint}".rstrip()
        return CallFailed(message, {"calls": calls}, outage=_is_outage(result))

    def _lasting(self, problem: str, hint: str, last: Response | TransportError, calls: list[Json]) -> Exception:
        """For a fault that every call would meet. From now on, none is sent."""
        if not self._can_abort:
            return CallFailed(f"{self._label} {problem}. {hint}", {"calls": calls}, outage=_is_outage(last))
        self._halt = self._halt or (f"{self._label} {problem}.", hint)
        self._halted.set()
        self._throttle.open()
        return AbortRun(*self._halt)


def _is_outage(result: Response | TransportError) -> bool:
    return result.cause != "unreadable" if isinstance(result, TransportError) else is_outage(result.status, result.body)


def _traced(result: Response | TransportError) -> dict[str, Json]:
    if isinstance(result, TransportError):
        return {"error": result.problem}
    return {"status": result.status, "response": result.body}


def _said(response: Response) -> str:
    return f"{response.status}: {complaint(response.body)}" if response.body != "" else str(response.status)


def _problem(result: Response | TransportError) -> str:
    return result.problem if isinstance(result, TransportError) else f"answered {_said(result)}"


def _tries(calls: list[Json]) -> str:
    return f" ({len(calls)} attempts)" if len(calls) > 1 else ""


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
