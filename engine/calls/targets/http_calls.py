"""Sends the requests of an `http` target, and reads the responses."""

from functools import partial

import aiohttp

from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import Value, quoted
from evaltrail.engine.calls.models.network import Route, find_route
from evaltrail.engine.calls.models.replies import parse_body
from evaltrail.engine.calls.models.retry import CONNECT_SECONDS, Outcome, Response, RetryingClient, TransportError
from evaltrail.engine.calls.models.throttle import Throttle
from evaltrail.engine.calls.models.transport_errors import transport_error
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import MAX_OUTPUT_MB, Caller, Reply
from evaltrail.engine.calls.targets.http_requests import Request, RequestBuilder

_KEPT_OF_FAILURE = 20_000


class _ServiceClient(RetryingClient):
    def __init__(self, name: str, builder: RequestBuilder, route: Route, services: Services) -> None:
        super().__init__(f"Target {name!r}", route, Throttle(), services.timeout, can_abort=services.can_abort)
        self._builder = builder
        self._scrub = services.scrub

    def rejects_key(self, response: Response) -> bool:
        """True for a 401 response, unless the headers come from the case, which may use a bad key on purpose."""
        return response.status == 401 and self._builder.fixed_headers

    def hint(self, response: Response) -> str:
        if self.rejects_key(response):
            names = ", ".join(self._builder.variable_names)
            return f"Check the value of {names}." if names else "Check its `headers`."
        if 300 <= response.status < 400 and (place := response.headers.get("location")):
            return f"Redirects are not followed. This one leads to {quoted(self._scrub(place), 200)}."
        return "Check its URL and method." if response.status in (404, 405) else ""


class HttpCaller(Caller):
    def __init__(self, builder: RequestBuilder, name: str, services: Services) -> None:
        self._builder = builder
        self.reads = builder.reads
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
        request = self._builder.build(scope)
        result = await self._client.call(partial(self._send, request), self._scrub(request.traced))
        del result.calls[-1]["response"]  # it is the output
        return Reply(result.body, result.seconds, {"calls": result.calls})

    async def _send(self, request: Request) -> Outcome:
        data = bytearray()
        try:
            async with self._session.request(
                self._builder.method, request.url, headers=request.headers, data=request.content, allow_redirects=False
            ) as response:
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > MAX_OUTPUT_MB * 10**6:
                        return TransportError("unreadable", f"sent a reply of more than {MAX_OUTPUT_MB} MB")
        except aiohttp.ClientError as error:
            return transport_error(error, self._scrub, self._route)
        try:
            text = valid_text(data.decode(response.charset or "utf-8", "replace")).removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return TransportError("unreadable", f"sent a reply in the unknown encoding {quoted(response.charset)}")
        if response.status >= 300 and len(text) > _KEPT_OF_FAILURE:
            return Response(response.status, response.headers, self._scrub(text)[:_KEPT_OF_FAILURE])
        return Response(response.status, response.headers, self._scrub(parse_body(text)))
