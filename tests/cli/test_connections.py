"""`connection test`, and the page that shows how to connect each service."""

import re

import pytest

from evaltrail.engine import ConnectionSpec
from support.cli import cli, ok
from support.manual import ROOT
from support.model_server import ModelServer, Response, completion, error
from support.projects import write_suite

KEY = "sk-own-secret-1234"
VECTOR = {"data": [{"index": 0, "embedding": [0.5, 1]}]}
CHAT = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "small", "prompt": "hi"}}
PAGE = ROOT / "docs/connections.md"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connections")
    (folder / ".env").write_text(f"MY_KEY={KEY}\nOPENAI_API_KEY=sk-for-openai\nOPENAI_ORG_ID=org-for-openai\n")
    with ModelServer() as server:
        connections = [
            {"name": "c", "base_url": server.url, "api_key_env": "MY_KEY"},
            {"name": "open", "base_url": server.url},
            {"name": "unset", "base_url": server.url, "api_key_env": "NO_SUCH_KEY"},
        ]
        workspace = write_suite(folder, connections=connections, targets=[CHAT])
        workspace.suites.apply("suite.json")
        yield folder, workspace, server


@pytest.fixture
def ask(project):
    folder, workspace, server = project

    def ask(script, *args):
        server.script[:], server.requests[:] = script, []
        before = workspace.history.latest()
        result = cli(folder, "connection", "test", "s", *args)
        assert workspace.history.latest() == before
        assert KEY not in result.out + result.err
        return result, server.requests

    return ask


def test_one_line_says_that_the_suites_model_works(ask):
    result, (request,) = ask([completion("OK") | {"model": "small-v2"}], "c")
    line = r"✓ Connection 'c' works: .small. answered as .small-v2. in [\d.]+ s, with the key in MY_KEY.\n"
    assert result.code == 0
    assert re.fullmatch(line, result.out)
    assert (request.body["model"], request.body["max_tokens"]) == ("small", 16)
    assert request.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("reply", "problem", "code"),
    [
        (completion(None, finish="length"), None, 0),
        (error(400, "Could not finish the message because max_tokens or model output limit was reached."), None, 0),
        (Response(fault="drop"), "unreachable", 3),
        (error(503, "Loading model"), "unavailable", 3),
        (error(429, "Slow down, or see /account/billing.", "rate_limit_exceeded", Retry_After=20), "unavailable", 3),
        (error(429, "Check your plan and billing details.", "insufficient_quota"), "quota", 1),
        (error(429, "Allocated quota exceeded. See /error-code#token-limit", "insufficient_quota"), "unavailable", 3),
        (error(402, "Too much is in flight.", Retry_After=2), "unavailable", 3),
        ({"error": {"code": 429, "message": "Provider returned error"}}, "unavailable", 3),
        (Response(400, {"message": "The security token included in the request is expired"}), "key", 1),
        (error(400, "Your credit balance is too low."), "quota", 1),
        (Response(200, "<html>Welcome</html>"), "not_an_api", 1),
        (Response(404, "404 page not found"), "not_an_api", 1),
        (Response(404, {"detail": "Not Found"}), "not_an_api", 1),
        ({"status": "ok"}, "not_an_api", 1),
        (Response(307, "", {"Location": "/elsewhere"}), "not_an_api", 1),
        (error(401, f"Incorrect API key provided: {KEY}"), "key", 1),
        (Response(400, [{"error": {"message": "API key not valid. Please pass a valid API key."}}]), "key", 1),
        (error(404, "model 'small' not found"), "model", 1),
        (error(404, "The API deployment for this resource does not exist.", "DeploymentNotFound"), "model", 1),
        (error(403, "This project may not use it.", "model_not_found"), "model", 1),
        (error(404, "This is not a chat model."), "model", 1),
        (error(400, "The prompt\nis wrong."), "rejected", 1),
        ({"error": {"message": "Upstream failed."}}, "rejected", 1),
    ],
)
def test_each_fault_is_told_apart_from_one_request(ask, reply, problem, code):
    result, requests = ask([reply], "c", "--json")
    assert (result.json["problem"], result.json["works"], result.code) == (problem, not problem, code)
    assert bool(result.json["hint"]) == bool(problem)
    assert "\n" not in result.json["message"]
    assert len(requests) == 1


