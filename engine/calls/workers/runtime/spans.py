"""Decides which call each OpenTelemetry span belongs to, and reports it as it starts and as it ends.

Reports are sent at once, so that the spans of a call that hangs or crashes are known. Each is a JSON object with the
call's id as `call`, and one of `span`, `note` (why spans may be missing), `other_note` (the same for spans of no
convention) and `closed` (nothing more will follow). A report without a `call` says that a span belongs to no call.
"""

from __future__ import annotations

import asyncio
import json
import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from .span_data import span_data

MAX_SPANS = 10_000
MAX_SPANS_MB = 50
_TOO_MANY = f"Recording stopped at {MAX_SPANS:,} spans or {MAX_SPANS_MB} MB."
_STRAY = (
    "A span started in a thread or task that no running call could be matched with, and may have been this call's. "
    "Run such work in a copy of the call's context (contextvars.copy_context), or set `isolated`."
)
_OTHER_STRAY = (
    "A span of no model, tool or retrieval started in a thread or task that no running call could be matched with, "
    "and may have been this call's."
)
_CONVENTIONS = ("gen_ai.", "llm.", "openinference.", "traceloop.", "tool.", "embedding.", "retrieval.")
"""The prefixes of the attributes from which `domain/spans/attributes.py` tells what a span is."""
_CUT_BY_SDK = (
    "The tracer provider dropped some of a span's attributes or events. "
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT."
)


class Origin(NamedTuple):
    """The call on whose behalf some code runs."""

    recording: Recording | None
    """None for a call whose spans nobody asked for."""
    parent: int = 0
    """The id of the span that was current when the code was handed to a thread pool."""


origin: ContextVar[Origin | None] = ContextVar("origin", default=None)
running: list[Recording] = []
"""The recordings that are not closed."""
recorders: list[Recorder] = []
"""The recorders that are not closed. While there is none, spans aren't looked at."""
# It is re-entrant because the garbage collector can end a span at any moment, by finalizing a generator.
_lock = threading.RLock()
_this_thread = threading.local()
# A forked process must not write to its parent's pipe.
os.register_at_fork(after_in_child=recorders.clear)


class Recorder:
    """Records the calls of one function. `serial` says that the process runs nothing else, and one call at a time."""

    def __init__(self, send: Callable[[bytes], None], root: Path, wait: float, *, serial: bool = False) -> None:
        self.send, self.root, self.wait = send, root, wait
        self._serial = serial
        self._first = True
        self._saw_stray = False
        recorders.append(self)

    def begin(self, call: int) -> Recording:
        """Record the spans of the call that this thread or task is about to make."""
        recording = Recording(self, call)
        if self._serial:
            recording.older_threads = set() if self._first else set(threading.enumerate())
        self._first = False
        origin.set(Origin(recording))
        with _lock:
            running.append(recording)
        return recording

    def report_stray(self) -> None:
        if not self._saw_stray:
            self._saw_stray = True
            self.send(b"{}")

    def close(self) -> None:
        recorders.remove(self)
        for recording in list(running):
            if recording.recorder is self:
                recording.close()


