"""Sends the requests of an `http` target, and reads the responses."""

from functools import partial
from urllib.request import getproxies, proxy_bypass

import aiohttp

from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import Value, quoted
from evaltrail.engine.calls.models.replies import parse_body
from evaltrail.engine.calls.models.retry import CONNECT_SECONDS, Outcome, Response, RetryingClient, TransportError
from evaltrail.engine.calls.models.throttle import Throttle
from evaltrail.engine.calls.models.transport_errors import transport_error
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import MAX_OUTPUT_MB, Caller, Reply
from evaltrail.engine.calls.targets.http_requests import Request, RequestBuilder

_KEPT_OF_FAILURE = 20_000


class _ServiceClient(RetryingClient):
    def __init__(self, name: str, builder: RequestBuilder, services: Services) -> None:
        super().__init__(f"Target {name!r}", Throttle(), services.timeout, can_abort=services.can_abort)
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
        self._client = _ServiceClient(name, builder, services)
        origin = builder.origin
        # aiohttp's `trust_env` would look this up for every call, and send what ~/.netrc holds.
        proxy = None if proxy_bypass(origin.host or "") else getproxies().get(origin.scheme)
        self._session = aiohttp.ClientSession(
            connector=_connector(secure=origin.scheme == "https"),
            cookie_jar=aiohttp.DummyCookieJar(),  # no trial may depend on another
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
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
            return transport_error(error, self._scrub)
        try:
            text = valid_text(data.decode(response.charset or "utf-8", "replace")).removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return TransportError("unreadable", f"sent a reply in the unknown encoding {quoted(response.charset)}")
        if response.status >= 300 and len(text) > _KEPT_OF_FAILURE:
            return Response(response.status, response.headers, self._scrub(text)[:_KEPT_OF_FAILURE])
        return Response(response.status, response.headers, self._scrub(parse_body(text)))


def _connector(*, secure: bool) -> aiohttp.TCPConnector:
    """Return a connector with no limit on sockets, which trusts the same certificates as model clients do."""
    if not secure:
        return aiohttp.TCPConnector(limit=0)
    import httpx2

    return aiohttp.TCPConnector(limit=0, ssl=httpx2.create_ssl_context())
