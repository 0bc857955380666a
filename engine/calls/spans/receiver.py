"""An OTLP/HTTP server on loopback, which gives each span that it receives to the call that the span belongs to."""

import asyncio
import logging
import os
import socket
from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakKeyDictionary

from aiohttp import web

from evaltrail.domain.errors import Refused
from evaltrail.domain.spans.otlp import NotOtlp
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.exports import JSON, MAX_EXPORT_MB, PROTOBUF, TooLarge, decode_export
from evaltrail.engine.calls.spans.inbox import Inbox

HOST = "127.0.0.1"
_REMEMBERED_CALLS = 10_000
"""How many ended calls are remembered, so that their late spans can be told from the spans of other traffic."""

# aiohttp would print a traceback over the run's progress for each malformed request, such as one in gRPC.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class Receiver:
    def __init__(self, port: int) -> None:
        """Take the port, or any free one for 0. Raises Refused if it is in use."""
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise Refused(
                f"Spans can't be received on port {port}: {os.strerror(error.errno or 0).lower()}.",
                "Stop the collector or the run that has it, or set `spans_port` to another port and export to that.",
                field="options.spans_port",
            ) from None
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self.has_fixed_port = bool(port)
        self.saw_other_traces = False
        self.exports: set[asyncio.Future[None]] = set()
        """A future for each export that is being received."""
        self._open: dict[str, Inbox] = {}
        self._closed: OrderedDict[str, Callable[[], None] | None] = OrderedDict()
        self._decoding = asyncio.Lock()
        app = web.Application(client_max_size=MAX_EXPORT_MB * 10**6)
        for prefix in ("", "/{call:[0-9a-f]{32}}"):
            app.router.add_post(prefix + "/v1/traces", self._receive)
            app.router.add_post(prefix + "/v1/{signal:metrics|logs}", _discard)
        self._runner = web.AppRunner(app, access_log=None, logger=_SILENT, auto_decompress=False, shutdown_timeout=0.1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    async def close(self) -> None:
        await self._runner.cleanup()
        self._socket.close()

    def url_for(self, inbox: Inbox) -> str:
        """Return an address at which spans go to this inbox even if they are in a trace of their own."""
        return f"{self.url}/{inbox.trace}"

    def open_inbox(self, inbox: Inbox) -> None:
        self._open[inbox.trace] = inbox

    def close_inbox(self, inbox: Inbox, on_late: Callable[[], None] | None) -> None:
        """Stop taking an inbox's spans. `on_late` is called once if more arrive."""
        del self._open[inbox.trace]
        self._closed[inbox.trace] = on_late
        if len(self._closed) > _REMEMBERED_CALLS:
            self._closed.popitem(last=False)

    async def _receive(self, request: web.Request) -> web.Response:
        call = request.match_info.get("call")
        self.exports.add(done := asyncio.get_running_loop().create_future())
        try:
            await self._distribute(request, call)
        except NotOtlp as error:
            # Its spans could have been those of any call in flight.
            for inbox in self._open.values():
                if call in (None, inbox.trace):
                    inbox.lose(f"An export of spans was refused, because {error}.")
            status = 413 if isinstance(error, TooLarge) else 400
            return web.Response(status=status, text=f"The export was refused, because {error}.")
        finally:
            self.exports.discard(done)
            done.set_result(None)
        return _success(request)

    async def _distribute(self, request: web.Request, call: str | None) -> None:
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise TooLarge from None
        late: set[str] = set()

        def owner(trace: str) -> str:
            return trace if not call or trace in self._open or trace in self._closed else call

        def is_wanted(trace: str) -> bool:
            if (trace := owner(trace)) in self._open:
                return True
            if trace in self._closed:
                late.add(trace)
            else:
                self.saw_other_traces = True
            return False

        encoding = request.headers.get("Content-Encoding", "").strip().lower()
        # One thread decodes, so that the calls that are being timed compete with no more than one.
        async with self._decoding:
            spans = await asyncio.to_thread(decode_export, body, request.content_type, encoding, is_wanted)
        for exported, size in spans:
            if is_wanted(exported.trace):
                self._open[owner(exported.trace)].add(exported, size)
        for trace in late:
            if on_late := self._closed.get(trace):
                self._closed[trace] = None
                on_late()


async def _discard(request: web.Request) -> web.Response:
    """Accept metrics and logs, which an SDK sends to the same address, so that it doesn't retry them or complain."""
    await request.release()
    return _success(request)


def _success(request: web.Request) -> web.Response:
    if request.content_type == JSON:
        return web.json_response({})
    return web.Response(body=b"", content_type=PROTOBUF[0])


_receivers: WeakKeyDictionary[Services, dict[int, Receiver]] = WeakKeyDictionary()


async def receiver_for(services: Services, port: int) -> Receiver:
    """Return the run's receiver on a port, starting it on first use. Port 0 is any free one."""
    receivers = _receivers.setdefault(services, {})
    if port not in receivers:
        receivers[port] = Receiver(port)

        async def close() -> None:
            await receivers.pop(port).close()

        services.at_end(close)
        await receivers[port].start()
    return receivers[port]
