import pytest

from evaltrail.domain.scoring.requests import CallFailed
from support.cli import cli, ok
from support.model_server import ModelServer, Response
from support.projects import run_suite, write_suite
from support.targets import opened

PAGE = Response(body="<!DOCTYPE html>\n<html><body><form>Sign in</form></body></html>")
FRAMES = "data: Pa\n\ndata: ris\n\n"
LINES = '{"t": "Pa"}\n{"t": "ris"}\n'
PARTS = 'f:{"messageId":"1"}\n0:"Pa"\n0:"ris"\nd:{"finishReason":"stop"}\n'
BAN = {"name": "ban", "kind": "keywords", "options": {"keywords": ["Paris"], "require": "none"}}


def typed(body, media_type):
    return Response(body=body, headers={"Content-Type": media_type})


ANSWER = typed('"Lyon"', "application/json")


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def suite(tmp_path, server):
    def write(*script, evaluators=(BAN,), **options):
        server.script, server.requests = list(script), []
        target = {"name": "api", "kind": "http", "options": {"url": server.url + "?q={q}", **options}}
        cases = [{"q": str(number)} for number in range(len(script))]
        return write_suite(tmp_path, cases=cases, targets=[target], evaluators=list(evaluators))

    return write


def trials(workspace, run):
    return sorted(workspace.trials.list(run), key=lambda trial: trial.case)


def outcomes(workspace, **options):
    return [trial.outcome for trial in trials(workspace, run_suite(workspace, concurrency=1, **options).run)]


@pytest.mark.parametrize(
    ("reply", "form"),
    [
        (typed(FRAMES, "text/event-stream"), "frames"),
        (typed(": hi\n\nevent: a\r\ndata: Pa\r\n\r\ndat", "text/plain"), "frames"),
        (typed(LINES, "application/x-ndjson"), "frames"),
        (typed(LINES, "application/json"), "frames"),
        (Response(body=(LINES.encode(),), headers={"Content-Type": "text/plain"}), "frames"),
        (typed(LINES, "text/plain"), "data"),
        (typed("data: 5 rows\n\nThat is all.\n", "text/plain"), "data"),
        (typed("Paris", "text/event-stream"), "text"),
        (typed("[1] says Paris", "application/json"), "data"),
        (typed("<html>", "text/plain"), "data"),
        (typed("Paris", "text/html"), "text"),
        (typed("<h1>Sign in</h1>", "text/html; charset=utf-8"), "page"),
        (typed(PAGE.body, "application/json"), "page"),
        (typed(PARTS, "text/plain"), "frames"),
        (typed('0:"Pa"\n0:"ri', "text/plain"), "frames"),
        (typed('0:"Lyon"\n1:"Nice"\n', "text/plain"), "data"),
        (typed(LINES.replace("\n", ""), "text/plain"), "frames"),
        (typed(LINES.replace("\n", ""), "application/json"), "frames"),
        (typed('{\n "t": "Pa"\n}\n{\n "t": "ris"\n}', "application/json"), "frames"),
        (typed('{"t": "Pa"} is JSON', "text/plain"), "data"),
        (typed((b'\0\0\0P:event-type{"t":"Pa"}',), "application/vnd.amazon.eventstream"), "frames"),
        (typed((b"\x1f\x8b\xff",), "application/octet-stream"), "frames"),
        (typed(("Paris".encode("utf-16"),), "text/plain"), "frames"),
        (typed((b"caf\xe9",), "text/plain"), "data"),
        (typed("caf\ufffd", "application/octet-stream"), "text"),
        (typed("401 Unauthorized\n", "text/html"), "page"),
        (typed('Redirecting to <a href="/users/sign_in">this page</a>', "text/html"), "page"),
        (typed("<s:Envelope><s:Body><s:Fault/></s:Body></s:Envelope>", "text/xml"), "page"),
        (Response(204, "", {"Content-Type": "text/html"}), "text"),
    ],
)
async def test_a_replys_form_follows_from_its_type_and_its_text(tmp_path, server, reply, form):
    server.script = [reply]
    async with opened(tmp_path, "http", {"url": server.url}) as call:
        assert (await call()).form == form


@pytest.mark.parametrize("body", ['{"answer": "Pa', '"Pa', "[{", ""])
async def test_json_that_is_cut_short_is_an_error(tmp_path, server, body):
    server.script = [typed(body, "application/problem+json")]
    async with opened(tmp_path, "http", {"url": server.url}) as call:
        with pytest.raises(CallFailed, match="cut short"):
            await call()


def test_only_python_evaluators_score_frames_also_in_a_reuse_and_a_rescore(tmp_path, suite, server):
    (tmp_path / "own.py").write_text("def check(actual):\n    return actual.startswith('data: Pa')\n")
    own = {"name": "own", "kind": "python", "options": {"function": "own.py:check"}}
    judge = {"name": "judge", "kind": "judge", "options": {"model": "m", "condition": "It is polite."}}
    skipping = BAN | {"name": "skipping", "when": "output.answer"}
    workspace = suite(typed(FRAMES, "text/event-stream"), evaluators=[BAN, own, judge, skipping])
    (tmp_path / ".env").write_text("OPENAI_BASE_URL=" + server.url)
    run_suite(workspace)
    run_suite(workspace, reuse=True)
    cli(tmp_path, "run", "rescore", "1")
    for run in (1, 2, 3):
        [trial] = trials(workspace, run)
        assert trial.outcome == "error" and list(trial.metrics.values()) == [True]
        assert [name for name, text in trial.evaluator_errors.items() if "`stream`" in text] == [
            "ban",
            "judge",
            "skipping",
        ]


