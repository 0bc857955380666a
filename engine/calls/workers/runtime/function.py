"""Calls the user's function, and captures each call's value or error and what it printed."""

from __future__ import annotations

import inspect
import io
import os
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import perf_counter
from typing import Any

from .outages import is_outage
from .project import Project
from .wire import Unstorable, as_annotated, resolve_hints, to_wire, valid_text

_MAX_TEXT = 20_000
_UNCHANGED = (str, int, float, bool, dict, list, Any)
_current: ContextVar[Call | None] = ContextVar("call", default=None)


def _shorten(text: str) -> str:
    """Shorten long text, cutting between words because half a secret could not be masked."""
    if len(text) > _MAX_TEXT:
        text = "".join(text[:_MAX_TEXT].rsplit(None, 1)[:-1]) + " [cut]"
    return valid_text(text)


class PrintCapture(io.TextIOWrapper):
    """A replacement for stdout or stderr that stores printed text on the call that printed it."""

    def write(self, text: str) -> int:
        call = _current.get()
        if call is None:
            return super().write(text)
        if len(call.printed) <= _MAX_TEXT:
            call.printed += text
        return len(text)


class Call:
    def __init__(self, id: int) -> None:
        self.id = id
        self.printed = ""
        self.started = perf_counter()
        _current.set(self)

    def returned(self, value: Any) -> list[Any]:
        seconds = perf_counter() - self.started
        try:
            return [self.id, to_wire(value), seconds, None, self._trace(), False]
        except Unstorable as what:
            hint = "Return text, numbers, lists, maps, dates, dataclasses or pydantic models."
            return self.failed(f"The function returned {what}, which can't be stored. {hint}")

    def failed(self, error: str, stack: str | None = None, *, outage: bool = False) -> list[Any]:
        trace = {**self._trace(), **({"traceback": stack} if stack else {})}
        return [self.id, None, perf_counter() - self.started, error, trace, outage]

    def _trace(self) -> dict[str, str]:
        return {"printed": _shorten(self.printed)} if self.printed else {}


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
    text = _shorten(type(error).__name__ + (f": {message}" if message else "")) + valid_text("".join(own[-1:]))
    try:
        stack = "".join(traceback.format_exception(type(error), error, frames))
        # A log is shared, and the place of the project on this disk means nothing elsewhere.
        return text, _shorten(stack.replace(f'File "{project.root}{os.sep}', 'File "'))
    except Exception:  # Formatting imports modules late, and may be handed the user's in their place.
        return text, text


class Function:
    def __init__(self, function: Callable[..., Any], project: Project) -> None:
        self._function = function
        self._project = project
        body = function if inspect.isroutine(function) else type(function).__call__
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(body)
        found = inspect.signature(function).parameters.values()
        self.required = {p.name: p.default is p.empty for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in found)
        self._positional = [p for p in found if p.kind is p.POSITIONAL_ONLY]
        annotated = resolve_hints(inspect.unwrap(body)).items()
        self._hints = [(name, hint) for name, hint in annotated if name in self.required and hint not in _UNCHANGED]

    def _invoke(self, arguments: dict[str, Any]) -> Any:
        for name, hint in self._hints:
            if name in arguments:
                arguments[name] = as_annotated(arguments[name], hint)
        positional = [arguments.pop(parameter.name, parameter.default) for parameter in self._positional]
        return self._function(*positional, **arguments)

    def call(self, id: int, arguments: dict[str, Any], wait: Callable[[Any], Any]) -> list[Any]:
        """Call the user's function and block until it ends. If it returns an awaitable, `wait` runs that."""
        call = Call(id)
        try:
            value = self._invoke(arguments)
            return call.returned(wait(_awaited(value)) if isinstance(value, Awaitable) else value)
        except BaseException as error:
            return call.failed(*describe_error(error, self._project), outage=is_outage(error))

    async def call_async(self, id: int, arguments: dict[str, Any], answer: Callable[[list[Any]], None]) -> None:
        call = Call(id)
        try:
            result = call.returned(await self._invoke(arguments))
        except BaseException as error:
            result = call.failed(*describe_error(error, self._project), outage=is_outage(error))
        answer(result)


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
