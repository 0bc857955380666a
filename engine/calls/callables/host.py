"""Holds the callables that one call of `evaluate` was given, and knows where in its process they are to run."""

import asyncio
import bdb
import inspect
import os
import re
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.engine.calls.callables.fingerprint import Fingerprint, fingerprint
from evaltrail.engine.calls.callables.function_code import Sources
from evaltrail.engine.calls.callables.threads import THREAD_NAME, Threads
from evaltrail.engine.calls.workers.runtime.function import Function
from evaltrail.engine.calls.workers.runtime.project import Project
from evaltrail.engine.calls.workers.runtime.spans import Origin, origin
from evaltrail.engine.calls.workers.runtime.threads import is_thread_bound
from evaltrail.engine.calls.workers.signature import CALLER, Signature

INTERRUPTIONS = (KeyboardInterrupt, bdb.BdbQuit)
"""The exceptions with which the user ends a run from inside a call: Ctrl+C, and quitting the debugger."""


class _HostedFunction(Function):
    interruptions = INTERRUPTIONS

    def hint(self, stack: str, *, scoring: bool) -> str:
        message = stack.rstrip().rpartition("\n")[2]
        if re.search("different (event )?loop|Timeout context manager should be used inside a task", message):
            return "Try `await aevaluate(...)`, which runs async calls on your event loop. "
        in_pool = threading.current_thread().name == THREAD_NAME
        if in_pool and (is_thread_bound(stack) or "no current event loop" in message):
            return "Try `evaluate(..., concurrency=1)`, which runs calls on your thread. "
        return ""


class _CallableSignature(Signature):
    def how_to_map(self, name: str) -> str:
        return f'Name it after a column, or pass {{"function": ..., "inputs": {{"{name}": "case.COLUMN"}}}}.'


class Hosted(NamedTuple):
    function: Function
    signature: Signature
    fingerprint: Fingerprint
    roots: list[object]
    """The callable and the types of its arguments, from which the fingerprint was taken."""


class Host:
    """The caller's side of a run. Create it on the caller's thread, whose context variables every call then sees.

    Async callables run on `loop`. At a concurrency of 1, sync ones are handed to `on_calling_thread` if it is given.
    """

    def __init__(
        self,
        root: Path,
        loop: asyncio.AbstractEventLoop | None = None,
        on_calling_thread: Callable[[Callable[[], None]], None] | None = None,
    ) -> None:
        self.callables: dict[str, Hosted] = {}
        self.context = copy_context()
        # The spans of an evaluator, or of a target without `spans`, must not pass for those of another call.
        self.context.run(origin.set, Origin(None))
        self.on_calling_thread = on_calling_thread
        self.threads = Threads()
        self.interrupts = 0
        """How often the user has asked to end the run. The second time, calls in flight are not waited for."""
        self._root, self._loop = root, loop
        self._project, self._sources = Project((), root), Sources()
        self._references: dict[int, str] = {}

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return self._loop or _shared_loop(os.getpid())

    def close(self) -> None:
        self.threads.close()

    def add(self, given: Callable[..., Any], name: str | None) -> str:
        """Fingerprint a callable, and return the `function` that stands for it.

        It is called by its own name if it has one, else by `name`, and without that by its fingerprint.
        """
        if id(given) not in self._references:
            hosted = self._prepare(given)
            if inspect.isfunction(given) and "<" not in given.__qualname__:
                name = given.__qualname__
            name = name or f"callable_{hosted.fingerprint.compiled[:8]}"
            stem = name if name.isidentifier() else re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
            names = (f"{CALLER}:{stem}_{number}" if number > 1 else f"{CALLER}:{stem}" for number in count(1))
            reference = self._references[id(given)] = next(each for each in names if each not in self.callables)
            self.callables[reference] = hosted
        return self._references[id(given)]

    def _prepare(self, given: Callable[..., Any]) -> Hosted:
        try:
            function = _HostedFunction(given, self._project)
        except (TypeError, ValueError):
            raise Refused("Its parameters can't be read.", "Wrap it in a lambda that names them.") from None
        # A column must not replace an argument that `partial` has fixed, just because it has the same name.
        fixed = given.keywords if isinstance(given, partial) else {}
        required = {name: needed for name, needed in function.required.items() if name not in fixed}
        signature = _CallableSignature("the callable", required, function.takes_any, function.hides_parameters)
        roots = [given, *function.hints.values()]
        return Hosted(function, signature, fingerprint(roots, self._root, self._sources), roots)

    def changed_variable(self, hosted: Hosted) -> str | None:
        """Return the name of a variable that a callable uses, and whose value has changed since it was added."""
        before, now = hosted.fingerprint.variables, fingerprint(hosted.roots, self._root, self._sources).variables
        return next((name for name in now if name and now[name] != before.get(name)), None)


@cache
def _shared_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Return the loop on which `evaluate` runs async callables.

    It lasts as long as the process, because a client's open connections work only on the loop that made them.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="evaltrail async callables", daemon=True).start()
    return loop