def test_a_model_or_tools_that_need_the_responses_api_are_named(ask, tmp_path):
    result, _ = ask([error(404, "This model is only supported in v1/responses.")], "c", "--json")
    assert (result.json["problem"], "`api: responses`" in result.json["hint"]) == ("rejected", True)
    refusal = error(400, "Tools with reasoning_effort are not supported here. Please use /v1/responses instead.")
    with ModelServer(lambda request: refusal if {"tools", "reasoning_effort"} <= set(request.body) else "OK") as server:
        options = CHAT["options"] | {"tools": [{"name": "find"}], "params": {"reasoning_effort": "low"}}
        connections = [{"name": "c", "base_url": server.url}]
        write_suite(tmp_path, connections=connections, targets=[CHAT | {"options": options}]).suites.apply("suite.json")
        assert "`api: responses`" in cli(tmp_path, "connection", "test", "s", "c", "--json").json["hint"]


def test_a_connection_without_a_key_is_sent_nobody_elses(ask):
    result, (request,) = ask([error(401, "Unauthorized")], "open", "--model", "m")
    assert "needs a key" in result.out
    assert "for-openai" not in str(request.headers)
    assert KEY not in str(request.headers)


@pytest.mark.parametrize(
    ("args", "said"), [(["unset", "--model", "m"], "NO_SUCH_KEY"), (["open"], "--model"), (["opne"], "mean 'open'")]
)
def test_what_cannot_work_is_refused_before_any_call(ask, args, said):
    result, requests = ask(["OK"], *args)
    assert (result.code, requests) == (2, [])
    assert said in result.err


def test_a_model_that_takes_only_the_newer_token_limit_gets_it(ask):
    result, (_, second) = ask([error(400, "Use 'max_completion_tokens' instead."), "OK"], "c")
    assert result.code == 0
    assert second.body.keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("args", [["--model", "text-embedding-3"], ["--model", "bge", "--embedding"]])
def test_an_embedding_model_is_tested_as_one(ask, args):
    result, (request,) = ask([VECTOR], "c", *args)
    assert (result.code, request.path) == (0, "/v1/embeddings")
    assert ask(["OK"], "c", *args)[0].code == 1


def test_a_server_that_never_answers_is_unreachable(project):
    _, workspace, server = project
    server.script[:] = [Response(fault="hang")]
    assert workspace.connections.test("s", "c", timeout=0.1).problem == "unreachable"


@pytest.mark.parametrize("ending", ["/", "//", "/chat/completions", "/chat/completions/"])
def test_a_base_url_works_as_it_was_pasted(project, ending):
    _, workspace, server = project
    server.script[:] = ["OK"]
    assert workspace.connections.test("s", "c", draft=ConnectionSpec(name="d", base_url=server.url + ending)).works
    assert server.requests[-1].path == "/v1/chat/completions"


def test_the_pages_connections_send_what_each_service_documents(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    (tmp_path / ".env").write_text("".join(f"{name}=key-of-{name}\n" for name in re.findall(r"\w+_KEY", example)))
    dated = "/openai/deployments/DEPLOYMENT/chat/completions?api-version=2024-10-21"
    expected = {
        "openai": ("/v1/chat/completions", "Bearer key-of-OPENAI_API_KEY", None),
        "azure": ("/openai/v1/chat/completions", "Bearer key-of-AZURE_OPENAI_API_KEY", None),
        "azure-dated": (dated, "Bearer key-of-AZURE_OPENAI_API_KEY", "key-of-AZURE_OPENAI_API_KEY"),
        "anthropic": ("/v1/chat/completions", "Bearer key-of-ANTHROPIC_API_KEY", None),
        "gemini": ("/v1beta/openai/chat/completions", "Bearer key-of-GEMINI_API_KEY", None),
        "ollama": ("/v1/chat/completions", "Bearer none", None),
        "vllm": ("/v1/chat/completions", "Bearer key-of-VLLM_API_KEY", None),
        "llama-cpp": ("/v1/chat/completions", "Bearer none", None),
    }
    sent = {}
    with ModelServer("OK") as server:
        on_loopback = re.sub(r"https?://[^/]+", server.url.removesuffix("/v1"), example)
        (tmp_path / "s.yaml").write_text(f"name: s\n{on_loopback}")
        ok(tmp_path, "apply", "s.yaml")
        for name in re.findall(r"name: ([\w-]+)", example):
            ok(tmp_path, "connection", "test", "s", name, "--model", "m")
            request = server.requests[-1]
            sent[name] = request.path, request.headers["authorization"], request.headers.get("api-key")
    assert sent == expected
