"""Calls one model endpoint through the openai package, but with evaltrail's own timeout and retry policy."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

import httpx2
import openai

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed, Chat, Embed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.calls.models import replies
from evaltrail.engine.calls.models.attachments import attach_files, has_files, without_data
from evaltrail.engine.calls.models.diagnosis import rejects_format
from evaltrail.engine.calls.models.endpoint import Endpoint
from evaltrail.engine.calls.models.endpoint_client import EndpointClient
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.retry import (
    CONNECT_SECONDS,
    CallResult,
    Outcome,
    Response,
    attempt,
)
from evaltrail.engine.calls.models.transport_errors import transport_error
from evaltrail.engine.calls.shared_retries import SharedRetries

_EMBEDDINGS = "/embeddings"
_BYTES_PER_TOKEN = 4


class _Sdk(openai.AsyncOpenAI):
    """An openai client that ignores the headers set by OPENAI_* variables, so they don't leak to other servers."""

    def __init__(self, endpoint: Endpoint, route: Route) -> None:
        self._endpoint_headers = endpoint.headers
        url, _, query = endpoint.base_url.partition("?")
        http_client = openai.DefaultAioHttpClient(
            follow_redirects=False,
            # To aiohttp, 0 means no limit. A wait for a free socket would count as latency.
            limits=httpx2.Limits(max_connections=0),
            trust_env=False,  # The route has read the variables, with those in `.env`.
            proxy=route.proxy,
            verify=route.tls,
        )
        super().__init__(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=endpoint.key or "none",  # Without a key, openai sends OPENAI_API_KEY.
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http_client,
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        media = {"Accept": "application/json", "Content-Type": "application/json"}
        return {**media, "User-Agent": self.user_agent, **self.auth_headers, **self._endpoint_headers}


class ModelClient:
    def __init__(
        self,
        endpoint: Endpoint,
        route: Route,
        timeout: float,
        scrub: Callable[[Json], Json],
        root: Path,
        retries: SharedRetries,
    ) -> None:
        self._retrying = EndpointClient(endpoint, route, timeout, retries)
        self.route = route
        self._endpoint = endpoint
        self._root = root
        self._timeout = timeout
        self._scrub = scrub
        self._rejected_formats: dict[str, int] = {}
        """For each model, how many `response_format` choices the server has rejected, counting from the strictest."""
        self._sdk = _Sdk(endpoint, route)

    async def close(self) -> None:
        await self._sdk.close()

    async def chat(self, request: dict[str, Json]) -> tuple[replies.Message, CallResult]:
        """Request a chat completion, with any files attached. Raises CallFailed unless the reply is complete."""
        with self._retrying.counting_errors(request["model"]):
            result = await self._complete(request)
            return result.read(replies.read_message), result

    async def ask(self, chat: Chat) -> tuple[str, CallResult]:
        """Ask a model for a JSON reply, in the strictest format that the server accepts. Raises CallFailed."""
        # A format that is rejected in favour of the next one is no error, so all of them count as one call.
        with self._retrying.counting_errors(chat.model):
            return await self._ask(chat)

    async def _ask(self, chat: Chat) -> tuple[str, CallResult]:
        request = chat.params | {"model": chat.model, "messages": chat.messages}
        strict = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": chat.schema}}
        # Strictest first. With the last choice, only the prompt asks for JSON.
        choices: list[Json] = [{"response_format": strict}, {"response_format": {"type": "json_object"}}, {}]
        calls: list[Json] = []
        choice = 0
        while True:
            choice = max(choice, self._rejected_formats.get(chat.model, 0))
            try:
                result = await self._complete(request | choices[choice])
                break
            except CallFailed as failure:
                attempts: Json = failure.trace.get("calls", [])
                calls += attempts
                if not (choices[choice] and attempts and rejects_format(attempts[-1])):
                    raise CallFailed(str(failure), {"calls": calls}, failure.usage, outage=failure.outage) from None
                choice += 1
        # Only now is it sure that the format was at fault: an error about something else may quote the request.
        self._rejected_formats[chat.model] = max(choice, self._rejected_formats.get(chat.model, 0))
        result = replace(result, calls=calls + result.calls)
        return result.read(replies.read_message).text, result

    async def embed(self, embed: Embed) -> tuple[list[list[float]], CallResult]:
        """Request an embedding vector for each text. The vectors have equal lengths. Raises CallFailed."""
        with self._retrying.counting_errors(embed.model):
            result = await self._post(_EMBEDDINGS, embed.params | {"model": embed.model, "input": embed.texts})
            result.calls[-1]["response"] = replies.without_vectors(result.body)
            return result.read(partial(replies.read_vectors, count=len(embed.texts))), result

    async def _complete(self, request: dict[str, Json]) -> CallResult:
        traced = None
        if has_files(request):
            try:
                request, traced = await asyncio.to_thread(attach_files, self._root, request)
            except Refused as error:
                raise CallFailed(str(error)) from None
        return await self._post("/chat/completions", request, traced)

    async def _post(self, path: str, request: dict[str, Json], traced: dict[str, Json] | None = None) -> CallResult:
        """Send a request with retries, and return the response with its token usage. Raises CallFailed or AbortRun."""
        content = dumps(request).encode()
        send = partial(self._send, path, content, holds_files=bool(traced))
        size = len(dumps(traced) if traced else content) // _BYTES_PER_TOKEN
        price = self._endpoint.connection.prices.get(request["model"], {})
        read_usage = partial(replies.read_usage, price=price, has_output=path != _EMBEDDINGS)
        try:
            result = await self._retrying.call(send, self._scrub(traced or request), size, request["model"])
        except CallFailed as failure:
            failure.usage = _total_usage(failure.trace["calls"], read_usage)
            raise
        result.usage.update(_total_usage(result.calls, read_usage))
        return result

    async def post_once(self, path: str, request: dict[str, Json]) -> Outcome:
        """Send one request and return the response or the transport error, with no throttling and no retry."""
        return await attempt(partial(self._send, path, dumps(request).encode()), self._timeout, self._timeout)

    async def _send(self, path: str, content: bytes, *, holds_files: bool = False) -> Outcome:
        try:
            # Unlike httpx2.Response, this type is known to openai 2 as well.
            raw = await self._sdk.post(path, content=content, cast_to=openai.AsyncAPIResponse[bytes])
            response = raw.http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            return transport_error(error, self._scrub, self.route)
        text = without_data(response.text) if holds_files else response.text
        return Response(response.status_code, response.headers, self._scrub(replies.parse_body(text))).as_stated()


def _total_usage(attempts: Json, read_usage: Callable[[Json], dict[str, Json]]) -> dict[str, Json]:
    """Add up the usage of a call's attempts, since a reply that broke off with an error may be charged for too."""
    *earlier, total = (read_usage(attempt.get("response")) for attempt in attempts)
    for usage in filter(None, earlier):
        total = {name: count + usage.get(name, 0) for name, count in total.items()} or usage
    return total
