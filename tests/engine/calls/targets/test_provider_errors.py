"""What each provider's errors lead to.

The replies were not recorded. They were written in the shapes of the providers' documentation, of LiteLLM's source,
and of public bug reports.
"""

import pytest

from evaltrail.domain.scoring.requests import AbortRun, CallFailed, RepeatedFailure
from evaltrail.domain.suite.model import Connection
from support.model_server import Response, completion, error
from support.targets import opened

NOW = {"Retry-After": 0}
OPTIONS = {"connection": "c", "model": "small", "prompt": "{question}"}


def google(status, state, message, *details):
    return Response(status, [{"error": {"code": status, "message": message, "status": state, "details": details}}], NOW)


def google_quota(period):
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier"}
    return google(429, "RESOURCE_EXHAUSTED", "Check your plan and billing details.", {"violations": [violation]})


def typed(status, kind, message, **more):
    return Response(status, {"error": {"type": kind, "message": message, **more}}, NOW)


def openrouter(code, message, **metadata):
    return Response(200, {"error": {"code": code, "message": message, "metadata": metadata}}, NOW)


def in_choice(code, finish):
    choice = completion("Half", finish=finish)["choices"][0] | {"error": {"code": code, "message": "Upstream left"}}
    return Response(200, {"choices": [choice]}, NOW)


