"""Shows `spans` every span of the OpenTelemetry SDK. It is imported only for a target with `spans`.

A span processor would see only the sampled spans of one provider, and setting a global provider would keep the user's
code from setting its own later. So this wraps the SDK's classes instead, and leaves providers and exporters alone.
The wrappers change nothing outside a run.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, wraps
from random import SystemRandom
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry import trace
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler

from .spans import Origin, origin, recorders, span_ended, span_started

_NO_LIMIT = 1_000_000
_processors: WeakValueDictionary[int, sdk.SpanProcessor] = WeakValueDictionary()


class _Ids(RandomIdGenerator):
    """Leaves the state of `random` alone, so that seeded code gives the same output with spans as without."""

    def generate_span_id(self) -> int:
        return SystemRandom().randrange(1, 2**64)

    def generate_trace_id(self) -> int:
        return SystemRandom().randrange(1, 2**128)


@cache
def install() -> None:
    _see_spans()
    _record_without_a_provider()
    _follow_thread_pools()


def flush() -> None:
    """Have the user's exporters send the spans that they still hold."""
    for processor in list(_processors.values()):
        with suppress(Exception):
            processor.force_flush()


def _own_tracers(decision: Decision) -> Callable[[str], Any]:
    """Return a function that gives an instrumentation, by its name, a tracer whose spans reach no exporter."""
    # The default of 128 attributes is too few for conventions that give each part of each message its own.
    limits = sdk.SpanLimits(max_span_attributes=_NO_LIMIT, max_events=_NO_LIMIT)
    provider = sdk.TracerProvider(
        StaticSampler(decision), Resource({}), shutdown_on_exit=False, id_generator=_Ids(), span_limits=limits
    )
    return cache(provider.get_tracer)


def _see_spans() -> None:
    start, end, unsampled = sdk.Tracer.start_span, sdk.Span.end, _own_tracers(Decision.RECORD_ONLY)

    @wraps(start)
    def start_span(self: sdk.Tracer, name: str, context: Any = None, *args: Any, **kwargs: Any) -> trace.Span:
        span = start(self, name, context, *args, **kwargs)
        if not recorders:
            return span
        _processors[id(self.span_processor)] = self.span_processor
        if not isinstance(span, sdk.Span):
            # The user's sampler dropped it. Its stand-in stays in that trace, so the sampler drops the children too.
            tracer = unsampled(self.instrumentation_info.name)
            span = start(tracer, name, trace.set_span_in_context(span, context), *args, **kwargs)
        span_started(span, _span_id(context))
        return span

    @wraps(end)
    def end_span(self: sdk.Span, *args: Any, **kwargs: Any) -> None:
        try:
            end(self, *args, **kwargs)
        finally:
            if recorders:
                span_ended(self)

    sdk.Tracer.start_span = start_span  # type: ignore[method-assign]
    sdk.Span.end = end_span  # type: ignore[method-assign]


def _record_without_a_provider() -> None:
    """Make the tracers that are waiting for a global provider record in the meantime."""
    chosen, own = vars(trace.ProxyTracer)["_tracer"].fget, _own_tracers(Decision.RECORD_AND_SAMPLE)

    def tracer(self: trace.ProxyTracer) -> Any:
        found = chosen(self)
        return own(self._instrumenting_module_name) if recorders and found is self._noop_tracer else found

    trace.ProxyTracer._tracer = property(tracer)  # type: ignore[method-assign, assignment]


def _follow_thread_pools() -> None:
    """Tell a pool's thread which call each job comes from. Its other context variables stay as they are."""
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(submit)
    def submit_job(self: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not recorders or not (source := origin.get()):
            return submit(self, job, *args, **kwargs)
        source = Origin(source.recording, _span_id(None) or source.parent)
        return submit(self, _run_for, source, job, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_job  # type: ignore[method-assign, assignment]


def _run_for(source: Origin, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = origin.set(source)
    try:
        return job(*args, **kwargs)
    finally:
        origin.reset(token)


def _span_id(context: Any) -> int:
    return getattr(trace.get_current_span(context).get_span_context(), "span_id", 0)