class Recording:
    """The spans of one call."""

    def __init__(self, recorder: Recorder, call: int) -> None:
        self.recorder = recorder
        self.runner = _current_runner()
        self.older_threads: set[threading.Thread] | None = None
        """The threads that may be working for an earlier call, or None if any thread may be working for another."""
        self.ids: dict[int, str] = {}
        """The stored id of each recorded span, by its OpenTelemetry id."""
        self.open: dict[int, tuple[Any, dict[str, str | None]]] = {}
        """Each open span and its stored ids, by the `id` of the object."""
        self.strays: dict[int, Any] = {}
        """The open spans that may be this call's or another's, by the `id` of the object."""
        self._call = call
        self._began = time.time_ns()
        self._count = 0
        self._bytes_left = MAX_SPANS_MB * 10**6
        self._notes: set[str] = set()
        self._timer: threading.Timer | None = None

    def start(self, span: Any, parent: int) -> None:
        if self._count >= MAX_SPANS or self._bytes_left < 0:
            self.note(_TOO_MANY)
            return
        self._count += 1
        number = span.get_span_context().span_id
        # The SDK takes ids from `random`, so they repeat in code that seeds it.
        name = f"{number:016x}" + (f"-{self._count}" if number in self.ids else "")
        self.open[id(span)] = entry = span, {"id": name, "parent": self.ids.get(parent)}
        self.ids[number] = name
        self._report(*entry)

    def end(self, span: Any) -> None:
        self._report(*self.open.pop(id(span)))
        self._close_if_done()

    def start_stray(self, span: Any) -> None:
        # Once a call has returned and its spans have ended, new spans of others must not keep it waiting.
        if self.open or not self._timer:
            self.strays[id(span)] = span

    def end_stray(self, span: Any) -> None:
        """Note what the call may lack. Only now is that known, since some instrumentations set attributes last."""
        del self.strays[id(span)]
        if _may_be_step(span):
            self.note(_STRAY)
        else:
            self.note(_OTHER_STRAY, "other_note")
        self._close_if_done()

    def _close_if_done(self) -> None:
        if self._timer and not (self.open or self.strays):
            self.close()

    def returned(self) -> None:
        """Close the recording, at once if no span is open, and otherwise when the last ends or the wait is over."""
        if isinstance(self.runner, asyncio.Task):
            # A task that the call created just before it returned gets to start its first span.
            self.runner.get_loop().call_soon(self._close_or_wait)
        else:
            self._close_or_wait()

    def _close_or_wait(self) -> None:
        with _lock:
            if not (self.open or self.strays):
                self.close()
            elif not self._timer:
                self._timer = threading.Timer(self.recorder.wait, self.close)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        with _lock:
            if self not in running:
                return
            running.remove(self)
            if self._timer:
                self._timer.cancel()
            for entry in list(self.open.values()):  # They may have more attributes than they started with.
                self._report(*entry)
            if self.strays:
                self.note(_STRAY)
            self.open.clear()
            self.strays.clear()
            self.ids.clear()
            if sdk_is_disabled():
                self.note("OTEL_SDK_DISABLED was set during the run.")
            self._send(closed=True)

    def note(self, text: str, key: str = "note") -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._send(**{key: text})

    def _report(self, span: Any, ids: dict[str, str | None]) -> None:
        try:
            data = ids | span_data(span, self._began, self.recorder.root)
            line = self._encode(span=data)
            if getattr(span, "dropped_attributes", 0) or getattr(span, "dropped_events", 0):
                self.note(_CUT_BY_SDK)
        except Exception as error:  # Recording must never raise in the user's code.
            self.note(f"A span could not be read ({type(error).__name__}).")
            return
        self._bytes_left -= len(line)
        if self._bytes_left < 0:
            self.note(_TOO_MANY)
            line = self._encode(span=data | {"attributes": {}, "events": []})
        self.recorder.send(line)

    def _send(self, **report: Any) -> None:
        self.recorder.send(self._encode(**report))

    def _encode(self, **report: Any) -> bytes:
        return json.dumps({"call": self._call, **report}).encode()


def sdk_is_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def ignore_this_thread() -> None:
    """Declare that the spans which start on this thread belong to no call."""
    _this_thread.ignored = True


def span_started(span: Any, parent: int) -> None:
    """Give a new span to its call. If that can't be told, every running call may lack it."""
    source = origin.get()
    if getattr(_this_thread, "ignored", False) or (source and not source.recording):
        return
    parent = parent or (source.parent if source else 0)
    with _lock:
        if owner := _owner(source.recording if source else None, parent):
            owner.start(span, parent)
        else:
            for recording in list(running):
                recording.start_stray(span)
            for recorder in recorders:
                recorder.report_stray()


def span_ended(span: Any) -> None:
    with _lock:
        if owner := next((recording for recording in running if id(span) in recording.open), None):
            owner.end(span)
        for recording in list(running):
            if id(span) in recording.strays:
                recording.end_stray(span)


def _may_be_step(span: Any) -> bool:
    is_named = str(span.name).startswith(("execute_tool", "invoke_agent"))
    return is_named or any(name.startswith(_CONVENTIONS) for name in span.attributes or ())


def _owner(by_context: Recording | None, parent: int) -> Recording | None:
    by_parent = [recording for recording in running if parent in recording.ids]
    if by_context in running:
        # A task that one call started may be working for another, whose span it then names as the parent.
        agree = not by_parent or by_context in by_parent
        return by_context if agree or by_context.runner is _current_runner() else None
    if by_parent:
        return by_parent[0] if len(by_parent) == 1 else None
    if running and not by_context and (older := running[0].older_threads) is not None:
        return None if threading.current_thread() in older else running[0]
    return None


def _current_runner() -> object:
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()
