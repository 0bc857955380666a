import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from evaltrail.domain.results.spending import Spending
from evaltrail.engine import EvaluatorSpec, Refused, TrialFilter
from evaltrail.eventstore.packed_traces import TraceReader
from evaltrail.tui.runs.start import start_run
from support.cli import finish, ok, start_cli
from support.model_server import ModelServer, Response, completion, embeddings, error, tool_call
from support.projects import run_suite, until, write_suite
from support.tui import open_tui

YES = '{"reason": "It greets warmly.", "verdict": true}'
PRICES = {"m": {"input": 1000, "output": 2000}}


def judge(name="polite", **options):
    options = {"connection": "c", "model": "m", "condition": "It is polite.", **options}
    return {"name": name, "kind": "judge", "options": options}


def project(folder, server, count=1, **suite):
    defaults = {
        "cases": [{"output": f"Hello {n}"} for n in range(count)],
        "connections": [{"name": "c", "base_url": server.url, "prices": PRICES}],
        "evaluators": [judge()],
    }
    return write_suite(folder, **defaults | suite)


def events(folder, type):
    with closing(sqlite3.connect(folder / ".evaltrail/log.db")) as db:
        rows = db.execute("select permanent, content, trace from events where type = ? order by position", (type,))
        whole = [(*parts, trace and TraceReader(db).whole(trace)) for *parts, trace in rows]
    return [{key: value for part in row if part for key, value in json.loads(part).items()} for row in whole]


def first(workspace):
    return workspace.trials.get(1, workspace.trials.page(1, 0, 1)[0].key)


def form(request):
    return request.body.get("response_format", {}).get("type")


@pytest.mark.parametrize(
    ("rejected", "taken"), [(["json_schema"], "json_object"), (["json_schema", "json_object"], None)]
)
def test_a_server_that_rejects_a_format_gets_a_plainer_one_from_then_on(tmp_path, rejected, taken):
    def reply(request):
        return error(400, f"response_format {form(request)} is not supported") if form(request) in rejected else YES

    with ModelServer(reply) as server:
        assert run_suite(project(tmp_path, server, 12), concurrency=3).targets[0].passed == 12
    forms = [form(request) for request in server.requests]
    assert server.requests[0].body["response_format"]["json_schema"]["strict"] is True
    assert forms.count(taken) == 12
    assert all(1 <= forms.count(each) <= 3 for each in rejected)


@pytest.mark.parametrize("complaint", ["Bad role.", "The maximum context length is 9 (5 in the response_format)."])
def test_an_unrelated_400_is_an_error_and_changes_no_format(tmp_path, complaint):
    with ModelServer(error(400, complaint), YES) as server:
        target = run_suite(project(tmp_path, server, 2), concurrency=1).targets[0]
    assert (target.errors, target.passed) == (1, 1)
    assert [form(request) for request in server.requests] == ["json_schema"] * 2


def test_an_error_that_only_quotes_the_request_changes_no_format(tmp_path):
    def reply(request):
        return Response(422, {"detail": "bad", "input": request.body}) if "Hello 0" in str(request.body) else YES

    with ModelServer(reply) as server:
        run_suite(project(tmp_path, server, 2), concurrency=1)
    assert form(server.requests[-1]) == "json_schema"


def similarity(folder, server):
    options = {"connection": "c", "model": "m", "expected": "Hi"}
    workspace = project(folder, server, evaluators=[{"name": "e", "kind": "semantic_similarity", "options": options}])
    return run_suite(workspace), first(workspace).checks[0]


def test_embeddings_are_priced_by_their_input_and_stay_out_of_the_trace(tmp_path):
    with ModelServer(embeddings([0.123456] * 64, [0.123456] * 64)) as server:
        run, check = similarity(tmp_path, server)
    assert check.metrics["similarity"] == pytest.approx(1)
    assert check.trace["calls"][0]["response"]["data"][0]["embedding"] == "[64 numbers]"
    assert run.targets[0].judge_usage == Spending(1, 8, None, 0.008)


