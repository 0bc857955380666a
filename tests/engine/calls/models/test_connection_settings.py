"""A connection's `headers`, `params` and variables, from the request to reuse, history and bundles."""

import json
from base64 import b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import ConnectionSpec, Workspace
from support.cli import cli, ok
from support.explaining import cause, change, distance_suite, run
from support.model_server import embeddings, response
from support.projects import run_suite, write_suite

TOKEN = "a+b&c=d%41#e/f g"
MODEL = {"connection": "c", "model": "m"}
BOT = {"name": "bot", "kind": "chat", "options": MODEL | {"prompt": "{output}"}}
JUDGE = {"name": "polite", "kind": "judge", "options": MODEL | {"condition": "It is polite."}}
VERDICT = '{"reason": "So it is.", "verdict": true}'


@pytest.mark.parametrize(
    ("template", "query"),
    [
        ("{url}?k={{env.TOKEN}}&v=1", {"k": [TOKEN], "v": ["1"]}),
        ("{{env.WHOLE}}", {"v": ["1+1"]}),
        ("{{env.WHOLE}}&k=Key{{env.TOKEN}}", {"v": ["1+1"], "k": [f"Key{TOKEN}"]}),
        ("{url}?{{env.PAIRS}}", {"a": ["1"], "b": ["2"]}),
    ],
)
async def test_a_variable_arrives_unchanged_as_a_query_s_value_and_may_else_hold_url_syntax(
    ask, server, template, query
):
    environ = {"TOKEN": TOKEN, "WHOLE": f"{server.url}?v=1%2B1", "PAIRS": "a=1&b=2"}
    await ask("a", base_url=template.format(url=server.url), environ=environ)
    parts = urlsplit(server.requests[0].path)
    assert (parts.path, parse_qs(parts.query)) == ("/v1/chat/completions", query)


async def test_a_password_from_a_variable_arrives_unchanged(ask, server):
    await ask("a", base_url=server.url.replace("//", "//me:{env.WORD}@"), environ={"WORD": "a#b/c@d"})
    assert b64decode(server.requests[0].headers["authorization"].removeprefix("Basic ")) == b"me:a#b/c@d"


@pytest.mark.parametrize(
    ("headers", "key", "sent"),
    [
        ({"X-Api-Key": "{env.TOKEN}"}, None, {"x-api-key": TOKEN, "authorization": None}),
        ({"X-Team": "a"}, "OWN", {"x-team": "a", "authorization": "Bearer own"}),
        (
            {"authorization": "Key {env.TOKEN}", "user-agent": "me"},
            "OWN",
            {"authorization": f"Key {TOKEN}", "user-agent": "me"},
        ),
    ],
)
async def test_headers_are_sent_and_replace_ours(ask, server, headers, key, sent):
    await ask("a", headers=headers, api_key_env=key, environ={"TOKEN": TOKEN, "OWN": "own"})
    assert {name: server.requests[0].headers.get(name) for name in sent} == sent


@pytest.mark.parametrize(("environ", "said"), [({}, "TEAM, which is not set"), ({"TEAM": "a\nB: c"}, "no header can")])
async def test_a_header_s_variable_is_checked_before_any_call(ask, environ, said):
    with pytest.raises(Refused, match=said):
        await ask("a", headers={"X-Team": "{env.TEAM}"}, environ=environ)


async def test_a_target_s_params_override_or_remove_the_defaults(ask, server):
    defaults = {"temperature": 1, "seed": 7, "max_tokens": 9, "user": "{env.WHO}", "dimensions": 8}
    own = {"temperature": 0, "seed": None, "max_completion_tokens": 50}
    await ask("a", params=defaults, options={"params": own}, environ={"WHO": "me"})
    del (body := server.requests[0].body)["messages"]
    assert body == {"model": "small", "temperature": 0, "max_completion_tokens": 50, "user": "me"}


def test_judges_and_embeddings_get_the_defaults_that_suit_them_and_are_reused_until_those_change(tmp_path, server):
    server.script = [lambda request: VERDICT if "messages" in request.body else embeddings([1, 0], [1, 0])]
    similar = {"name": "similar", "kind": "semantic_similarity", "options": MODEL | {"expected": "b"}}
    judge = JUDGE | {"options": JUDGE["options"] | {"params": {"seed": None}}}
    connection = {"name": "c", "base_url": server.url, "params": {"temperature": 0, "seed": 7, "dimensions": 2}}
    workspace = write_suite(tmp_path, cases=[{"output": "a"}], connections=[connection], evaluators=[judge, similar])
    run_suite(workspace)
    assert {request.path: set(request.body) - {"model"} for request in server.requests} == {
        "/v1/chat/completions": {"messages", "response_format", "temperature"},
        "/v1/embeddings": {"input", "dimensions"},
    }
    ok(tmp_path, "connection", "edit", "s", "c", "--param", "temperature=1")
    ok(tmp_path, "run", "start", "s", "--reuse")
    assert [request.body.get("temperature") for request in server.requests[2:]] == [1]


