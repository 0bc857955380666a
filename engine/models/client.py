"""Calls to one endpoint through the openai package, under our deadline and our retry policy."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from urllib.parse import parse_qsl

import httpx2
import openai

from evaltrail.domain.errors import Refused
from evaltrail.domain.jsontext import Json, dumps
from evaltrail.domain.requests import CallFailed, Chat, Embed
from evaltrail.engine.models.attachments import attached, has_files, without_data
from evaltrail.engine.models.endpoint import Endpoint
from evaltrail.engine.models.formats import formats, rejects_format
from evaltrail.engine.models.replies import Message, Unusable, complaint, message_of, parsed, usage_of
from evaltrail.engine.models.retry import pause
from evaltrail.engine.models.vectors import vectors_of, without_vectors

_CONNECT_SECONDS = 10
_EMBEDDINGS = "/embeddings"


@dataclass(frozen=True, slots=True)
class Answered:
    body: Json
    seconds: float
    """Of the attempt that succeeded."""
    calls: list[Json]
    """Every attempt: `request`, `seconds`, and either `status` and `response`, or `error`."""
    usage: dict[str, Json]

    def failure(self, message: str) -> CallFailed:
        return CallFailed(message, {"calls": self.calls}, self.usage)


class _Sdk(openai.AsyncOpenAI):
    """The package's own default headers come from OPENAI_* variables, and would go to any server."""

    own_headers: Mapping[str, str]

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        kinds = {"Accept": "application/json", "Content-Type": "application/json"}
        return {**kinds, "User-Agent": self.user_agent, **self.own_headers}


class ModelClient:
    def __init__(self, endpoint: Endpoint, timeout: float, scrub: Callable[[Json], Json], root: Path) -> None:
        self._endpoint = endpoint
        self._root = root
        self._timeout = timeout
        self._scrub = scrub
        self._rejected: dict[str, int] = {}
        """By model, how many of the `formats` it doesn't take."""
        url, _, query = endpoint.base_url.partition("?")
        self._sdk = _Sdk(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=endpoint.key or "none",  # Without one, it sends OPENAI_API_KEY.
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(follow_redirects=False),
        )
        self._sdk.own_headers = endpoint.headers

    async def close(self) -> None:
        await self._sdk.close()

    async def chat(self, request: dict[str, Json]) -> tuple[Message, Answered]:
        """Raises CallFailed unless the reply is whole. A message's content may be a `Content`, which holds files."""
        return _read(await self._complete(request))

    async def ask(self, chat: Chat) -> tuple[str, Answered]:
        """The text of a whole reply, asked for in the strictest format that the server takes. Raises CallFailed."""
        request = _given(chat.params) | {"model": chat.model, "messages": chat.messages}
        choices = formats(chat.schema)
        calls: list[Json] = []
        choice = 0
        while True:
            choice = max(choice, self._rejected.get(chat.model, 0))
            try:
                answered = await self._complete(request | choices[choice])
                break
            except CallFailed as failure:
                attempts: Json = failure.trace.get("calls", [])
                calls += attempts
                if not (choices[choice] and attempts and rejects_format(attempts[-1])):
                    raise CallFailed(str(failure), {"calls": calls}) from None
                choice += 1
        # Only now is it sure that the format was at fault: an error about something else may quote the request.
        self._rejected[chat.model] = max(choice, self._rejected.get(chat.model, 0))
        message, answered = _read(replace(answered, calls=calls + answered.calls))
        return message.text, answered

    async def embed(self, embed: Embed) -> tuple[list[list[float]], Answered]:
        """One vector for each text, all of one length. Raises CallFailed."""
        answered = await self.post(_EMBEDDINGS, _given(embed.params) | {"model": embed.model, "input": embed.texts})
        answered.calls[-1]["response"] = without_vectors(answered.body)
        try:
            return vectors_of(answered.body, len(embed.texts)), answered
        except Unusable as unusable:
            raise answered.failure(str(unusable)) from None

    async def _complete(self, request: dict[str, Json]) -> Answered:
        traced = None
        if has_files(request):
            try:
                request, traced = await asyncio.to_thread(attached, self._root, request)
            except Refused as error:
                raise CallFailed(str(error)) from None
        return await self.post("/chat/completions", request, traced)

    async def post(self, path: str, request: dict[str, Json], traced: dict[str, Json] | None = None) -> Answered:
        """A successful response, scrubbed but not yet validated. One deadline covers all attempts and pauses."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        content, shown = dumps(request).encode(), self._scrub(traced or request)
        calls: list[Json] = []
        while True:
            call: dict[str, Json] = {"request": shown}
            calls.append(call)
            started = perf_counter()
            response = await self._attempt(path, content, deadline)
            call["seconds"] = perf_counter() - started
            if isinstance(response, str):
                call["error"] = problem = self._scrub(response)
                wait = pause(len(calls), None, {}, "")
            else:
                body = self._scrub(parsed(without_data(response.text) if traced else response.text))
                call |= {"status": response.status_code, "response": body}
                if response.is_success:
                    price = self._endpoint.prices.get(request["model"], {})
                    return Answered(body, call["seconds"], calls, usage_of(body, price, writes=path != _EMBEDDINGS))
                problem = f"answered {response.status_code}: {complaint(body)}"
                wait = pause(len(calls), response.status_code, response.headers, response.text)
            if wait is None or loop.time() + wait >= deadline:
                tries = f" ({len(calls)} attempts)" if len(calls) > 1 else ""
                raise CallFailed(f"{self._endpoint.label} {problem}{tries}.{self._hint(call)}", {"calls": calls})
            await asyncio.sleep(wait)

    async def _attempt(self, path: str, content: bytes, deadline: float) -> httpx2.Response | str:
        """The response, or why there is none."""
        try:
            # The package's timeout is per read, so a server that drips would never reach it.
            async with asyncio.timeout_at(deadline):
                return await self._sdk.post(path, content=content, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except TimeoutError:
            return f"timed out after {self._timeout:g} s"
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            return f"could not be reached: {str(error.__cause__ or '') or error}".rstrip(".")

    def _hint(self, call: dict[str, Json]) -> str:
        if call.get("status") in (401, 403):
            name = self._endpoint.key_name
            return f" Check the key in {name}." if name else " No key was sent: name its variable in `api_key_env`."
        return " Check the base URL and the model's name." if call.get("status") in (301, 302, 307, 308, 404) else ""


def _read(answered: Answered) -> tuple[Message, Answered]:
    try:
        return message_of(answered.body), answered
    except Unusable as unusable:
        raise answered.failure(str(unusable)) from None


def _given(params: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in params.items() if value is not None}