BAD_KEY = {
    "OpenAI": error(401, "Incorrect API key provided.", "invalid_api_key"),
    "Azure": error(401, "Access denied due to invalid subscription key or wrong API endpoint.", "401"),
    "Anthropic": typed(401, "authentication_error", "invalid x-api-key"),
    "Gemini": google(400, "INVALID_ARGUMENT", "Please pass a valid API key"),
    "Gemini, expired": google(400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."),
    "Vertex": google(401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
    "Bedrock": Response(403, {"message": "The security token included in the request is expired"}),
    "Bedrock, key": Response(403, {"Message": "Authentication failed: Please make sure your API Key is valid."}),
    "OpenRouter": openrouter(401, "User not found."),
    "xAI": Response(400, {"code": "Client specified an invalid argument", "error": "Incorrect API key provided: x."}),
    "Mistral": Response(401, {"detail": "Unauthorized"}),
    "vLLM": Response(401, {"error": "Unauthorized"}),
}
NO_QUOTA = {
    "OpenAI": error(429, "You exceeded your current quota.", "insufficient_quota"),
    "Anthropic": typed(400, "invalid_request_error", "Your credit balance is too low."),
    "Anthropic, own cap": typed(400, "invalid_request_error", "You have reached your specified API usage limits."),
    "Anthropic, tier's cap": typed(429, "rate_limit_error", "You have reached your API usage limits: see your tier."),
    "Gemini": google_quota("PerDay"),
    "OpenRouter": error(402, "Insufficient credits.", 402),
    "DashScope": typed(400, "Arrearage", "Access denied, please make sure your account is in good standing."),
    "DashScope, free tier": error(403, "The free tier is exhausted.", "AllocationQuota.FreeTierOnly"),
    "DeepSeek": error(402, "Insufficient Balance"),
    "xAI": Response(429, {"error": "Your team 1f-2a has either used all available credits or reached its limit."}),
    "LiteLLM": typed(429, "budget_exceeded", "Budget has been exceeded! Current cost: 2, Max budget: 1"),
}
RETRIED = {
    "OpenAI": error(429, "Rate limit reached. See /account/billing.", "rate_limit_exceeded", retry_after=0),
    "OpenAI, Responses": Response(200, {"status": "failed", "error": {"code": "server_error", "message": "?"}}, NOW),
    "Anthropic": typed(529, "overloaded_error", "Overloaded"),
    "Gemini": google_quota("PerMinute"),
    "OpenRouter": openrouter(429, "Provider returned error", raw="It is rate-limited upstream."),
    "OpenRouter, budget": error(402, "Too much is in flight.", 402, retry_after=0),
    "OpenRouter, choice": in_choice(502, "error"),
    "OpenRouter, finished choice": in_choice("502", "stop"),
    "DashScope": typed(429, "insufficient_quota", "Allocated quota exceeded. See /error-code#token-limit"),
    "Groq": error(498, "The flex tier is at capacity.", "capacity_exceeded", retry_after=0),
    "Mistral": Response(429, {"object": "error", "message": "Service tier capacity exceeded.", "code": "3505"}, NOW),
    "llama.cpp": typed(503, "unavailable_error", "Loading model", code=503),
}
OF_ONE_CASE = {
    "OpenAI": error(400, "Your input exceeds the limit.", "context_length_exceeded"),
    "OpenAI, tokens a minute": error(429, "Request too large for small.", "rate_limit_exceeded"),
    "Azure": error(400, "The response was filtered.", "content_filter"),
    "Anthropic": typed(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
    "Gemini": google(400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed."),
    "Bedrock": Response(400, {"message": "Input is too long for requested model."}),
    "OpenRouter": openrouter(403, "Your input was flagged.", flagged_input="Please pass a valid API key"),
    "DashScope": error(400, "Input data may contain inappropriate content.", "data_inspection_failed"),
    "Groq": error(400, "Failed to call a function.", "tool_use_failed"),
    "Together": error(403, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097."),
    "vLLM": Response(400, {"object": "error", "message": "This model's maximum context length is 9.", "code": 400}),
    "llama.cpp": typed(400, "exceed_context_size_error", "the request exceeds the available context size"),
    "a cut-off reply": completion("Hel", finish="length"),
}


@pytest.fixture
def chat(tmp_path, server):
    def open_chat(*script):
        server.script = list(script)
        return opened(tmp_path, "chat", OPTIONS, connections=[Connection("id", "c", server.url)])

    return open_chat


@pytest.mark.parametrize(("replies", "said"), [(BAD_KEY, "denies access"), (NO_QUOTA, "no quota left")])
async def test_a_bad_key_or_an_empty_account_stops_the_run_at_the_first_reply(chat, replies, said):
    for provider, reply in replies.items():
        async with chat(reply, "fine") as call:
            [result] = await call.together("q")
        assert isinstance(result, AbortRun) and said in str(result), provider


async def test_a_limit_or_a_passing_fault_is_retried(chat, server):
    async with chat() as call:
        for provider, reply in RETRIED.items():
            server.script = [reply, "fine"]
            assert await call.together("q") == ["fine"], provider


async def test_an_error_about_one_case_never_stops_the_run(chat, server):
    async with chat() as call:
        for provider, reply in OF_ONE_CASE.items():
            server.script, server.requests = [reply], []
            assert {type(each) for each in await call.together(*"12345678")} == {CallFailed}, provider
            assert len(server.requests) == 8, provider


async def test_an_error_in_a_200_gives_its_cause_and_the_trace_keeps_the_real_status(chat):
    async with chat(openrouter(502, "Provider returned error", raw="No GPU"), in_choice(400, "stop")) as call:
        [failure] = await call.together("q")
    assert 'answered 400: "Upstream left" (2 attempts)' in str(failure)
    assert [each["status"] for each in failure.trace["calls"]] == [200, 200]
    async with chat(openrouter(400, "Provider returned error", raw='{"error": "No such tool"}')) as call:
        with pytest.raises(CallFailed, match=r"Provider returned error.*No such tool"):
            await call("q")


async def test_a_failed_attempt_that_reports_usage_is_counted(chat):
    paid = in_choice(502, "error")
    paid.body["usage"] = {"prompt_tokens": 10, "completion_tokens": 2}
    async with chat(paid, "fine", paid) as call:
        assert (await call("q")).usage == {"input_tokens": 20, "output_tokens": 7}
        assert (await call.together("q"))[0].usage == {"input_tokens": 40, "output_tokens": 8}


@pytest.mark.parametrize(
    "step",
    [
        lambda request: error(500, f"Ask about {request.prompt * 3}.", retry_after=0),
        lambda request: error(400, f"Unsupported value. (request id: req_{ord(request.prompt)}x)"),
        google(403, "PERMISSION_DENIED", "The API is not enabled in this project."),
        Response(200, "<html>Sign in</html>"),
        {"error": "Unexpected endpoint or method."},
    ],
)
async def test_any_other_error_stops_the_run_at_the_eighth_call_in_a_row(chat, step):
    async with chat(step) as call:
        assert {type(each) for each in await call.together(*"abcdefg")} == {CallFailed}
        with pytest.raises(RepeatedFailure, match="8 calls in a row to 'small' got the same error"):
            await call("h")


async def test_errors_that_differ_or_lie_between_slower_answers_are_not_in_a_row(chat, server):
    async with chat(lambda request: error(400, f"{request.prompt} is wrong")) as call:
        assert {type(each) for each in await call.together(*"abcdefghij")} == {CallFailed}
        server.script = [
            lambda asked: error(400, "No") if asked.prompt == "x" else Response(200, completion(""), {}, 0.1)
        ]
        assert {type(each) for each in await call.together(*"xxxxxaxxxxx")} == {CallFailed, str}


@pytest.mark.parametrize("status", [400, 404])
async def test_an_error_that_points_to_the_responses_api_names_the_setting(chat, status):
    async with chat(
        error(status, "This model is only supported in v1/responses and not in v1/chat/completions.")
    ) as call:
        with pytest.raises(CallFailed, match="`api: responses`"):
            await call("q")


@pytest.mark.parametrize("reply", [NO_QUOTA["DashScope"], BAD_KEY["Bedrock"], error(500, "Bug", retry_after=0)])
async def test_a_users_own_service_that_keeps_failing_has_only_errors(tmp_path, server, reply):
    server.script = [reply]
    async with opened(tmp_path, "http", {"url": server.url}) as call:
        assert {type(each) for each in await call.together(*"abcdefghij")} == {CallFailed}
