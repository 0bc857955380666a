"""The retry policy for every call to a model or an `http` target. See `RetryingClient._decide_retry`.

Users' functions are not retried here: `workers.pool` repeats only a call whose shared process hung or crashed.
"""

import math
import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import monotonic, perf_counter, time
from typing import Literal, TypeAlias, TypeVar

from evaltrail.domain.scoring.requests import AbortRun, CallFailed, RepeatedFailure, is_outage
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.models.health import Health
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.provider_errors import Meaning, stated_status
from evaltrail.engine.calls.models.replies import UnusableReply, error_text, total_tokens
from evaltrail.engine.calls.models.throttle import Throttle
from evaltrail.engine.calls.shared_retries import SharedRetries

T = TypeVar("T")

CONNECT_SECONDS = 10

_ATTEMPTS = 4
_ATTEMPTS_WHEN_RATE_LIMITED = 14

_FIRST_BACKOFF = 0.25
_MAX_BACKOFF = 20.0
_MIN_RETRY_SECONDS = 0.1
"""A retry with less time left than this isn't made, since it would time out and hide the real cause."""
_MAX_OUTAGE_BACKOFF = 5.0
_BRIEF_OUTAGE_SECONDS = 1.0
"""An outage that is shorter than this is not reported, and its failures count against a call's attempts."""
_MAX_RATE_LIMIT_SECONDS = 120
"""If an endpoint's 429 responses would last longer than this with no other answer, the run is aborted."""
_DOWN_STATUSES = (502, 503, 504, 521, 522, 523, 529)
"""A gateway's statuses for a server that it can't reach, including Cloudflare's, and Anthropic's for overload."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: Json
    """The body, parsed if it is JSON. An error's has its secrets masked, before a message can quote a part of one."""
    sent_status: int | None = None
    """The 2xx status that the server really sent, if `status` comes from an error in the body."""

    def as_stated(self) -> "Response":
        """Return a model's response with the status that an error in its body states, if it has one."""
        status = stated_status(self.status, self.body)
        return self if status == self.status else Response(status, self.headers, self.body, self.status)

    @property
    def summary(self) -> str:
        return f"{self.status}: {error_text(self.body)}" if self.body != "" else str(self.status)

    @property
    def problem(self) -> str:
        return f"answered {self.summary}"

    def traced(self) -> dict[str, Json]:
        return {"status": self.sent_status or self.status, "response": self.body}


@dataclass(frozen=True, slots=True)
class TransportError:
    """The result of an HTTP request that got no readable response, as after a timeout or a broken connection."""

    cause: Literal["unreachable", "broken", "timeout", "unreadable", "blocked"]
    """`blocked` means that a certificate or a proxy stops every request."""
    problem: str
    """What went wrong, as a phrase such as "timed out after 5 s", with secrets masked."""
    hint: str = ""

    def traced(self) -> dict[str, Json]:
        return {"error": self.problem}


Outcome: TypeAlias = Response | TransportError
Send: TypeAlias = Callable[[], Awaitable[Outcome]]


@dataclass(frozen=True, slots=True)
class CallResult:
    body: Json
    seconds: float
    """The duration of the attempt that succeeded."""
    calls: list[Json]
    """A record of each attempt: `request`, `seconds`, and either `status` and `response`, or `error`."""
    usage: dict[str, Json] = field(default_factory=dict)

    def failure(self, message: str) -> CallFailed:
        return CallFailed(message, {"calls": self.calls}, self.usage, outage=is_outage(200, self.body))

    def read(self, reader: Callable[[Json], T]) -> T:
        """Return the response's body as parsed by `reader`. Raises CallFailed if that raises UnusableReply."""
        try:
            return reader(self.body)
        except UnusableReply as error:
            raise self.failure(str(error)) from None


@dataclass(eq=False)
class _Call:
    seconds_left: float
    health: Health
    answers_at_first: int
    """The client's count of answers from the endpoint when this call began. A rise shows that it is up."""
    answers_before_wait: int
    """The client's count of answers from the endpoint when this call last began to wait for a retry."""
    model_answers_at_first: int = 0
    """The count of answers in `health` when this call's first request was sent."""
    rate_limits: int = 0
    failures: int = 0
    waited_out_outage: bool = False
    attempts: list[Json] = field(default_factory=list)

    def with_attempt_count(self, problem: str) -> str:
        return f"{problem} ({len(self.attempts)} attempts)" if len(self.attempts) > 1 else problem


async def attempt(send: Send, seconds: float, timeout: float) -> Outcome:
    """Send one request, and give up after `seconds` in total, not per read. `timeout` is only for the error message."""
    try:
        async with awake_clock().timeout(seconds):
            return await send()
    except TimeoutError:
        return TransportError("timeout", f"timed out after {timeout:g} s")