def test_a_comparison_does_not_pass_frames_under_a_new_evaluator(tmp_path, suite):
    frames = typed(FRAMES, "text/event-stream")
    run_suite(suite(frames, evaluators=[]))
    run_suite(suite(frames, stream={"text": "."}))
    [comparison] = cli(tmp_path, "run", "compare", "1", "2", "--json").json
    assert comparison["same_rules"]["second"]["pass_rates"] == [0, 0]


@pytest.mark.parametrize("place", [0, 2])
def test_a_page_among_json_replies_is_an_error_in_any_order_and_is_never_reused(tmp_path, suite, server, place):
    workspace = suite(*(PAGE if at == place else ANSWER for at in range(3)))
    assert outcomes(workspace) == ["error" if at == place else "passed" for at in range(3)]
    assert "web page" in trials(workspace, 1)[place].error
    server.script, server.requests = [ANSWER], []
    assert outcomes(workspace, reuse=True) == ["passed"] * 3 and len(server.requests) == 1
    ok(tmp_path, "verify")


@pytest.mark.parametrize(
    "reply",
    [
        typed('Please <a href="/login">sign in</a>', "text/html"),
        typed("Unauthorized", "text/html"),
        typed("", "text/html"),
        typed('<?xml version="1.0"?><Error>AccessDenied</Error>', "application/xml"),
        typed(PAGE.body, "text/plain"),
    ],
)
def test_a_gateways_notice_among_json_replies_is_an_error_and_is_never_reused(suite, server, reply):
    workspace = suite(reply, ANSWER)
    assert outcomes(workspace) == ["error", "passed"]
    server.script, server.requests = [ANSWER], []
    assert outcomes(workspace, reuse=True) == ["passed"] * 2 and len(server.requests) == 1


def test_a_service_may_answer_with_json_and_with_text_of_any_type(suite):
    texts = ["Lyon", "Unauthorized use is banned.", 'See <a href="/blog-in-french">the <b>blog</b></a>.']
    source = typed("<!DOCTYPE html><html><h1>Lyon</h1><a>Log in</a></html>", "text/plain")
    xml = typed("<city><error/>Lyon</city>", "application/xml")
    assert outcomes(suite(ANSWER, source, xml, *(typed(text, "text/html") for text in texts))) == ["passed"] * 6


def test_a_service_that_sends_plain_text_may_write_a_sign_in_page(suite):
    assert outcomes(suite(*(typed(text, "text/plain") for text in (PAGE.body, "Lyon", "[1]")))) == ["passed"] * 3


def test_a_list_or_map_in_plain_text_is_text_to_a_text_check_and_json_to_the_others(suite):
    has = {"name": "has", "kind": "keywords", "options": {"keywords": ["rm"]}}
    path = has | {"name": "path", "inputs": {"actual": "output.0.name"}}
    calls = {"name": "calls", "kind": "tool_calls", "inputs": {"actual": "output"}, "options": {"expected": ["rm"]}}
    reply = typed('[{"name": "rm", "arguments": {}}]', "text/plain")
    assert outcomes(suite(reply, evaluators=[has, path, calls, {"name": "json", "kind": "json_schema"}])) == ["passed"]


def test_a_banned_word_does_not_pass_behind_json_escapes(suite):
    assert outcomes(suite(typed("[1]", "text/plain"), typed(r'["P\u0061ris"]', "text/plain"))) == ["passed", "failed"]


def test_pages_alone_are_errors_if_the_same_target_sent_json_before(suite):
    run_suite(suite(ANSWER))
    assert outcomes(suite(PAGE)) == ["error"]


def test_a_service_that_always_sends_html_is_scored_and_reused(suite, server):
    workspace = suite(PAGE, Response(body="Lyon"))
    assert outcomes(workspace) == outcomes(workspace, reuse=True) == ["passed"] * 2
    assert len(server.requests) == 2


def test_a_page_that_once_passed_is_not_reused_after_the_target_has_sent_json(suite, server):
    run_suite(suite(PAGE))
    workspace = suite(ANSWER, ANSWER)
    run_suite(workspace, cases=["c2"])
    assert outcomes(workspace, reuse=True) == ["passed"] * 2 and len(server.requests) == 2


def test_a_request_that_accepts_html_may_get_pages_and_json(suite):
    assert outcomes(suite(PAGE, ANSWER, headers={"Accept": "text/html, */*"})) == ["passed"] * 2


def test_a_text_check_sees_plain_text_as_it_was_sent_and_the_output_stays_parsed(tmp_path, suite):
    texts = ["42.50", "1e3", "true", "null", "-0", "42"]
    check = {"name": "as_sent", "kind": "regex_match", "options": {"pattern": f"^({'|'.join(texts)})$"}}
    keyword = {"name": "has", "kind": "keywords", "options": {"keywords": [42, "1e3", "true"], "require": "any"}}
    exact = {"name": "exact", "kind": "exact_match", "options": {"expected": 42.5}}
    workspace = suite(*(typed(text, "text/plain") for text in texts), evaluators=[check, exact, keyword])
    run_suite(workspace, concurrency=1)
    cli(tmp_path, "run", "rescore", "1")
    for run in (1, 2):
        found = trials(workspace, run)
        assert [trial.output for trial in found] == [42.5, 1000, True, None, 0, 42]
        assert all(trial.metrics["as_sent.match"] for trial in found) and found[0].outcome == "passed"
        assert [trial.metrics["has.match"] for trial in found] == [True, True, True, False, False, True]
