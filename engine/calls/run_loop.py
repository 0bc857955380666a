"""The event loop for a run's calls. It has its own thread, so that waiting for the log never delays a call."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from evaltrail.domain.suite.model import Suite
from evaltrail.engine.calls.open_files import fit_concurrency
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.project import Project

if TYPE_CHECKING:
    from evaltrail.engine.calls.callables.host import Host

T = TypeVar("T")


@dataclass(frozen=True)
class RunLoop:
    loop: asyncio.AbstractEventLoop
    services: Services

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)


@contextmanager
def open_run_loop(
    project: Project,
    suite: Suite,
    *,
    timeout: float,
    concurrency: int,
    can_abort: bool = True,
    earlier_errors: int = 0,
    host: "Host | None" = None,
) -> Iterator[RunLoop]:
    """Start a run's event loop in a new thread. On exit, cancel all submitted work and end every worker process.

    The services have a lower concurrency than was asked for if the system doesn't allow enough open files.
    """
    concurrency = fit_concurrency(suite, concurrency)
    root, environ = project.root.absolute(), project.environ()
    services = Services(
        root,
        suite,
        timeout=timeout,
        concurrency=concurrency,
        environ=environ,
        can_abort=can_abort,
        earlier_errors=earlier_errors,
        host=host,
    )
    ready: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    async def serve() -> None:
        done = asyncio.Event()
        async with services:
            ready.set_result((asyncio.get_running_loop(), done))
            await done.wait()
        project.close()

    thread = threading.Thread(target=asyncio.run, args=[serve()], name="evaltrail calls", daemon=True)
    thread.start()
    loop, done = ready.result()
    try:
        yield RunLoop(loop, services)
    finally:
        loop.call_soon_threadsafe(done.set)
        thread.join()
