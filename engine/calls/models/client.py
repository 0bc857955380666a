"""Calls one model endpoint through the openai package, but with evaltrail's own timeout and retry policy."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2
import openai

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed, Chat, Embed
from evaltrail.domain.suite.request_params import request_params
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.calls.models import replies
from evaltrail.engine.calls.models.attachments import attach_files, has_files, without_data
from evaltrail.engine.calls.models.diagnosis import rejects_format
from evaltrail.engine.calls.models.endpoint import Endpoint
from evaltrail.engine.calls.models.endpoint_client import EndpointClient
from evaltrail.engine.calls.models.formats import judge_formats, target_formats
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.responses_api import read_response, to_responses
from evaltrail.engine.calls.models.retry import (
    CallResult,
    Outcome,
    Response,
    TransportError,
    attempt,
)
from evaltrail.engine.calls.models.sdk import ReplyTooLarge, Sdk
from evaltrail.engine.calls.models.transport_errors import transport_error
from evaltrail.engine.calls.models.truncation import check_prompt_was_read
from evaltrail.engine.calls.shared_retries import SharedRetries

_EMBEDDINGS = "/embeddings"
_BYTES_PER_TOKEN = 4
_STRICT_REQUIRED = re.compile(r"strict\W{1,6}(field required|input should be true)", re.IGNORECASE)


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
        self._rejected_formats: dict[tuple[str, str], int] = {}
        """For each model and list of formats, how many of the formats the server has rejected."""
        self._sdk = Sdk(endpoint, route)
        self._options: openai.RequestOptions = {}
        if endpoint.connection.headers and not endpoint.key and "Authorization" not in endpoint.headers:
            # The key may be in another header, and a server could take our placeholder for it.
            self._options["headers"] = {"Authorization": openai.Omit()}

    async def close(self) -> None:
        await self._sdk.close()

    async def chat(self, request: dict[str, Json]) -> tuple[replies.Message, list[Json], CallResult]:
        """Return a model's reply, and the request's messages for the trace. Raises CallFailed unless it is complete."""
        request = request_params(self._endpoint.params, request)
        # A format that is rejected in favour of the next one is no error, so all of them count as one call.
        with self._retrying.counting_errors(request["model"]):
            return await self._chat(request, target_formats(request.pop("response_format", None)), _requires_strict)

    async def ask(self, chat: Chat) -> tuple[str, CallResult]:
        """Ask a model for a JSON reply, in the strictest format that the server accepts. Raises CallFailed."""
        request = request_params(self._endpoint.params, chat.params) | {"model": chat.model, "messages": chat.messages}
        request.pop("response_format", None)
        with self._retrying.counting_errors(chat.model):
            message, _, result = await self._chat(request, judge_formats(chat.schema), rejects_format)
        return message.text, result

    async def embed(self, embed: Embed) -> tuple[list[list[float]], CallResult]:
        """Request an embedding vector for each text. The vectors have equal lengths. Raises CallFailed."""
        params = request_params(self._endpoint.params, embed.params, embedding=True)
        request = params | {"model": embed.model, "input": embed.texts}
        with self._retrying.counting_errors(embed.model):
            result = await self._post(_EMBEDDINGS, request)
            result.calls[-1]["response"] = replies.without_vectors(result.body)
            result.read(partial(check_prompt_was_read, request))
            return result.read(partial(replies.read_vectors, count=len(embed.texts))), result

    async def probe(self, request: dict[str, Json]) -> Outcome:
        """Send one chat or embeddings request with the connection's defaults, with no throttling and no retry."""
        request = request_params(self._endpoint.params, request, embedding="input" in request)
        path, request = (_EMBEDDINGS, request) if "input" in request else self._for_api(request)
        return await attempt(partial(self._send, path, dumps(request).encode()), self._timeout, self._timeout)

    async def _chat(
        self, request: dict[str, Json], formats: list[Json], needs_another_format: Callable[[Json], bool]
    ) -> tuple[replies.Message, list[Json], CallResult]:
        """Send a chat request with the first of `formats` that the server accepts.

        `needs_another_format` is asked about the attempt that failed with the first format.
        """
        traced = None
        if has_files(request):
            try:
                request, traced = await asyncio.to_thread(attach_files, self._root, request)
            except Refused as error:
                raise CallFailed(str(error)) from None
        key = request["model"], dumps(formats[1:])
        calls: list[Json] = []
        choice = 0
        while True:
            choice = max(choice, self._rejected_formats.get(key, 0))
            fields = {"response_format": formats[choice]} if formats[choice] else {}
            path, sent = self._for_api(request | fields)
            try:
                result = await self._post(path, sent, traced and self._for_api(traced | fields)[1])
                break
            except CallFailed as failure:
                attempts: Json = failure.trace.get("calls", [])
                calls += attempts
                is_rejected = rejects_format if choice else needs_another_format
                if not (formats[choice + 1 :] and attempts and is_rejected(attempts[-1])):
                    raise CallFailed(str(failure), {"calls": calls}, failure.usage, outage=failure.outage) from None
                choice += 1
        # Only now is it sure that the format was at fault: an error about something else may quote the request.
        self._rejected_formats[key] = max(choice, self._rejected_formats.get(key, 0))
        result = replace(result, calls=calls + result.calls)
        result.read(partial(check_prompt_was_read, request))
        if self._endpoint.uses_responses:
            message = result.read(partial(read_response, token_limit=sent.get("max_output_tokens")))
        else:
            message = result.read(replies.read_message)
        return message, (traced or request)["messages"], result

    def _for_api(self, request: dict[str, Json]) -> tuple[str, dict[str, Json]]:
        """Return the path and the body with which the connection's API takes a chat request."""
        return (
            ("/responses", to_responses(request)) if self._endpoint.uses_responses else ("/chat/completions", request)
        )

    async def _post(self, path: str, request: dict[str, Json], traced: dict[str, Json] | None = None) -> CallResult:
        """Send a request with retries, and return the response with its token usage. Raises CallFailed or AbortRun."""
        content = dumps(request).encode()
        send = partial(self._send, path, content, holds_files=bool(traced))
        size = len(dumps(traced) if traced else content) // _BYTES_PER_TOKEN
        price = self._endpoint.connection.prices.get(request["model"], {})
        read_usage = partial(replies.read_usage, price=price, has_output=path != _EMBEDDINGS)
        try:
            result = await self._retrying.call(send, traced or request, size, request["model"])
        except CallFailed as failure:
            failure.usage = _total_usage(failure.trace["calls"], read_usage)
            raise
        result.usage.update(_total_usage(result.calls, read_usage))
        return result

    async def _send(self, path: str, content: bytes, *, holds_files: bool = False) -> Outcome:
        try:
            # Unlike httpx2.Response, this type is known to openai 2 as well.
            raw = await self._sdk.post(
                path, content=content, options=self._options, cast_to=openai.AsyncAPIResponse[bytes]
            )
            response = raw.http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            if isinstance(cause := error.__cause__ or error, ReplyTooLarge):
                return TransportError("unreadable", str(cause))
            return transport_error(error, self._scrub, self.route)
        text = without_data(response.text) if holds_files else response.text
        result = Response(response.status_code, response.headers, replies.parse_body(text)).as_stated()
        return result if result.status < 300 else replace(result, body=self._scrub(result.body))


def _total_usage(attempts: Json, read_usage: Callable[[Json], dict[str, Json]]) -> dict[str, Json]:
    """Add up the usage of a call's attempts, since a reply that broke off with an error may be charged for too."""
    *earlier, total = (read_usage(attempt.get("response")) for attempt in attempts)
    for usage in filter(None, earlier):
        total = {name: count + usage.get(name, 0) for name, count in total.items()} or usage
    return total


def _requires_strict(attempt: Json) -> bool:
    return rejects_format(attempt) and bool(_STRICT_REQUIRED.search(dumps(attempt["response"])))
