"""Gives a thread an event loop, and recognizes the errors of code that can't run in several threads."""

from __future__ import annotations

import asyncio
import re
import threading
from contextlib import suppress

_THREAD_BOUND = re.compile(
    r"(main|same|different|another) thread"  # sqlite3, signal, greenlet, tkinter and PyO3
    r"|_thread\._local|different (event )?loop|This event loop is already running",
    re.IGNORECASE,
)
_local = threading.local()


def ensure_event_loop() -> None:
    """Make `asyncio.get_event_loop()` work in this thread, even if an earlier call closed or unset its loop."""
    with suppress(RuntimeError):
        if not asyncio.get_event_loop().is_closed():
            return
    with suppress(OSError):  # Most functions need no loop, so a lack of file descriptors mustn't fail their calls.
        asyncio.set_event_loop(own_event_loop())


def own_event_loop() -> asyncio.AbstractEventLoop:
    """Return the loop that the worker keeps for this thread. It is replaced only if the user's code closed it."""
    loop: asyncio.AbstractEventLoop | None = getattr(_local, "loop", None)
    if loop is None or loop.is_closed():
        loop = _local.loop = asyncio.new_event_loop()
    return loop


def is_thread_bound(stack: str) -> bool:
    """True if a traceback says that the call needs another thread or another event loop."""
    # Source lines are indented. So are the messages in an exception group, behind a bar.
    messages = (line for line in stack.splitlines() if not line.startswith("  ") or re.match(r" +\| \S", line))
    return any(map(_THREAD_BOUND.search, messages))


def thread_hint(stack: str, *, scoring: bool) -> str:
    """Return a hint if a traceback says that the call needs the main thread and it ran in another, or else ""."""
    if threading.current_thread() is threading.main_thread() or not is_thread_bound(stack):
        return ""
    ways = "`--concurrency 1`" if scoring else "`--concurrency 1` or the target's option `isolated`"
    return f"Try {ways}, which runs calls on the main thread. "
