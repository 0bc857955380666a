"""Calls a target whose kind comes from a plug-in, through that kind's `setup`, `call` and `teardown` methods."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from time import perf_counter
from types import MappingProxyType
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope, parse_path
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetContext, TargetKind
from evaltrail.engine.calls.workers.functions import copied_arguments
from evaltrail.engine.calls.workers.runtime.results import Converter, Unstorable

_logger = logging.getLogger("evaltrail.plugins")


async def open_plugin_target(configured: TargetKind, target: Target, services: Services) -> Caller:
    """Set up a plug-in's target for a run. Raises Refused if its `setup` fails."""
    caller = _PluginCaller(configured, target, services)
    try:
        await caller.invoke("setup", TargetContext(services.root, MappingProxyType(dict(services.environ))))
    except CallFailed as failure:
        raise Refused(services.scrub(str(failure))) from None
    services.at_end(caller.close)
    return caller


class _PluginCaller(Caller):
    def __init__(self, configured: TargetKind, target: Target, services: Services) -> None:
        assert configured.plugin
        self._configured, self._services = configured, services
        self.reads = {name: parse_path(path) for name, path in target.inputs.items()}
        self.fingerprint = configured.plugin.fingerprint

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        arguments = await copied_arguments(self._services.root, inputs)
        started = perf_counter()
        returned = await self.invoke("call", **arguments)
        seconds = perf_counter() - started
        try:
            return Reply(Converter().convert(returned), seconds, fingerprint=self.fingerprint)
        except Unstorable as error:
            raise CallFailed(str(error)) from None

    async def close(self) -> None:
        try:
            await self.invoke("teardown")
        except CallFailed as failure:  # The trials are done, and their results stand.
            _logger.warning(self._services.scrub(str(failure)))

    async def invoke(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call one of the plug-in's methods, if it has it, within the run's timeout. Any failure raises CallFailed."""
        if not inspect.ismethod(method := getattr(self._configured, name, None)):
            return None
        subject, timeout = f"The {self._configured.kind} plug-in's `{name}`", self._services.timeout
        try:
            async with awake_clock().timeout(timeout):
                return await _finish(partial(method, *arguments, **keywords), subject)
        except TimeoutError:
            raise CallFailed(f"{subject} timed out after {timeout:g} s.", outage=True) from None


async def _finish(call: Callable[[], Any], subject: str) -> Any:
    """Return the result of a sync or async call. Turn what it raises into a plain CallFailed, which can be pickled."""
    try:
        returned = call() if inspect.iscoroutinefunction(call) else await _in_thread(call)
        return await returned if inspect.isawaitable(returned) else returned
    except CallFailed as failure:
        raise CallFailed(str(failure) or f"{subject} failed.", outage=bool(failure.outage)) from None
    except Refused as refusal:
        raise CallFailed(str(refusal)) from None
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise
        raise CallFailed(f"{subject} raised {type(error).__name__}: {error}".removesuffix(": ")) from None


async def _in_thread(call: Callable[[], Any]) -> Any:
    """Run a call in a thread of its own. In a pool, a call that never ends would keep the process from exiting."""
    ended: Future[tuple[Any, BaseException | None]] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ended.set_result((call(), None))
        except BaseException as error:  # As a result, because an asyncio future can't hold StopIteration.
            ended.set_result((None, error))

    threading.Thread(target=run, name="evaltrail plug-in", daemon=True).start()
    value, error = await asyncio.wrap_future(ended)
    if error is not None:
        raise error
    return value
