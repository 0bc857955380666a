import json

import pytest

from evaltrail.engine import Refused
from support.agent_spans import PRICES, asks, model, retrieval
from support.model_server import ModelServer, completion, tool_call
from support.projects import run_suite, write_suite

BOT = """
    import json
    from opentelemetry import trace

    def step(name, attributes):
        trace.get_tracer("bot").start_span(name, attributes=attributes).end()

    def chat(prompt, reply, model="big"):
        step("chat", {
            "gen_ai.request.model": model,
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "gen_ai.input.messages": json.dumps([{"role": "user", "content": prompt}]),
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [reply]}]),
        })

    def answer(message):
        if message not in ("silent", "thanks"):
            chat(message, {"type": "tool_call", "name": "search", "arguments": {"q": message}})
            step("search", {"openinference.span.kind": "TOOL", "output.value": "found"})
            found = {"retrieval.documents.0.document.id": "d1", "retrieval.documents.0.document.content": "In a month."}
            step("retrieve", {"openinference.span.kind": "RETRIEVER"} | found)
        if message != "silent":
            chat("Now reply.", {"type": "text", "content": "30 days."}, "new" if message == "unpriced" else "big")
        return "30 days."
"""
AGENT = {"kind": "python", "options": {"function": "bot.py:answer", "spans": True}}
JUDGE = {"connection": "local", "model": "m"}
FAITHFUL = {"name": "faithful", "kind": "faithfulness"}
EVALUATORS = [
    {"name": "tools", "kind": "tool_calls", "options": {"expected": ["search"], "forbidden": ["rm"]}},
    {"name": "steps", "kind": "trajectory"},
    FAITHFUL,
    {"name": "found", "kind": "retrieval", "options": {"expected": "d1"}, "targets": ["agent", "talk"]},
    {"name": "cheap", "kind": "cost", "objectives": {"usd": {"at_most": 0.01}}, "targets": ["agent", "talk"]},
    {"name": "ran", "kind": "span", "options": {"kind": "tool", "max": 1}, "targets": ["agent", "talk"]},
]


def reply(request):
    if request.body["model"] == "m":
        return completion(json.dumps({"claims": [], "score": 5, "reason": request.prompt}))
    if request.body["messages"][-1]["role"] == "tool":
        return "30 days."
    return completion(None, finish="tool_calls", tool_calls=[tool_call("search")])


def case(question):
    later = [{"tool_calls": [], "name": "quiet"}, {"span": "search", "name": "again"}]
    turns = [{"say": question, "checks": [{"span": "sea*"}]}, {"say": "thanks", "checks": later}]
    return {"name": question, "values": {"question": question, "turns": turns}}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    tools = {"tools": [{"name": "search"}], "tool_results": {"search": "From the tool."}}
    targets = [
        AGENT | {"name": "agent", "inputs": {"message": "case.question"}},
        AGENT | {"name": "talk", "conversation": {"turns": "case.turns"}},
        {"name": "chat", "kind": "chat", "options": JUDGE | {"model": "big", "prompt": "{question}"} | tools},
    ]
    with ModelServer(reply) as server:
        workspace = write_suite(
            tmp_path_factory.mktemp("agents"),
            BOT,
            cases=[case("returns"), case("silent"), case("unpriced")],
            targets=targets,
            evaluators=EVALUATORS,
            judge=JUDGE,
            connections=[
                {"name": "local", "base_url": server.url, "prices": {"m": {"input": 1}}},
                {"name": "prices", "prices": PRICES},
            ],
        )
        run = run_suite(workspace)
        details = {
            (each.target, each.case): workspace.trials.get(run.run, each.key) for each in workspace.trials.list(run.run)
        }
        yield workspace, run, {key: {check.evaluator: check for check in each.checks} for key, each in details.items()}


@pytest.mark.parametrize(
    ("target", "document"), [("agent", "In a month."), ("talk", "In a month."), ("chat", "From the tool.")]
)
def test_evaluators_read_an_agents_steps_without_a_mapping(ran, target, document):
    checks = ran[2][target, "returns"]
    assert [name for name, check in checks.items() if check.error] == []
    assert checks["tools"].outcome == "passed"
    assert '"search"' in checks["steps"].notes["reason"]
    assert document in checks["faithful"].notes["reason"]
    if target != "chat":
        assert checks["found"].metrics["recall"] == 1
        assert checks["cheap"].metrics["usd"] == pytest.approx(280e-6 * (2 if target == "agent" else 3))


def test_a_turns_checks_see_only_its_own_calls_and_spans(ran):
    checks = ran[2]["talk", "returns"].values()
    assert [(check.turn, check.outcome) for check in checks if check.turn] == [
        (1, "passed"),
        (2, "passed"),
        (2, "failed"),
    ]


@pytest.mark.parametrize("target", ["agent", "talk"])
def test_a_call_without_spans_passes_nothing(ran, target):
    checks = ran[2][target, "silent"]
    assert {each["name"] for each in EVALUATORS if checks[each["name"]].outcome == "error"} == {
        each["name"] for each in EVALUATORS
    }
    assert "The call made no spans." in checks["tools"].error


def test_a_model_without_a_price_is_named(ran):
    _, run, checks = ran
    assert sum("The model 'new' has no price." in warning for warning in run.warnings) == 1
    assert "--price new=IN,OUT" in checks["agent", "unpriced"]["cheap"].error
    assert "--price new=IN,OUT" in checks["talk", "unpriced"]["cheap"].error


def test_a_limit_on_cost_stops_at_an_agents_call_without_spans(ran):
    run = run_suite(ran[0], targets=["agent"], cases=["silent"], max_cost=1, concurrency=1, iterations=50)
    assert run.status != "completed"
    assert "states no usage that can be priced" in run.reason
    assert "Its spans are missing" in run.reason


def test_recorded_spans_are_scored_and_their_cost_is_not_the_runs(tmp_path):
    spans = [model(0, 1, asks("search")), retrieval(1, 2, {"d1": "A"}), model(2, 3, "Done.")]
    workspace = write_suite(
        tmp_path,
        cases=[{"spans": spans}] * 20,
        targets=[{"name": name, "kind": "recorded", "inputs": {"spans": "case.spans"}} for name in ("agent", "talk")],
        evaluators=[each for each in EVALUATORS if each["name"] in ("tools", "found", "cheap")],
        connections=[{"name": "prices", "prices": PRICES}],
    )
    run = run_suite(workspace, max_cost=1e-6)
    assert (run.status, run.targets[0].pass_rate) == ("completed", 1)


def test_explain_names_changed_prices_that_can_have_moved_a_cost(tmp_path):
    for price in (1, 1000):
        workspace = write_suite(
            tmp_path,
            cases=[{"name": "a", "values": {"spans": [model(0, 1, "Done.") | {"id": "1"}]}}],
            targets=[{"name": "agent", "kind": "recorded", "inputs": {"spans": "case.spans"}}],
            evaluators=[{"name": "cheap", "kind": "cost", "objectives": {"usd": {"at_most": 0.01}}}],
            connections=[{"name": "prices", "prices": {"big": {"input": price}}}],
        )
        run_suite(workspace)
    [explained] = workspace.runs.explain(1, 2)
    assert [cause.what for cause in explained.causes] == ["changed prices, or variation between runs"]


def test_contexts_must_still_be_mapped_for_a_target_without_steps(tmp_path):
    workspace = write_suite(
        tmp_path, cases=[{"question": "q", "output": "a"}], evaluators=[FAITHFUL], judge={"model": "m"}
    )
    with pytest.raises(Refused, match="needs 'contexts'"):
        workspace.suites.apply("suite.json")