@pytest.mark.parametrize(
    ("changed", "what"),
    [
        ({"params": {"temperature": 1}}, "params.temperature"),
        ({"headers": {"X-Route": "b"}}, "headers.X-Route"),
        ({"api": "responses"}, "api"),
        ({"api": "chat", "prices": {"m": {"input": 1, "cached_input": 0}}}, None),
    ],
)
def test_a_change_to_the_requests_ends_reuse_and_explains_a_run(tmp_path, server, changed, what):
    workspace = distance_suite(tmp_path, targets=[BOT], connections=[{"name": "c", "base_url": server.url}])
    run(workspace)
    operation = change(workspace.connections, "c", **changed)
    server.script = [response("a") if what == "api" else "a"]
    run(workspace, reuse=True)
    assert len(server.requests) == (10 if what else 5)
    if what:
        assert (cause(workspace, "target").what, cause(workspace, "target").operations[0].operation) == (
            f"the target's new {what}",
            operation,
        )


def test_a_baseline_s_judge_keeps_the_defaults_that_it_had(tmp_path, server):
    server.script = [VERDICT]
    connection = {"name": "c", "base_url": server.url, "params": {"temperature": 0}}
    run_suite(write_suite(tmp_path, cases=[{"output": "a", "new": "b"}], connections=[connection], evaluators=[JUDGE]))
    ok(tmp_path, "connection", "edit", "s", "c", "--param", "temperature=1", "--param", "seed=7")
    ok(tmp_path, "target", "edit", "s", "bot", "--input", "output=case.new")
    cli(tmp_path, "run", "start", "s", "--baseline", 1)
    sent = {(request.body["temperature"], request.body.get("seed")) for request in server.requests[1:]}
    assert sent == {(1, 7), (0, None)}


def test_the_estimate_uses_the_connection_s_token_limit(tmp_path, server):
    connection = {"name": "c", "base_url": server.url, "api": "responses", "params": {"max_output_tokens": 20}}
    write_suite(tmp_path, cases=[{"output": "a"}], connections=[connection], targets=[BOT])
    assert ok(tmp_path, "run", "start", "suite.json", "--dry-run", "--json").json["forecasts"][0]["output_tokens"] == 20


def test_the_settings_are_edited_merged_undone_and_bundled(tmp_path, server):
    server.script = [response("a")]
    connection = {"name": "c", "base_url": server.url, "api": "responses", "params": {"seed": 7}}
    workspace = write_suite(tmp_path, cases=[{"output": "a"}], connections=[connection], targets=[BOT])
    ok(tmp_path, "apply", "suite.json")
    edit = ["--param", "stop=END", "--header", "X-Team: a=b", "--price", "m=2,8,0.5"]
    edited = ok(tmp_path, "connection", "edit", "s", "c", *edit, "--json").json["operation"]
    assert "headers.X-Team" in ok(tmp_path, "blame", "s").out
    assert "$2 in ($0.5 if cached)" in ok(tmp_path, "connection", "list", "s").out
    file = tmp_path / "suite.json"
    file.write_text(file.read_text().replace('"seed": 7', '"seed": 8'))
    ok(tmp_path, "run", "start", "suite.json")
    assert (server.requests[0].body["seed"], server.requests[0].body["stop"]) == (8, "END")
    assert server.requests[0].headers["x-team"] == "a=b"
    ok(tmp_path, "run", "export", 1, "-o", tmp_path / "run.evaltrail")
    (other := tmp_path / "other").mkdir()
    Workspace(other, search=False).runs.import_bundle(tmp_path / "run.evaltrail")
    ok(tmp_path, "undo", edited)
    assert workspace.connections.get("s", "c") == ConnectionSpec.parse(json.loads(file.read_text())["connections"][0])


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--api=completions", "'chat' or 'responses'"),
        ("--header=X Team=a", "not a header's name"),
        ("--header=Content-Length=1", "can't be set"),
        ("--header=X-Team=Größe", "no header can"),
        ("--header=sk-secret", "is not NAME=VALUE"),
        ("--param=model=m", "can't hold 'model'"),
        ("--price=m=1,2,3,4", "not two numbers"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(tmp_path, option, said):
    ok(tmp_path, "suite", "create", "s")
    result = cli(tmp_path, "connection", "add", "s", "c", option)
    assert (result.code, said in result.err) == (2, True)
