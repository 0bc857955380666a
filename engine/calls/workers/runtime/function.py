"""Calls the user's function, and captures each call's value or error and what it printed."""

from __future__ import annotations

import asyncio
import inspect
import os
import sys
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from time import perf_counter
from typing import Any

from .arguments import as_annotated, resolve_hints
from .outages import is_outage
from .prints import Printed, shorten
from .project import Project
from .results import Converter, Unstorable, valid_text
from .spans import Recorder
from .streams import TextStream, consume
from .threads import thread_hint
from .tracebacks import readable_traceback

_UNCHANGED = (str, int, float, bool, dict, list, Any)
_STREAM_THREADS = ThreadPoolExecutor(max_workers=sys.maxsize)


class Call:
    """One request from the parent. `scoring` is True if the function is called as an evaluator."""

    def __init__(self, id: int, scoring: bool, recorder: Recorder | None) -> None:
        self._id, self._scoring = id, scoring
        self._recording = recorder.begin(id) if recorder else None
        self._printed = Printed()
        self.stream = TextStream()
        self._started = perf_counter()

    def returned(self, value: Any) -> list[Any]:
        seconds = perf_counter() - self._started
        converted = Converter(scoring=self._scoring).convert(value)
        trace = self._trace()
        if self.stream.first_at is not None:
            trace["first_token"] = round(self.stream.first_at - self._started, 6)
        return [self._id, converted, seconds, None, trace, False]

    def raised(self, error: BaseException, function: Function) -> list[Any]:
        seconds, trace = perf_counter() - self._started, self._trace()
        if isinstance(error, Unstorable):
            return [self._id, None, seconds, shorten(str(error)), trace, False]
        text, trace["traceback"] = describe_error(error, function.project)
        # The hint comes first, because a run's summary shows only the start of an error.
        text = function.hint(trace["traceback"], scoring=self._scoring) + text
        return [self._id, None, seconds, text, trace, is_outage(error)]

    def _trace(self) -> dict[str, Any]:
        if self._recording:
            self._recording.returned()
        return {"printed": printed} if (printed := self._printed.read()) else {}


def describe_error(error: BaseException, project: Project) -> tuple[str, str]:
    """Return an exception's summary, and its traceback from the first frame that is not the worker's own."""
    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        frames = frames.tb_next
    places: list[tuple[str, int | None]] = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(frames)]
    try:
        message = str(error)
    except Exception:
        message = ""
    if isinstance(error, SyntaxError) and error.filename and project.owns(error.filename):
        message = error.msg
        places.append((error.filename, error.lineno))
    own = [f" ({os.path.relpath(file)}:{line})" for file, line in places if project.owns(file)]
    text = shorten(type(error).__name__ + (f": {message}" if message else "")) + valid_text("".join(own[-1:]))
    try:
        stack = "".join(traceback.format_exception(type(error), error, frames))
        return text, shorten(readable_traceback(stack, project.root))
    except Exception:  # Formatting imports modules late, and may be handed the user's in their place.
        return text, text


class Function:
    interruptions: tuple[type[BaseException], ...] = ()
    """The exceptions that end the run, and so are not a call's error."""
    recorder: Recorder | None = None

    def __init__(self, function: Callable[..., Any], project: Project) -> None:
        self._function = function
        self.project = project
        inner = function.func if isinstance(function, partial) else function
        body = inner if inspect.isroutine(inner) else type(inner).__call__
        self.is_async = _is_async(function) or _is_async(body)
        found = inspect.signature(function).parameters.values()
        self.required = {p.name: p.default is p.empty for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in found)
        self.hides_parameters = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in found)
        self._positional = [p for p in found if p.kind is p.POSITIONAL_ONLY]
        annotated = resolve_hints(inspect.unwrap(body)).items()
        self.hints = {name: hint for name, hint in annotated if name in self.required and hint not in _UNCHANGED}

    def hint(self, stack: str, *, scoring: bool) -> str:
        """Return advice to put before the error that has this traceback, or ""."""
        return thread_hint(stack, scoring=scoring)

    def invoke(self, arguments: dict[str, Any]) -> Any:
        for name, hint in self.hints.items():
            if name in arguments:
                arguments[name] = as_annotated(arguments[name], hint)
        positional = [arguments.pop(parameter.name, parameter.default) for parameter in self._positional]
        return self._function(*positional, **arguments)

    def call(self, id: int, arguments: dict[str, Any], scoring: bool, wait: Callable[[Any], Any]) -> list[Any]:
        """Call the user's function and block until it ends. If it returns something asynchronous, `wait` runs that."""
        call = Call(id, scoring, self.recorder)
        try:
            value = self.invoke(arguments)
            if type(value) is not str:
                if isinstance(value, Awaitable) or _is_async_stream(value):
                    value = wait(_resolve(value, call))
                if isinstance(value, Iterator):
                    value = consume(value, call.stream)
            return call.returned(value)
        except self.interruptions:
            raise
        except BaseException as error:
            return call.raised(error, self)

    async def call_async(
        self, id: int, arguments: dict[str, Any], scoring: bool, answer: Callable[[list[Any]], None]
    ) -> None:
        call = Call(id, scoring, self.recorder)
        try:
            value = await _resolve(self.invoke(arguments), call)
            if type(value) is not str and isinstance(value, Iterator):
                # Waiting for its pieces on the event loop would delay the other calls.
                loop = asyncio.get_running_loop()
                value = await loop.run_in_executor(_STREAM_THREADS, copy_context().run, consume, value, call.stream)
            result = call.returned(value)
        except self.interruptions:
            raise
        except BaseException as error:
            result = call.raised(error, self)
        answer(result)


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _is_async_stream(value: Any) -> bool:
    """True if the value can only be iterated asynchronously. Some clients' streams allow both ways."""
    return isinstance(value, AsyncIterable) and not isinstance(value, Iterator)


async def _resolve(value: Any, call: Call) -> Any:
    """Await the value if it is awaitable, and join the result's text if that is an asynchronous stream."""
    if isinstance(value, Awaitable):
        value = await value
    return await call.stream.join_async(value) if isinstance(value, AsyncIterable) else value
