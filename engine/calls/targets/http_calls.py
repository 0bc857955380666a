"""Sends the requests of an `http` target, and reads the responses."""

import asyncio
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

import aiohttp

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import Value, quoted
from evaltrail.engine.calls.models.network import Route, find_route
from evaltrail.engine.calls.models.provider_errors import OF_ANY_SERVICE, Meaning, meaning_of
from evaltrail.engine.calls.models.replies import parse_body
from evaltrail.engine.calls.models.retry import (
    CONNECT_SECONDS,
    CallResult,
    Outcome,
    Response,
    RetryingClient,
    TransportError,
)
from evaltrail.engine.calls.models.throttle import Throttle
from evaltrail.engine.calls.models.transport_errors import transport_error
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.http_replies import Chunk, Received, is_broken_json, read_body
from evaltrail.engine.calls.targets.http_requests import Request, RequestBuilder
from evaltrail.engine.calls.targets.prompts.prompter import Prompter
from evaltrail.engine.calls.workers.runtime.results import MAX_OUTPUT_MB

if TYPE_CHECKING:
    from evaltrail.engine.calls.targets.span_recorder import Recording, SpanRecorder
    from evaltrail.engine.calls.targets.stream_text import StreamReader

_KEPT_OF_FAILURE = 20_000
_PARSED_IN_THREAD = 50_000
"""A reply of more characters is read in a thread, so that it doesn't hold up the other calls that are being timed."""


class _ServiceClient(RetryingClient):
    def __init__(self, name: str, builder: RequestBuilder, route: Route, services: Services) -> None:
        super().__init__(f"Target {name!r}", route, Throttle(), services.timeout, services.retries)
        self._builder = builder
        self._scrub = services.scrub

    def meaning(self, response: Response) -> Meaning | None:
        # Headers that come from the case may hold a bad key on purpose.
        if response.status == 401 and self._builder.fixed_headers:
            return "key"
        return meaning_of(response.status, response.body, response.headers, OF_ANY_SERVICE)

    def hint(self, response: Response) -> str:
        if self.meaning(response) == "key":
            names = ", ".join(self._builder.variable_names)
            return f"Check the value of {names}." if names else "Check its `headers`."
        if 300 <= response.status < 400 and (place := response.headers.get("location")):
            return f"Redirects are not followed. This one leads to {quoted(self._scrub(place), 200)}."
        return "Check its URL and method." if response.status in (404, 405) else ""


class HttpCaller(Caller):
    def __init__(
        self,
        builder: RequestBuilder,
        prompter: Prompter,
        stream: "StreamReader | None",
        recorder: "SpanRecorder | None",
        name: str,
        services: Services,
    ) -> None:
        self._builder, self._prompter = builder, prompter
        self._stream = stream
        self._recorder = recorder
        self.reads = {}
        prompter.add_to(self)
        self._scrub = services.scrub
        self._route = find_route(str(builder.origin), services.environ, services.root)
        self._client = _ServiceClient(name, builder, self._route, services)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._route.tls),
            cookie_jar=aiohttp.DummyCookieJar(),  # no trial may depend on another
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            proxy=self._route.proxy,
        )
        services.at_end(self._session.close)

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        return await self._prompter.call(scope, self._builder.build, self._recorded_call)

    async def _recorded_call(self, request: Request) -> Reply:
        call = partial(self._call, request)
        return await (self._recorder.record(call) if self._recorder else call(None))

    async def _call(self, request: Request, recording: "Recording | None") -> Reply:
        received = Received()
        result = await self._client.call(partial(self._send, request, received, recording), request.traced)
        del result.calls[-1]["response"]  # The output takes its place.
        read = partial(self._read_stream, self._stream) if self._stream else self._read_whole
        if len(result.body) > _PARSED_IN_THREAD:
            return await asyncio.to_thread(read, result, received)
        return read(result, received)

    def _read_whole(self, result: CallResult, received: Received) -> Reply:
        text = result.body
        output, form, as_sent = read_body(text, received)
        is_unparsed_json = form == "data" and output is text and "json" in received.media_type
        if is_unparsed_json and received.status == 200 and is_broken_json(text):
            ending = f"It ends with {quoted(self._scrub(text)[-60:], 200)}." if text.strip() else "It is empty."
            raise CallFailed(f"The reply's JSON is cut short or broken. {ending}", {"calls": result.calls})
        if form in ("page", "plain_page") and self._builder.wants_pages:
            form = "text"
        return Reply(output, result.seconds, {"calls": result.calls}, form=form, output_text=as_sent)

    def _read_stream(self, reader: "StreamReader", result: CallResult, received: Received) -> Reply:
        trace = {"calls": result.calls}
        try:
            joined = reader.join(result.body, received)
        except CallFailed as failure:
            raise CallFailed(str(failure), trace, outage=failure.outage) from None
        return Reply(joined.output, result.seconds, trace | joined.trace, joined.usage, form="text")

    async def _send(self, request: Request, received: Received, recording: "Recording | None") -> Outcome:
        """Send one request. A 2xx reply is returned as text, since parsing it must not count as latency."""
        headers = request.headers | ({"traceparent": recording.begin().traceparent} if recording else {})
        received.chunks, size, started = [], 0, perf_counter()
        try:
            async with self._session.request(
                self._builder.method, request.url, headers=headers, data=request.content, allow_redirects=False
            ) as response:
                async for data in response.content.iter_any():
                    received.chunks.append(Chunk(data, perf_counter() - started))
                    if (size := size + len(data)) > MAX_OUTPUT_MB * 10**6:
                        return TransportError("unreadable", f"sent a reply of more than {MAX_OUTPUT_MB} MB")
        except aiohttp.ClientError as error:
            return transport_error(error, self._scrub, self._route)
        try:
            data = b"".join(chunk.data for chunk in received.chunks)
            text = valid_text(data.decode(response.charset or "utf-8", "replace")).removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return TransportError("unreadable", f"sent a reply in the unknown encoding {quoted(response.charset)}")
        if response.status < 300:
            received.status, received.media_type = response.status, response.content_type.lower()
            received.has_length = response.content_length is not None
            return Response(response.status, response.headers, text)
        if len(text) > _KEPT_OF_FAILURE:
            return Response(response.status, response.headers, self._scrub(text)[:_KEPT_OF_FAILURE])
        return Response(response.status, response.headers, self._scrub(parse_body(text)))
