from contextlib import asynccontextmanager
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import AbortRun, CallFailed
from evaltrail.domain.suite.missing import Missing
from support.cli import cli
from support.model_server import ModelServer, Response, error
from support.projects import write_suite
from support.targets import opened

AWKWARD = 'say "hi"\nbye'


@pytest.fixture(scope="module")
def running():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(running):
    running.script, running.requests = [{"ok": True}], []
    return running


@pytest.fixture
def http(tmp_path, server):
    @asynccontextmanager
    async def open_http(*script, path="", timeout=30, environ=None, **options):
        server.script = list(script) or server.script
        async with opened(
            tmp_path, "http", {"url": server.url + path} | options, timeout=timeout, environ=environ
        ) as call:
            yield call

    return open_http


async def test_the_server_decodes_exactly_the_values_and_a_lone_placeholder_keeps_its_type(http, server):
    body = {
        "q": "{case.question}",
        "deep": ["{data}", "n={data.n}", "{data.n}", 2],
        "as": '{"a": {"b": 1}}: {question}',
    }
    async with http(body=body) as call:
        assert (await call(AWKWARD, {"n": 7})).output == {"ok": True}
        await call("<b>{case.data}</b> {{ x {env.HOME}", {"n": False})
    first, second = server.requests
    assert first.method == "POST"
    assert first.body == {"q": AWKWARD, "deep": [{"n": 7}, "n=7", 7, 2], "as": '{"a": {"b": 1}}: ' + AWKWARD}
    assert second.body["q"] == "<b>{case.data}</b> {{ x {env.HOME}"


async def test_a_body_may_be_json_text_a_form_or_plain_text(http, server):
    for body, media in [
        ('{"q": "{question}"}', "application/json"),
        ({"q": "{question}"}, "application/x-www-form-urlencoded"),
        ("Q: {question}", "text/plain"),
    ]:
        async with http(body=body, method="put", headers={"content-type": media}) as call:
            await call(AWKWARD + "&x=1")
    as_json, as_form, as_text = (request.body for request in server.requests)
    assert as_json["q"] == parse_qs(as_form)["q"][0] == as_text[3:] == AWKWARD + "&x=1"


@pytest.mark.parametrize("value", ["a/../b?c=d&e#f", "@x:1/", "京都 100% +\r\n", "%2e%2e"])
async def test_a_value_in_the_url_stays_one_value(http, server, value):
    async with http(Response(body="plain"), path="/für/{question}?q={question}&n=1") as call:
        assert (await call(value)).output == "plain"
    [request] = server.requests
    url = urlsplit(request.path)
    assert (request.method, [unquote(step) for step in url.path.split("/")]) == ("GET", ["", "v1", "für", value])
    assert parse_qs(url.query) == {"q": [value], "n": ["1"]}


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"path": "/{question}/x"}, ".."),
        ({"headers": {"X-Q": "{question}"}}, "a\r\nX-B: 1"),
        ({"body": "{question}"}, None),
    ],
)
async def test_a_value_that_cannot_stand_in_its_place_sends_nothing(http, server, options, value):
    async with http(**options) as call:
        with pytest.raises(Missing):
            await call(value)
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"url": "http://127.0.0.1{question}/x"}, "host"),
        ({"url": "http://127.0.0.1:{question}"}, "host"),
        ({"url": "{env.BASE}{question}"}, "host"),
        ({"url": "{question}"}, "http://"),
        ({"url": "http://127.0.0.1:port/"}, "host and port"),
        ({"url": "http://me:secret@127.0.0.1/"}, "password"),
        ({"url": "{env.UNSET_URL}/ask"}, "UNSET_URL, which is not set"),
        ({"headers": {"A": "{env.UNSET_TOKEN}"}}, "UNSET_TOKEN, which is not set"),
        ({"headers": {"A": "{env.T}"}, "environ": {"T": "a\nb"}}, "line break"),
        ({"headers": {"A: b": "c"}}, "header's name"),
        ({"headers": {"Host": "{question}"}}, "can't come from a case"),
        ({"body": {"key": "{env.HOME}"}}, "can't be used here"),
        ({"body": '{"q": {question}}'}, "not JSON"),
        ({"method": "FETCH"}, "POST"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_call(http, options, said):
    with pytest.raises(Refused, match=said):
        async with http(**options):
            pass


async def test_a_redirect_is_an_error_and_is_not_followed(http):
    with ModelServer() as other:
        async with http(Response(307, headers={"Location": other.url})) as call:
            with pytest.raises(CallFailed, match=f"307.*not followed.*{other.url}"):
                await call()
    assert not other.requests


@pytest.mark.parametrize(
    ("step", "said"), [(Response(body="x" * 10_000_001), "more than 10 MB"), (Response(fault="drip"), "timed out")]
)
async def test_a_reply_without_end_is_an_error(http, server, step, said):
    async with http(step, timeout=0.2 if step.fault else 30) as call:
        with pytest.raises(CallFailed, match=said):
            await call()
    assert len(server.requests) == 1


async def test_limits_and_broken_connections_are_retried_and_no_cookie_is_kept(http, server):
    limited = Response(429, headers={"Retry-After": 0, "Set-Cookie": "a=b"})
    async with http(limited, Response(fault="drop"), {"n": 1}, body={}) as call:
        assert (await call()).output == {"n": 1}
    assert "cookie" not in server.requests[2].headers


@pytest.mark.parametrize(("token", "raised"), [("fixed", AbortRun), ("{question}", CallFailed)])
async def test_a_401_aborts_unless_cases_bring_their_own_headers(http, token, raised):
    async with http(error(401, "Who?"), headers={"Authorization": token}) as call:
        with pytest.raises(raised, match="401"):
            await call("q")


def test_a_busy_service_is_not_scored_and_no_secret_is_stored(tmp_path, server):
    def answer(request):
        said = f"server busy {request.headers['authorization']} {request.path}"
        return Response(503 if request.body["q"] == "b" else 200, said, {"Retry-After": 0})

    server.script = [answer]
    (tmp_path / ".env").write_text(f"TOKEN=top/secret+1\nBASE={server.url}\n")
    options = {"url": "{env.BASE}/ask?key={env.TOKEN}", "headers": {"Authorization": "Bearer {env.TOKEN}"}}
    target = {"name": "api", "kind": "http", "options": options | {"body": {"q": "{q}"}}}
    check = {"name": "k", "kind": "keywords", "options": {"keywords": ["busy"]}}
    write_suite(tmp_path, cases=[{"q": "a"}, {"q": "b"}], targets=[target], evaluators=[check])
    assert cli(tmp_path, "run", "start", "suite.json").code == 1
    passed, busy = cli(tmp_path, "run", "results", "1", "--json").json
    assert (passed["outcome"], passed["output"]) == ("passed", "server busy Bearer [$TOKEN] /v1/ask?key=[$TOKEN]")
    assert (busy["outcome"], busy["output"], busy["metrics"]) == ("error", None, {})
    assert server.requests[0].path == "/v1/ask?key=top%2Fsecret%2B1"
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))
    assert b"Bearer {env.TOKEN}" in stored and b"secret" not in stored
