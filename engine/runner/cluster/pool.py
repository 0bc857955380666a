"""Tracks the Dask workers of one run: which may join, which gets the next call, and what happens when one is lost."""

import asyncio
import logging
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import IO, Any

from evaltrail.domain.errors import EvaltrailError, Refused, within
from evaltrail.domain.scoring.requests import AbortRun
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.values.typed import FileRef
from evaltrail.engine.calls.models.endpoint import MissingVariable
from evaltrail.engine.runner.cluster.link import RemoteWorkerLost, WorkerLink
from evaltrail.engine.runner.cluster.packaging import may_send
from evaltrail.engine.runner.cluster.remote_worker import PACKED, Method, OpenedPart, WorkerConfig

_CONNECT_SECONDS = 5
_VERSION_SECONDS = 30
_POLL_SECONDS = 0.25
_MOST_ATTEMPTS = 5
"""The most workers on which one call is tried, so that a call that crashes workers isn't paid for endlessly."""
_RESUME = "Resume the run once the cluster is back."
PATIENCE_SECONDS = 10
"""How long a run waits while the cluster has no worker for it."""


class ClusterPool:
    def __init__(
        self, address: str, config: WorkerConfig, targets: Sequence[Target], root: Path, packed: IO[bytes] | None
    ):
        self._address = address
        self._config = config
        self._targets = targets
        self._root = root
        self._packed = packed
        self._client: Any = None
        self._links: dict[str, WorkerLink] = {}
        self._max_workers: int | None = None
        """The most workers to use, or None if no connection has a rate limit. The workers share each limit equally."""
        self._opened: list[list[OpenedPart]] | None = None
        self._rejected: set[str] = set()
        self._last_problem = ""
        self._abort: AbortRun | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def open(self) -> list[list[OpenedPart]]:
        """Open the targets and evaluators on each worker. Raise Refused if any worker can't do the work."""
        self._tasks.add(asyncio.current_task())  # type: ignore[arg-type]
        await self._connect()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (present := await self._present()):
            if time.monotonic() > deadline:
                hint = f"Start one where evaltrail is installed: dask worker {self._address}"
                raise Refused(f"The Dask scheduler at {self._address} has no workers.", hint, field="cluster")
            await asyncio.sleep(_POLL_SECONDS)
        if limits := _rate_limits(self._config.suite):
            self._max_workers = min(len(present), *limits)
            self._config = replace(self._config, suite=_with_shared_limits(self._config.suite, self._max_workers))
        joining = [self._join(self._link(address)) for address in present[: self._max_workers]]
        self._spawn(self._watch())
        for outcome in await asyncio.gather(*joining, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        if self._opened is None:
            raise Refused(f"No worker at {self._address} could begin. {self._last_problem}", field="cluster")
        return self._opened

    async def ask(self, method: Method, *arguments: object, files: Sequence[FileRef], retry: bool = True) -> Any:
        """Run `method` on the least busy worker. If that worker is lost and `retry` is set, try another."""
        for _ in range(_MOST_ATTEMPTS):
            link, asked = await self._least_busy(), False
            link.load += 1
            try:
                for file in files:
                    if may_send(self._root, file.path):
                        await link.copy(self._root, file.path)
                asked = not link.lost
                return await link.ask(method, *arguments)
            except RemoteWorkerLost as lost:
                if asked and not retry:
                    raise
                why = str(lost)
            except AbortRun as abort:
                raise type(abort)(f"On the worker {link.address}: {abort.message}", abort.hint) from None
            finally:
                link.load -= 1
        raise AbortRun(
            f"One call lost its worker {_MOST_ATTEMPTS} times. The last time, {why}.", "See the workers' logs."
        )

    async def close(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        await asyncio.gather(*(link.close() for link in self._links.values()))
        if self._client:
            with suppress(Exception):  # The scheduler may be gone.
                await asyncio.wait_for(self._client.close(), _CONNECT_SECONDS)

    async def _connect(self) -> None:
        from distributed import Client

        _quieten_dask()
        hint = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        if not self._address.strip():
            raise Refused("The cluster's address is empty.", hint, field="cluster")
        try:
            self._client = Client(  # type: ignore[no-untyped-call]
                self._address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS, name="evaltrail"
            )
            # Dask's own timeout doesn't cover a port that takes the connection and then says nothing.
            await asyncio.wait_for(self._client, 2 * _CONNECT_SECONDS)
        except OSError:
            raise Refused(f"No Dask scheduler answers at {self._address}.", hint, field="cluster") from None
        except Exception as error:
            message = f"{self._address!r} can't be used as a Dask scheduler: {str(error).removesuffix('.')}."
            raise Refused(message, hint, field="cluster") from None

    async def _present(self) -> list[str]:
        try:
            return sorted(await asyncio.wait_for(self._client.nthreads(), _VERSION_SECONDS))
        except Exception:
            raise AbortRun(f"The Dask scheduler at {self._address} no longer answers.", _RESUME) from None

    def _link(self, address: str) -> WorkerLink:
        self._links[address] = WorkerLink(self._client, address)
        return self._links[address]

    def _spawn(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _join(self, link: WorkerLink) -> None:
        try:
            with within(f"On the worker {link.address}"):
                await self._check_version(link.address)
                link.begin(self._config)
                if self._packed:
                    await link.send(PACKED, self._packed)
                opened = await link.ask("open", self._targets)
                self._opened = self._opened or opened
                if opened != self._opened:
                    hint = "Give every worker the same packages, and the same addresses in its variables."
                    raise Refused("A target or an evaluator has other code or another address than elsewhere.", hint)
            link.ready = not link.lost
        except MissingVariable as error:
            error.hint = "Set it in that worker's environment: no variable is sent from here."
            raise
        except RemoteWorkerLost as lost:
            link.lose(str(lost))
            self._last_problem = f"The worker {link.address} was lost: {lost}."

    async def _check_version(self, address: str) -> None:
        """Raise Refused unless the worker has the same version of evaltrail as this process."""
        asking = self._client.run(version, "evaltrail", workers=[address], on_error="return")
        try:
            theirs = (await asyncio.wait_for(asking, _VERSION_SECONDS))[address]
        except Exception as error:
            theirs = error
        ours = version("evaltrail")
        hint = f"Install evaltrail {ours} there, with the extra 'cluster'."
        if isinstance(theirs, PackageNotFoundError):
            raise Refused("evaltrail is not installed.", hint, field="cluster")
        if isinstance(theirs, Exception):
            raise RemoteWorkerLost(f"{type(theirs).__name__}: {theirs}")
        if theirs != ours:
            raise Refused(f"evaltrail is version {theirs}, and here it is {ours}.", hint, field="cluster")

    async def _join_late(self, link: WorkerLink) -> None:
        try:
            await self._join(link)
        except EvaltrailError as error:
            self._last_problem = error.message
        if not link.ready:
            self._rejected.add(link.address)
            await link.close()

    async def _watch(self) -> None:
        last_had_workers = time.monotonic()
        try:
            while time.monotonic() < last_had_workers + PATIENCE_SECONDS:
                await asyncio.sleep(_POLL_SECONDS)
                self._update_links(await self._present())
                if self._links:
                    last_had_workers = time.monotonic()
            raise AbortRun(f"Every worker at {self._address} was lost. {self._last_problem}".strip(), _RESUME)
        except AbortRun as abort:
            self._abort = abort
            while self._links:
                self._links.popitem()[1].lose("the scheduler was lost")

    def _update_links(self, present: Sequence[str]) -> None:
        for address, link in list(self._links.items()):
            if address not in present:
                link.lose("it left the cluster")
                del self._links[address]
            elif link.lost:
                self._last_problem = f"The worker {address} was lost: {link.lost}."
                self._spawn(self._links.pop(address).close())
        self._rejected.intersection_update(present)
        for address in present:
            free = self._max_workers is None or len(self._links) < self._max_workers
            if self._opened and free and address not in self._links and address not in self._rejected:
                self._spawn(self._join_late(self._link(address)))

    async def _least_busy(self) -> WorkerLink:
        while not (ready := [link for link in self._links.values() if link.ready]):
            if self._abort:
                raise AbortRun(self._abort.message, self._abort.hint)
            await asyncio.sleep(_POLL_SECONDS)
        link = min(ready, key=lambda link: link.load)
        # Workers that are equally busy take turns.
        self._links[link.address] = self._links.pop(link.address)
        return link


def _quieten_dask() -> None:
    """Silence Dask's own logs and warnings, since we report each problem once ourselves."""
    from distributed.client import AllExit
    from distributed.versions import VersionMismatchWarning

    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # Dask leaves this one behind when the wait for a result is cancelled.
        if not isinstance(context.get("exception"), AllExit):
            loop.default_exception_handler(context)

    asyncio.get_running_loop().set_exception_handler(report)
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.simplefilter("ignore", VersionMismatchWarning)


def _rate_limits(suite: Suite) -> list[int]:
    stated = [(each.requests_per_minute, each.tokens_per_minute) for each in suite.connections]
    return [limit for pair in stated for limit in pair if limit]


def _with_shared_limits(suite: Suite, workers: int) -> Suite:
    connections = [
        replace(
            each,
            requests_per_minute=each.requests_per_minute and each.requests_per_minute // workers,
            tokens_per_minute=each.tokens_per_minute and each.tokens_per_minute // workers,
        )
        for each in suite.connections
    ]
    return replace(suite, connections=tuple(connections))
