"""One small request that shows whether an endpoint, its key and a model work."""

import asyncio
from dataclasses import dataclass
from time import perf_counter

from evaltrail.domain.jsontext import Json, dumps
from evaltrail.domain.values import quoted
from evaltrail.engine.models.client import ModelClient
from evaltrail.engine.models.diagnosis import Problem, problem_in
from evaltrail.engine.models.endpoint import Endpoint, find_endpoint
from evaltrail.engine.models.replies import complaint, parsed
from evaltrail.engine.services import Services

_MOST_TOKENS = 16


@dataclass(frozen=True)
class Finding:
    problem: Problem | None
    message: str
    hint: str | None
    seconds: float


class _Probe(ModelClient):
    async def once(self, path: str, request: dict[str, Json]) -> tuple[int | None, Json]:
        """The status and the body, or None and why there are none. Nothing is tried again."""
        deadline = asyncio.get_running_loop().time() + self._timeout
        response = await self._attempt(path, dumps(request).encode(), deadline)
        if isinstance(response, str):
            return None, self._scrub(response)
        return response.status_code, self._scrub(parsed(response.text))


async def probe(services: Services, connection: str, model: str, embedding: bool) -> Finding:
    endpoint = find_endpoint(services.suite, connection, services.environ)
    client = _Probe(endpoint, services.timeout, services.scrub, services.root)
    started = perf_counter()
    try:
        status, body = await (_embed if embedding else _chat)(client, model)
    finally:
        await client.close()
    seconds = perf_counter() - started
    if status is None:
        hint = "Check the base URL, and that the server is running."
        return Finding("unreachable", f"{endpoint.label} {' '.join(body.split())}.", hint, seconds)
    if problem := problem_in(status, body, embedding):
        fault, hint = _wording(problem, endpoint, model)
        said = "a web page" if isinstance(body, str) and body.lstrip().startswith("<") else complaint(body)
        said = "a redirect, which is not followed" if 300 <= status < 400 else said
        return Finding(problem, f"{endpoint.label} {fault} ({status}: {said}).", hint, seconds)
    # A server with one model may take any name, and then says which it ran.
    served = body.get("model") if isinstance(body, dict) else None
    alias = f" as {quoted(served)}" if served and served != model else ""
    done = "gave an embedding" if embedding else "answered"
    key = f"the key in {endpoint.key_name}" if endpoint.key_name else "no key"
    message = f"{endpoint.label} works: {quoted(model)} {done}{alias} in {seconds:.2f} s, with {key}."
    return Finding(None, message, None, seconds)


async def _embed(client: _Probe, model: str) -> tuple[int | None, Json]:
    return await client.once("/embeddings", {"model": model, "input": ["test"]})


async def _chat(client: _Probe, model: str) -> tuple[int | None, Json]:
    request = {"model": model, "messages": [{"role": "user", "content": "Say OK."}]}
    status, body = await client.once("/chat/completions", request | {"max_tokens": _MOST_TOKENS})
    # OpenAI's reasoning models take only the newer name, which some other servers ignore.
    if status == 400 and "max_completion_tokens" in str(body):
        return await client.once("/chat/completions", request | {"max_completion_tokens": _MOST_TOKENS})
    return status, body


def _wording(problem: Problem, endpoint: Endpoint, model: str) -> tuple[str, str]:
    match problem:
        case "key" if endpoint.key_name:
            return f"rejects the key in {endpoint.key_name}", "Check that it is a current key for this service."
        case "key":
            return "needs a key", "Put it in a variable, and name that in `api_key_env`."
        case "model":
            return f"has no model {quoted(model)}", "Use the name that the service lists; on Azure, the deployment's."
        case "quota":
            return "has no quota left", "Check the account's plan and billing."
        case "not_an_api":
            return "is not an OpenAI-compatible API", "Check the base URL. Most end in /v1."
        case "unavailable":
            return "is busy or failing", "Try again in a while."
    return f"rejects a request to {quoted(model)}", "Check whether the model is one for chat or for embeddings."