def test_embeddings_are_ordered_by_their_index():
    from evaltrail.engine.calls.models.replies import read_vectors

    assert read_vectors({"data": embeddings([1], [2])["data"][::-1]}, 2) == [[1], [2]]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (embeddings([1.0]), "1 embedding for 2 texts"),
        (embeddings([1.0], [float("nan")]), "finite numbers"),
        (embeddings([1.0], [True]), "finite numbers"),
        (embeddings([1.0], [1.0, 2.0]), "differ in length"),
        ({"data": [{"index": 0, "embedding": [1.0]}] * 2}, "indexes"),
        (Response(200, "<html>"), "no embeddings"),
    ],
)
def test_bad_embeddings_are_an_error_that_says_so(tmp_path, reply, said):
    with ModelServer(reply) as server:
        _, check = similarity(tmp_path, server)
    assert (check.outcome, check.metrics) == ("error", {})
    assert said in check.error


def test_a_judges_missing_key_is_refused_before_any_call(tmp_path):
    with ModelServer(YES) as server, pytest.raises(Refused, match="NO_SUCH_KEY"):
        connections = [{"name": "c", "base_url": server.url, "api_key_env": "NO_SUCH_KEY"}]
        run_suite(project(tmp_path, server, connections=connections))
    assert not server.requests and not (tmp_path / ".evaltrail").exists()


def test_a_key_goes_to_its_connection_alone_and_never_into_the_log(tmp_path, monkeypatch):
    key = "sk-judge-secret"
    monkeypatch.setenv("JUDGE_KEY", key)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-default-secret")
    echoes = error(400, f"Wrong key {key}"), json.dumps({"reason": f"Thanks for {key}", "verdict": True})
    with ModelServer(*echoes) as keyed, ModelServer(YES) as other:
        connections = [
            {"name": "c", "base_url": keyed.url, "api_key_env": "JUDGE_KEY"},
            {"name": "other", "base_url": other.url},
        ]
        evaluators = [judge(), judge("second", connection="other")]
        run_suite(project(tmp_path, keyed, 2, connections=connections, evaluators=evaluators))
    assert [request.headers["authorization"] for request in keyed.requests] == [f"Bearer {key}"] * 2
    assert len(other.requests) == 2 and "secret" not in repr(other.requests)
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))
    assert b"[$JUDGE_KEY]" in stored and b"-secret" not in stored


def test_each_judge_is_committed_before_the_next_has_answered(tmp_path):
    with ModelServer(YES, Response(fault="hang")) as server:
        workspace = project(tmp_path, server, evaluators=[judge(), judge("second")])
        process = start_cli(tmp_path, "run", "start", "suite.json")
        try:
            until(lambda: len(server.requests) == 2 and events(tmp_path, "TrialJudged"))
        finally:
            process.kill()
            finish(process)
    assert [event["metrics"] for event in events(tmp_path, "TrialJudged")] == [{"match": True}]
    assert not events(tmp_path, "TrialScored")
    assert workspace.runs.get(1).targets[0].judge_usage.replies == 1


def test_no_more_than_twice_the_concurrency_in_judges_is_uncommitted(tmp_path):
    made = []

    def block_the_log():
        with closing(sqlite3.connect(tmp_path / ".evaltrail/log.db", timeout=30)) as db:
            db.execute("begin immediate")
            locked.set()
            time.sleep(0.4)
            made.append(len(server.requests))

    def reply(_):
        blocker.start()
        locked.wait()
        return YES

    locked, blocker = threading.Event(), threading.Thread(target=block_the_log)
    with ModelServer(reply, YES) as server:
        run = run_suite(project(tmp_path, server, 3, evaluators=[judge(name) for name in "abc"]), concurrency=1)
    assert made[0] <= 2 and run.targets[0].passed == 3


def test_no_further_judge_is_asked_after_a_stop(tmp_path):
    def reply(_):
        workspace.runs.stop(1, wait=False)
        return Response(body=completion(YES), delay=0.7)

    with ModelServer(reply) as server:
        workspace = project(tmp_path, server, 3, evaluators=[judge(), judge("second")])
        run = run_suite(workspace, concurrency=1)
    assert (run.status, len(server.requests), len(events(tmp_path, "TrialJudged"))) == ("stopped", 1, 1)