class RetryingClient(ABC):
    """The base of HTTP clients. It throttles and retries calls, and aborts the run if the endpoint is unusable."""

    def __init__(self, label: str, route: Route, throttle: Throttle, timeout: float, shared: SharedRetries) -> None:
        self._label = label
        self._route = route
        self._throttle = throttle
        self._timeout = timeout
        self._shared = shared
        self._answers = 0
        """The number of responses that show the endpoint is up: all but rate limits and `_DOWN_STATUSES`."""
        self._health: defaultdict[str, Health] = defaultdict(Health)
        """The health of each model, since one may be down while another answers."""
        self._limited_since: float | None = None
        self._abort: AbortRun | None = None

    @abstractmethod
    def meaning(self, response: Response) -> Meaning | None:
        """Return what a failed response means, if it is a known error."""

    @abstractmethod
    def hint(self, response: Response) -> str:
        """Return advice for the user about a failed response, or "" if there is none."""

    async def call(self, send: Send, request: Json, size: int = 0, model: str = "") -> CallResult:
        """Send a request until it succeeds or may not be retried. Raises CallFailed or AbortRun.

        `request` is what the trace records, and `size` is the request's estimated number of tokens.
        """
        call = _Call(
            self._timeout, self._health[model], answers_at_first=self._answers, answers_before_wait=self._answers
        )
        while True:
            reserved = await self._throttle.acquire(size)
            try:
                if self._abort:
                    raise copy(self._abort)
                if not call.attempts:
                    call.model_answers_at_first = call.health.answers
                answers_at_start, started, awake_at_start = call.health.answers, perf_counter(), awake_clock().now()
                result = await attempt(send, call.seconds_left, self._timeout)
                seconds = round(perf_counter() - started, 6)
                call.attempts.append({"request": request, "seconds": seconds} | result.traced())
                self._track_health(result, call, answers_at_start)
                if isinstance(result, Response) and 200 <= result.status < 300:
                    self._throttle.record_success(size, reserved, total_tokens(result.body))
                    return CallResult(result.body, seconds, call.attempts)
                call.seconds_left -= awake_clock().now() - awake_at_start
                wait = self._decide_retry(result, call, reserved)
            finally:
                self._throttle.release()
            call.answers_before_wait = self._answers
            await self._shared.pause(wait)

    def _decide_retry(self, result: Outcome, call: _Call, reserved: float) -> float:
        """Return the seconds to wait before retrying a failed attempt. Raises CallFailed or AbortRun to give up."""
        if isinstance(result, TransportError) and result.cause == "blocked":
            raise self._fatal(result.problem, result.hint, result, call)
        if isinstance(result, Response):
            if result.status == 407:
                raise self._fatal("is behind a proxy that answered 407", self._route.proxy_login_hint, result, call)
            meaning = self.meaning(result)
            if meaning == "quota":
                raise self._fatal(f"has no quota left ({result.summary})", "Check the account's billing.", result, call)
            if meaning == "key":
                raise self._fatal(f"denies access ({result.summary})", self.hint(result), result, call)
            if meaning == "rate_limit":
                call.rate_limits += 1
                wait = self._rate_limit_wait(result, call)
                self._throttle.record_rate_limit(reserved, wait)
                return wait
        call.failures += 1
        if call.health.down_since and self._may_come_back(result):
            if outage_wait := self._outage_wait(result, call, call.health.down_since):
                return outage_wait
            if call.waited_out_outage:
                raise self._final_error(result, call)
        wait = _backoff(call.failures, result.headers if isinstance(result, Response) else {})
        call.seconds_left -= wait
        if call.failures >= _max_attempts(result) or call.seconds_left < _MIN_RETRY_SECONDS:
            raise self._final_error(result, call)
        return wait

    def _track_health(self, result: Outcome, call: _Call, answers_at_start: int) -> None:
        health = call.health
        is_down = result.status in _DOWN_STATUSES if isinstance(result, Response) else result.cause != "unreadable"
        if is_down:
            # If other calls were answered meanwhile, the fault is this call's own.
            if health.answers == answers_at_start:
                unreachable = isinstance(result, TransportError) and result.cause == "unreachable"
                health.record_failure(call, blames_server=unreachable or health.answers == call.model_answers_at_first)
        elif isinstance(result, TransportError) or result.status < 300 or self.meaning(result) != "rate_limit":
            self._answers += 1
            self._limited_since = None
            health.record_answer()
            self._shared.outages.pop(health, None)

    def _may_come_back(self, result: Outcome) -> bool:
        """True if a failure is of a kind that an outage causes, and the URL is known to lead to a server."""
        if isinstance(result, TransportError):
            return result.cause in ("unreachable", "broken") and self._answers > 0
        # A proxy's error page may only mean that the URL is wrong.
        server_spoke = isinstance(result.body, dict | list) or "retry-after" in result.headers
        return result.status in _DOWN_STATUSES and (self._answers > 0 or server_spoke)

    def _outage_wait(self, result: Outcome, call: _Call, down_since: float) -> float | None:
        """Return the seconds until the next attempt during an outage, or None if it is not to be waited out."""
        lasted, limit = monotonic() - down_since, self._shared.outage_seconds
        asked = _retry_after(result.headers) if isinstance(result, Response) else None
        # A server that asks for a retry at once is not down for a while.
        if lasted + (asked or 0) >= limit or asked == 0:
            self._shared.outages.pop(call.health, None)
            return None
        backoff = min(_FIRST_BACKOFF + lasted / 2, _MAX_OUTAGE_BACKOFF) * random.uniform(0.5, 1)
        wait = min(max(asked or 0, backoff), limit - lasted)
        call.seconds_left = self._timeout
        if lasted + wait >= min(_BRIEF_OUTAGE_SECONDS, limit / 2):
            call.failures, call.waited_out_outage = 0, True
            self._shared.outages[call.health] = self._label, down_since + limit
        return wait

    def _rate_limit_wait(self, response: Response, call: _Call) -> float:
        """Return the seconds to wait after a 429 response. Raises CallFailed or AbortRun if the limit persists."""
        wait, now = _backoff(call.rate_limits, response.headers), perf_counter()
        self._limited_since = self._limited_since or now
        exhausted = call.rate_limits >= _ATTEMPTS_WHEN_RATE_LIMITED
        none_answered = self._answers == call.answers_at_first
        if now + wait - self._limited_since > _MAX_RATE_LIMIT_SECONDS + 1 or (exhausted and none_answered):
            problem = f"has a limit that doesn't lift within {_MAX_RATE_LIMIT_SECONDS} s"
            problem = "answers every request with a rate limit" if exhausted else problem
            hint = "Wait for it to lift, or have it raised."
            raise self._fatal(f"{problem} ({response.summary})", hint, response, call)
        if exhausted:
            raise self._failure(response, call)
        return wait

    def _final_error(self, result: Outcome, call: _Call) -> Exception:
        hint = result.hint if isinstance(result, TransportError) else self.hint(result) or self._route.proxy_hint
        hint = hint or "Check its URL, and that the server is running."
        waited = f", in a wait of up to {self._shared.outage_seconds:g} s" if call.waited_out_outage else ""
        none_answered = self._answers == call.answers_before_wait
        if isinstance(result, TransportError) and result.cause == "unreachable" and none_answered:
            return self._fatal(call.with_attempt_count(result.problem) + waited, hint, result, call)
        failing = call.health.failing_calls
        # Failures come sooner than answers do, so they must also outnumber the calls that may yet be answered.
        if call in failing and len(failing) >= max(self._shared.failures_to_abort, self._throttle.active):
            if isinstance(result, TransportError) and result.cause == "timeout":
                hint = "Check the server. If it is only slow, it needs a longer timeout."
            problem = f"failed {len(failing)} calls in a row{waited}, and last {result.problem}"
            return self._fatal(problem, hint, result, call, RepeatedFailure)
        return self._failure(result, call)

    def _failure(self, result: Outcome, call: _Call) -> CallFailed:
        hint = self.hint(result) if isinstance(result, Response) else result.hint
        message = f"{self._label} {call.with_attempt_count(result.problem)}. {hint}".rstrip()
        return CallFailed(message, {"calls": call.attempts}, outage=_is_outage(result))

    def _fatal(self, problem: str, hint: str, last: Outcome, call: _Call, kind: type[AbortRun] = AbortRun) -> Exception:
        """Return the exception for a fault that would fail every call. Outside a run, it is an ordinary error."""
        if not self._shared.can_abort:
            return CallFailed(f"{self._label} {problem}. {hint}", {"calls": call.attempts}, outage=_is_outage(last))
        return self._abort_run(kind(f"{self._label} {problem}.", hint))

    def _abort_run(self, abort: AbortRun) -> AbortRun:
        """Stop all further requests, and return the exception with the first reason that was given."""
        self._abort = self._abort or abort
        self._shared.end(self._abort)
        self._throttle.disable()
        return copy(self._abort)


def _max_attempts(result: Outcome) -> int:
    if isinstance(result, Response):
        is_transient = result.status in (408, 409) or (result.status >= 500 and result.status != 501)
    else:
        is_transient = result.cause in ("unreachable", "broken")
    return _ATTEMPTS if is_transient else 1


def _is_outage(result: Outcome) -> bool:
    return result.cause != "unreadable" if isinstance(result, TransportError) else is_outage(result.status, result.body)


def _backoff(failures: int, headers: Mapping[str, str]) -> float:
    """Return the seconds to wait after this many failures in a row, following Retry-After if it was sent."""
    if (asked := _retry_after(headers)) is not None and math.isfinite(asked) and asked >= 0:
        # The jitter keeps calls that were refused together from being retried together.
        return asked + random.uniform(0, min(_FIRST_BACKOFF, 0.05 + asked / 5))
    return min(_FIRST_BACKOFF * 2.0 ** (failures - 1), _MAX_BACKOFF) * random.uniform(0.5, 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    return None
