"""Records the spans that an `http` or `command` target exports: waits for them, and adds them to each call's trace."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.spans.model import LATE_SPANS_SECONDS
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.inbox import Inbox
from evaltrail.engine.calls.spans.receiver import HOST, Receiver, receiver_for
from evaltrail.engine.calls.spans.traces import Traced, read_spans
from evaltrail.engine.calls.targets.base import Reply

SERVICE_SECONDS = 6.0
"""The longest wait for a service's spans. An SDK exports every 5 s by default, and we can't change that for it."""
_SETTLE_SECONDS = 0.02
"""An exporter may send several requests at once, so a parent can arrive just before its last child."""
_SLOW_SECONDS = 2.0
_SHORT_DELAY = "OTEL_BSP_SCHEDULE_DELAY=100"


class Recording:
    """The spans of one call. Each attempt at it has a trace of its own, so that they can't mix."""

    def __init__(self, receiver: Receiver, *, is_service: bool) -> None:
        self._receiver, self._is_service = receiver, is_service
        self.attempts: list[Inbox] = []

    def begin(self) -> Inbox:
        self.attempts.append(inbox := Inbox(needs_entry=self._is_service))
        self._receiver.open_inbox(inbox)
        return inbox

    def close(self, on_late: Callable[[], None] | None) -> None:
        """Stop receiving. `on_late` is called if spans of the last attempt arrive that were not taken."""
        for inbox in self.attempts:
            self._receiver.close_inbox(inbox, on_late if inbox is self.attempts[-1] else None)
        if on_late and self.attempts[-1].has_untaken:
            on_late()

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return a command's environment, with the variables that make an SDK export to the current attempt."""
        inbox = self.attempts[-1]
        url = self._receiver.url_for(inbox)
        # Beyond its limits, an SDK drops spans and attributes.
        defaults = dict.fromkeys(("OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"), "10000")
        defaults["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        ours = {
            "TRACEPARENT": inbox.traceparent,
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_TRACES_SAMPLER": "always_on",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        }
        if any(name.lower() in ("http_proxy", "all_proxy") for name in environ):
            direct = environ.get("no_proxy") or environ.get("NO_PROXY") or HOST
            ours |= dict.fromkeys(("no_proxy", "NO_PROXY"), direct if direct in ("*", HOST) else f"{direct},{HOST}")
        return {**defaults, **environ, **ours}


class SpanRecorder:
    """Records the spans of one target's calls."""

    def __init__(self, name: str, receiver: Receiver, services: Services, *, is_service: bool) -> None:
        self._name, self._receiver, self._services, self._is_service = name, receiver, services, is_service
        self._seconds = SERVICE_SECONDS if is_service else LATE_SPANS_SECONDS
        # Nothing shows when the spans of a service that a command has called are complete.
        self._settle_seconds = self._seconds if receiver.has_fixed_port and not is_service else _SETTLE_SECONDS
        self._has_exported = False
        self._waited_in_vain = False
        self._late_calls = 0
        self._retried_calls = 0

    async def record(self, call: Callable[[Recording], Awaitable[Reply]]) -> Reply:
        """Make a call, which must `begin` each attempt, and add its spans to its reply or its failure."""
        recording, on_late = Recording(self._receiver, is_service=self._is_service), None
        try:
            reply = await call(recording)
        except CallFailed as failure:
            if recording.attempts:
                traced = await self._collect(recording, succeeded=False)
                failure.trace, failure.usage = failure.trace | traced.trace, traced.usage or failure.usage
            raise
        else:
            ended = awake_clock().now()
            traced = await self._collect(recording, succeeded=True)
            on_late = partial(self._note_late, ended)
            return replace(reply, trace=reply.trace | traced.trace, usage=traced.usage or reply.usage)
        finally:
            recording.close(on_late)

    async def _collect(self, recording: Recording, *, succeeded: bool) -> Traced:
        *earlier, inbox = recording.attempts
        await self._wait(inbox)
        if not inbox.is_empty:
            self._has_exported = True
        elif succeeded:
            self._waited_in_vain = True
        if not all(each.is_empty for each in earlier):
            self._note_retried()
        notes = list(inbox.losses) or ([] if inbox.is_complete else [self._why_incomplete(inbox, succeeded)])
        incomplete = self._services.secrets.mask_message(" ".join(notes)) or None
        return await asyncio.to_thread(read_spans, inbox.take(), self._services, incomplete=incomplete)

    async def _wait(self, inbox: Inbox) -> None:
        """Wait until a call's spans are complete, or for the time that they are allowed."""
        # A target that exports nothing would otherwise cost every call the whole wait.
        if self._waited_in_vain and not self._has_exported and inbox.is_empty:
            return
        clock = awake_clock()
        ended = clock.now()
        with suppress(TimeoutError):
            async with clock.timeout(self._seconds):
                await inbox.wait_if_entry_ended_early()
                await inbox.wait()
                if self._is_service and clock.now() - ended > _SLOW_SECONDS:
                    self._warn(
                        "slow",
                        "took seconds to export its spans, which slows the run but is not counted as latency. "
                        f"Start the service with {_SHORT_DELAY}.",
                    )
                await asyncio.sleep(max(_SETTLE_SECONDS, ended + self._settle_seconds - clock.now()))
                if self._receiver.exports:
                    await asyncio.wait(self._receiver.exports)
                await inbox.wait()

    def _why_incomplete(self, inbox: Inbox, succeeded: bool) -> str:
        if not inbox.is_empty or (self._has_exported and not succeeded):
            cause = f"Some spans had not arrived {self._seconds:g} s after the call ended."
            if not succeeded:
                return f"{cause} A span is exported only when it ends."
            if self._is_service:
                return f"{cause} Start the service with {_SHORT_DELAY}, and let it export every span."
            return f"{cause} The command must shut down its tracer provider before it exits."
        if not self._is_service:
            return (
                "No span arrived. The command must export OTLP over HTTP to the address in "
                "OTEL_EXPORTER_OTLP_ENDPOINT, and shut down its tracer provider before it exits."
            )
        if self._receiver.saw_other_traces and not self._has_exported:
            return (
                "Spans arrived, but none in this call's trace. The service must continue the trace in the "
                "`traceparent` header, as its web framework's OpenTelemetry instrumentation does."
            )
        return (
            f"No span arrived. Start the service with OTEL_EXPORTER_OTLP_ENDPOINT={self._receiver.url}, "
            f"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and {_SHORT_DELAY}."
        )

    def _note_late(self, ended: float) -> None:
        """Report spans that missed their trial, and have later calls wait long enough for such spans."""
        self._has_exported = True
        self._settle_seconds = max(self._settle_seconds, 1.5 * (awake_clock().now() - ended))
        self._late_calls += 1
        self._warn(
            "late",
            f"exported spans too late for {counted(self._late_calls, 'call')}, whose scores and cost leave them out. "
            f"End every span before the reply, and set {_SHORT_DELAY} in each process that exports.",
        )

    def _note_retried(self) -> None:
        self._retried_calls += 1
        self._warn(
            "retried",
            f"was retried in {counted(self._retried_calls, 'call')}. Such a call's spans, tokens and cost are those "
            "of its last attempt alone.",
        )

    def _warn(self, topic: str, text: str) -> None:
        self._services.warnings[self._name, topic] = f"Target {self._name!r} {text}"


async def open_recorder(name: str, port: int, services: Services, *, is_service: bool) -> SpanRecorder:
    return SpanRecorder(name, await receiver_for(services, port), services, is_service=is_service)