def test_text_is_stored_once_and_read_back_as_it_was_sent(tmp_path):
    with ModelServer(error(429, "wait", Retry_After="0"), "Hmm.", YES) as server:
        workspace = project(tmp_path, server)
        run_suite(workspace)
    assert json.dumps(events(tmp_path, "TrialJudged")[0]["calls"]).count("Hello 0") == 1
    assert "warmly" not in json.dumps(events(tmp_path, "TrialScored"))
    (check,) = first(workspace).checks
    assert [call["request"] for call in check.trace["calls"]] == [request.body for request in server.requests]
    assert check.notes == {"reason": "It greets warmly."}
    assert [workspace.trials.count(1, TrialFilter(text=text)) for text in ("warmly", "coldly")] == [1, 0]


def test_the_digest_changes_with_what_a_judge_read_and_not_with_its_name(tmp_path):
    evaluators = [judge(), judge("twin"), judge("other", condition="It is short."), judge("big", model="big")]
    with ModelServer(YES) as server:
        run_suite(project(tmp_path, server, 2, evaluators=evaluators), concurrency=1)
    digests = [event["inputs_digest"] for event in events(tmp_path, "TrialJudged")]
    assert digests[0] == digests[1] and len(set(digests)) == 6


def test_judges_are_counted_apart_with_their_wasted_replies(tmp_path):
    bot = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{output}"}}
    with ModelServer(completion("Hi", tokens=(1, 1)), "Hmm.", completion("{", finish="length")) as server:
        workspace = project(tmp_path, server, targets=[bot])
        run = run_suite(workspace)
    target, replies = run.targets[0], len(server.requests) - 1
    assert target.errors == 1 and replies >= 2
    assert target.usage == Spending(1, 1, 1, 0.003)
    assert target.judge_usage == Spending(replies, 10 * replies, 5 * replies, pytest.approx(0.02 * replies))
    assert "Target: 1 token in, 1 token out, $0.003" in ok(tmp_path, "run", "show").out
    for name in ("r.md", "r.html", "r.xml"):
        ok(tmp_path, "run", "export", "1", "-o", tmp_path / name)
        assert f"{10 * replies} tokens in" in (tmp_path / name).read_text()
    ok(tmp_path, "rebuild")
    assert workspace.runs.get(1) == run and workspace.verify().ok


@pytest.mark.parametrize(("model", "reply"), [("unpriced", YES), ("m", completion(YES, tokens=None))])
def test_one_reply_of_unknown_cost_makes_the_total_unknown(tmp_path, model, reply):
    with ModelServer(YES, reply) as server:
        run_suite(project(tmp_path, server, evaluators=[judge(), judge("second", model=model)]))
    assert ok(tmp_path, "run", "show", "--json").json["targets"][0]["judge_usage"]["cost"] is None
    assert "cost unknown" in ok(tmp_path, "run", "show").out


def test_a_judge_can_be_tried_before_it_is_saved(tmp_path):
    with ModelServer(YES) as server:
        workspace = project(tmp_path, server, evaluators=[])
        workspace.suites.apply("suite.json")
        (check,) = workspace.trials.try_one("s", draft=EvaluatorSpec.parse(judge())).checks
    assert (check.outcome, check.notes, check.usage["cost"]) == ("passed", {"reason": "It greets warmly."}, 0.02)


def test_a_trial_shows_the_reason_the_exchange_and_an_agents_steps(tmp_path):
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [tool_call("find", q="x")]},
        {"role": "tool", "tool_call_id": "call-find", "content": "nothing"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "2", "name": "ask", "input": {"who": "me"}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "2", "content": "no"}]},
    ]
    with ModelServer(YES) as server:
        run_suite(project(tmp_path, server, cases=[{"output": "Hello", "steps": json.dumps(messages)}]))
    shown = {line.strip() for line in ok(tmp_path, "run", "results", "--full").out.splitlines()}
    assert {'assistant calls find: {"q": "x"}', "find returns: nothing", "ask returns: no"} <= shown
    assert {"reason: It greets warmly.", "Exchange of polite", "system:", f"reply: {YES}"} <= shown


async def test_the_start_form_says_how_many_calls_it_would_pay_for(tmp_path):
    with ModelServer(YES) as server:
        workspace = project(tmp_path, server, 3, evaluators=[judge(), judge("second")])
        workspace.suites.apply("suite.json")
        async with open_tui(workspace) as tui:
            tui.app.run_worker(start_run(tui.app, "s"))
            await tui.sees("6 calls, for about $")
            await tui.press("tab", "end", "0")
            await tui.sees("60 calls, for about $")
    assert not server.requests
