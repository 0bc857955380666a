"""The Dask workers of one run: who may join, who gets the next call, and what happens when one is lost."""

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
from evaltrail.engine.runner.cluster.link import Gone, Link
from evaltrail.engine.runner.cluster.packaging import may_leave
from evaltrail.engine.runner.cluster.remote_worker import PACKED, Method, Opened, WorkerConfig

_CONNECT_SECONDS = 5
_VERSION_SECONDS = 30
_LOOK_SECONDS = 0.25
_MOST_LOSSES = 5
"""A call that brings down every worker that makes it must not be paid for without end."""
_RESUME = "Resume the run once the cluster is back."
PATIENCE_SECONDS = 10
"""How long a run waits while the cluster has no worker for it."""


class ClusterPool:
    def __init__(
        self, address: str, terms: WorkerConfig, targets: Sequence[Target], root: Path, packed: IO[bytes] | None
    ):
        self._address = address
        self._terms = terms
        self._targets = targets
        self._root = root
        self._packed = packed
        self._client: Any = None
        self._links: dict[str, Link] = {}
        self._seats: int | None = None
        """Where a connection has limits, each seat has an equal share of them."""
        self._opened: list[list[Opened]] | None = None
        self._turned_away: set[str] = set()
        self._last_trouble = ""
        self._halt: AbortRun | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def gather(self) -> list[list[Opened]]:
        """Raises Refused unless every worker that is there can do the run's work. It makes no call."""
        self._tasks.add(asyncio.current_task())  # type: ignore[arg-type]
        await self._connect()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (present := await self._present()):
            if time.monotonic() > deadline:
                hint = f"Start one where evaltrail is installed: dask worker {self._address}"
                raise Refused(f"The Dask scheduler at {self._address} has no workers.", hint, field="cluster")
            await asyncio.sleep(_LOOK_SECONDS)
        if limits := _limits(self._terms.suite):
            self._seats = min(len(present), *limits)
            self._terms = replace(self._terms, suite=_shared(self._terms.suite, self._seats))
        joining = [self._join(self._link(address)) for address in present[: self._seats]]
        self._spawn(self._watch())
        for outcome in await asyncio.gather(*joining, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        if self._opened is None:
            raise Refused(f"No worker at {self._address} could begin. {self._last_trouble}", field="cluster")
        return self._opened

    async def ask(self, method: Method, *arguments: object, files: Sequence[FileRef], again: bool = True) -> Any:
        """Where a worker is lost the step goes to another, or, without `again`, Gone is raised. Raises AbortRun."""
        for _ in range(_MOST_LOSSES):
            link, asked = await self._least_busy(), False
            link.load += 1
            try:
                for file in files:
                    if may_leave(self._root, file.path):
                        await link.copy(self._root, file.path)
                asked = not link.lost
                return await link.ask(method, *arguments)
            except Gone as gone:
                if asked and not again:
                    raise
                why = str(gone)
            except AbortRun as halt:
                raise AbortRun(f"On the worker {link.address}: {halt.message}", halt.hint) from None
            finally:
                link.load -= 1
        raise AbortRun(
            f"One call lost its worker {_MOST_LOSSES} times. The last time, {why}.", "See the workers' logs."
        )

    async def dismiss(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        await asyncio.gather(*(link.close() for link in self._links.values()))
        if self._client:
            with suppress(Exception):  # the scheduler may be gone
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

    def _link(self, address: str) -> Link:
        self._links[address] = Link(self._client, address)
        return self._links[address]

    def _spawn(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _join(self, link: Link) -> None:
        try:
            with within(f"On the worker {link.address}"):
                await self._check_version(link.address)
                link.begin(self._terms)
                if self._packed:
                    await link.send(PACKED, self._packed)
                opened = await link.ask("open", self._targets)
                self._opened = self._opened or opened
                if opened != self._opened:
                    hint = "Give every worker the same packages, and the same addresses in its variables."
                    raise Refused("A target or an evaluator has other code or another address than elsewhere.", hint)
            link.ready = not link.lost
        except Refused as error:
            if error.hint and ".env" in error.hint:
                error.hint = "Set it in that worker's environment: no variable is sent from here."
            raise
        except Gone as gone:
            link.lose(str(gone))
            self._last_trouble = f"The worker {link.address} was lost: {gone}."

    async def _check_version(self, address: str) -> None:
        """Asked with a function of the standard library's, which a worker without evaltrail can run too."""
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
            raise Gone(f"{type(theirs).__name__}: {theirs}")
        if theirs != ours:
            raise Refused(f"evaltrail is version {theirs}, and here it is {ours}.", hint, field="cluster")

    async def _join_late(self, link: Link) -> None:
        try:
            await self._join(link)
        except EvaltrailError as error:
            self._last_trouble = error.message
        if not link.ready:
            self._turned_away.add(link.address)
            await link.close()

    async def _watch(self) -> None:
        manned = time.monotonic()
        try:
            while time.monotonic() < manned + PATIENCE_SECONDS:
                await asyncio.sleep(_LOOK_SECONDS)
                self._muster(await self._present())
                if self._links:
                    manned = time.monotonic()
            raise AbortRun(f"Every worker at {self._address} was lost. {self._last_trouble}".strip(), _RESUME)
        except AbortRun as halt:
            self._halt = halt
            while self._links:
                self._links.popitem()[1].lose("the scheduler was lost")

    def _muster(self, present: Sequence[str]) -> None:
        for address, link in list(self._links.items()):
            if address not in present:
                link.lose("it left the cluster")
                del self._links[address]
            elif link.lost:
                self._last_trouble = f"The worker {address} was lost: {link.lost}."
                self._spawn(self._links.pop(address).close())
        self._turned_away.intersection_update(present)
        for address in present:
            free = self._seats is None or len(self._links) < self._seats
            if self._opened and free and address not in self._links and address not in self._turned_away:
                self._spawn(self._join_late(self._link(address)))

    async def _least_busy(self) -> Link:
        while not (ready := [link for link in self._links.values() if link.ready]):
            if self._halt:
                raise AbortRun(self._halt.message, self._halt.hint)
            await asyncio.sleep(_LOOK_SECONDS)
        link = min(ready, key=lambda link: link.load)
        # Workers that are equally busy take turns.
        self._links[link.address] = self._links.pop(link.address)
        return link


def _quieten_dask() -> None:
    """Whatever goes wrong is told in our own words, once."""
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


def _limits(suite: Suite) -> list[int]:
    stated = [(each.requests_per_minute, each.tokens_per_minute) for each in suite.connections]
    return [limit for pair in stated for limit in pair if limit]


def _shared(suite: Suite, seats: int) -> Suite:
    connections = [
        replace(
            each,
            requests_per_minute=each.requests_per_minute and each.requests_per_minute // seats,
            tokens_per_minute=each.tokens_per_minute and each.tokens_per_minute // seats,
        )
        for each in suite.connections
    ]
    return replace(suite, connections=tuple(connections))
