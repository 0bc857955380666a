"""Tests a connection with one small request, which shows whether its URL, its key and a model work."""

from dataclasses import dataclass
from time import perf_counter

from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.model_uses import model_use
from evaltrail.engine.calls.models.client import ModelClient
from evaltrail.engine.calls.models.diagnosis import RESPONSES_HINT, Problem, diagnose, points_to_responses
from evaltrail.engine.calls.models.endpoint import Endpoint, find_endpoint
from evaltrail.engine.calls.models.replies import error_text
from evaltrail.engine.calls.models.retry import Outcome, Response, TransportError
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.structures import parse_structure

_MOST_TOKENS = 16
_TOOL = {"type": "function", "function": {"name": "test", "parameters": {"type": "object", "properties": {}}}}


@dataclass(frozen=True)
class ProbeResult:
    problem: Problem | None
    message: str
    hint: str | None
    seconds: float


async def probe_connection(services: Services, connection: str, model: str, *, embedding: bool) -> ProbeResult:
    endpoint = find_endpoint(services.suite, connection, services.environ)
    client = services.client(connection)
    started = perf_counter()
    if embedding:
        result = await client.probe({"model": model, "input": ["test"]})
    else:
        result = await _chat(client, model)
    seconds = perf_counter() - started
    uses_chat_api = not embedding and endpoint.connection.api != "responses"
    if (
        uses_chat_api
        and isinstance(result, Response)
        and diagnose(result.status, result.body, (), embedding=False) is None
    ):
        result = await _refusal_of_tools(client, services.suite, connection, model) or result
    if isinstance(result, TransportError):
        hint = result.hint or "Check the base URL, and that the server is running."
        return ProbeResult("unreachable", f"{endpoint.label} {result.problem}.", hint, seconds)
    status, body = result.status, services.scrub(result.body)
    if status == 407:
        message = f"{endpoint.label} is behind a proxy that answered 407."
        return ProbeResult("unreachable", message, client.route.proxy_login_hint, seconds)
    if problem := diagnose(status, body, result.headers, embedding=embedding):
        fault, hint = _describe(problem, endpoint, model)
        if uses_chat_api and points_to_responses(status, body):
            hint = RESPONSES_HINT
        if not isinstance(body, dict | list):  # A proxy may have answered in the server's place.
            hint = f"{hint} {client.route.proxy_hint}".rstrip()
        if 300 <= status < 400:
            detail = "a redirect, which is not followed"
        else:
            detail = "a web page" if isinstance(body, str) and body.lstrip().startswith("<") else error_text(body)
        return ProbeResult(problem, f"{endpoint.label} {fault} ({status}: {detail}).", hint, seconds)
    # A server with one model may take any name, and then says which it ran.
    served = body.get("model") if isinstance(body, dict) else None
    alias = f" as {quoted(served)}" if served and served != model else ""
    done = "gave an embedding" if embedding else "answered"
    key = f"the key in {endpoint.key_name}" if endpoint.key_name else "its headers" if endpoint.headers else "no key"
    message = f"{endpoint.label} works: {quoted(model)} {done}{alias} in {seconds:.2f} s, with {key}."
    return ProbeResult(None, message, None, seconds)


async def _refusal_of_tools(client: ModelClient, suite: Suite, connection: str, model: str) -> Response | None:
    """If a target gives the model tools, try a tool, and return the response if it asks for the Responses API."""
    for target in suite.targets:
        use, options = model_use(target.kind, target.options, by_target=True), option_values(target.options)
        if not use or (use.connection, use.model) != (connection, model):
            continue
        params = parse_structure(options.get("params")) or {}
        if options.get("tools") or params.get("tools"):
            # Whether OpenAI takes tools in a chat completion depends on this parameter.
            effort = {"reasoning_effort": params["reasoning_effort"]} if "reasoning_effort" in params else {}
            result = await _chat(client, model, tools=[_TOOL], **effort)
            return result if isinstance(result, Response) and points_to_responses(result.status, result.body) else None
    return None


async def _chat(client: ModelClient, model: str, **fields: Json) -> Outcome:
    request = {"model": model, "messages": [{"role": "user", "content": "Say OK."}], **fields}
    result = await client.probe(request | {"max_tokens": _MOST_TOKENS})
    # OpenAI's reasoning models take only the newer name, which some other servers ignore.
    if isinstance(result, Response) and result.status == 400 and "max_completion_tokens" in str(result.body):
        return await client.probe(request | {"max_completion_tokens": _MOST_TOKENS})
    return result


def _describe(problem: Problem, endpoint: Endpoint, model: str) -> tuple[str, str]:
    match problem:
        case "key" if endpoint.key_name:
            return f"rejects the key in {endpoint.key_name}", "Check that it is a current key for this service."
        case "key" if endpoint.connection.headers:
            return "denies access", "Check the key in its `headers`, or name the key's variable in `api_key_env`."
        case "key":
            return "needs a key", "Put it in a variable, and name that in `api_key_env`."
        case "model":
            return f"has no model {quoted(model)}", "Use the name that the service lists; on Azure, the deployment's."
        case "quota":
            return "has no quota left", "Check the account's plan and billing."
        case "not_an_api" if endpoint.uses_responses:
            return "has no Responses API", "Check the base URL. If the server has only chat completions, unset `api`."
        case "not_an_api":
            return "is not an OpenAI-compatible API", "Check the base URL. Most end in /v1."
        case "unavailable":
            return "is busy or failing", "Try again in a while."
    return f"rejects a request to {quoted(model)}", "Check whether the model is one for chat or for embeddings."
