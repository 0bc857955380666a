import json
from base64 import b64encode
from datetime import UTC, datetime

import pytest

import evaltrail
from evaltrail.domain.errors import Refused
from evaltrail.engine import RunOptions, Workspace
from support.model_server import ModelServer
from support.otlp import TRACE, agent_spans, export, said, span
from support.projects import run_suite, write_suite

OTHER, THIRD, FOURTH = "cd" * 16, "ef" * 16, "12" * 16
PRICES = {"name": "prices", "base_url": "http://127.0.0.1:1/v1", "prices": {"small": {"input": 1, "output": 10}}}
CHAIN = {"openinference.span.kind": "CHAIN"}


def lines(*exports):
    return "".join(json.dumps(each) + "\n" for each in exports)


def preview(tmp_path, text, name="traces.json", **settings):
    (tmp_path / name).write_text(text)
    return Workspace(tmp_path, search=False).cases.preview_import("s", name, **settings)


def spread():
    """Return exports that hold two traces, with their spans mixed and one of them repeated."""
    (a, b, c), (d, e, f) = agent_spans("Why?"), agent_spans("How?", trace=OTHER)
    return export(a, d), export(b, e), export(b, f), export(c)


def as_protobuf_writes(exported):
    for each in exported["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        each |= {key: b64encode(bytes.fromhex(each[key])).decode() for key in ("traceId", "spanId", "parentSpanId")}
    return exported


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("traces.jsonl", lines(*spread())),
        ("traces.json", lines({"resourceMetrics": []}, *spread(), {}, {"resourceLogs": []})),
        ("traces.json", json.dumps(spread())),
        ("traces.json", json.dumps(export(*agent_spans("Why?"), *agent_spans("How?", trace=OTHER.upper())), indent=2)),
        (
            "traces.json",
            json.dumps(as_protobuf_writes(export(*agent_spans("Why?"), *agent_spans("How?", trace=OTHER)))),
        ),
    ],
    ids=["lines", "with other signals", "list", "document", "base64"],
)
def test_each_trace_is_a_case(tmp_path, name, text):
    found = preview(tmp_path, text, name)
    assert found.first_names == [TRACE, OTHER] and not found.edit.warnings
    assert [(row["input"], row["output"]) for row in found.first_rows] == [("Why?", "Done."), ("How?", "Done.")]
    first = found.first_rows[0]
    assert first["started"] == datetime(2026, 1, 5, 8, tzinfo=UTC)
    assert [(each["name"], each["start"]) for each in first["spans"]] == [("agent", 0), ("look", 0.5), ("chat", 1.5)]


def test_steps_whose_starts_were_rounded_to_one_millisecond_keep_their_order(tmp_path):
    steps = [
        span(5, 2, "inner", seconds=0.0003),
        span(2, 1, "first", seconds=0.0002),
        span(3, 1, "second", seconds=0.5),
        span(4, 1, "parallel", seconds=0.6),
        span(1, None, "root"),
    ]
    (row,) = preview(tmp_path, lines(export(*steps))).first_rows
    starts = {each["name"]: each["start"] for each in row["spans"]}
    assert starts == {"root": 0, "first": 0, "inner": 0, "second": 0.0003, "parallel": 0}


def state(*messages):
    return json.dumps({"messages": [{"type": kind, "content": text} for kind, text in messages]})


@pytest.mark.parametrize(
    ("root", "more", "expected"),
    [
        (CHAIN | {"input.value": "Hi", "output.value": "Edited."}, {}, ("Hi", "Edited.")),
        (CHAIN | {"input.value": '{"id": 7}', "output.value": '{"ok": true}'}, {}, ({"id": 7}, {"ok": True})),
        (
            CHAIN | {"input.value": state(("human", "Hi")), "output.value": state(("human", "Hi"), ("ai", "Bye"))},
            {},
            ("Hi", "Bye"),
        ),
        ({"gen_ai.output.messages": said("assistant", "Summed up.")}, {}, ("Why?", "Summed up.")),
        ({}, {"status": {"code": 2, "message": "Crashed"}}, ("Why?", None)),
    ],
)
def test_the_span_around_all_steps_states_the_input_and_the_output_before_a_model_does(tmp_path, root, more, expected):
    guard = span(4, 1, "guard", CHAIN | {"input.value": "no", "output.value": "safe"}, start=2.6, seconds=0.1)
    spans = [*agent_spans("Why?")[:2], guard, span(1, None, "root", root, seconds=3, **more)]
    (row,) = preview(tmp_path, lines(export(*spans))).first_rows
    assert (row["input"], row.get("output")) == expected


@pytest.mark.parametrize(
    ("text", "settings", "columns"),
    [
        (lines({"id": 1, "resourceSpans": []}, {"id": 2, "resourceSpans": []}), {}, ["id", "resourceSpans"]),
        (lines({"resourceLogs": [1]}, {"resourceLogs": [2]}), {}, ["resourceLogs"]),
        (json.dumps(export(*agent_spans("Why?"))), {"rows": "resourceSpans"}, ["scopeSpans"]),
    ],
)
def test_other_json_is_read_as_rows(tmp_path, text, settings, columns):
    assert list(preview(tmp_path, text, **settings).columns) == columns


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lines(export(span("12", None, "short"))), "line 2: It is not valid OTLP: a span's `spanId`"),
        (lines(export(span(5, None, "untimed", startTimeUnixNano=None))), "line 2: .* no `startTimeUnixNano`"),
        (lines(export(span(5, None, "bare") | {"attributes": {"a": 1}})), "line 2: .* not a list of objects"),
        (lines({"question": "Why?"}), "line 2: .* other fields"),
        ('{"resourceSpans": [', "line 2: It is not valid JSON"),
    ],
)
def test_a_broken_export_is_refused_with_its_line(tmp_path, second, words):
    with pytest.raises(Refused, match=words):
        preview(tmp_path, lines(export(*agent_spans("Why?"))) + second, "traces.jsonl")


def test_a_recorded_target_scores_traces_and_passes_none_that_lacks_spans(tmp_path):
    failed = agent_spans("Fail?", trace=FOURTH)
    failed[-1]["status"] = {"code": "STATUS_CODE_ERROR", "message": "Crashed"}
    served = agent_spans("How?", trace=OTHER, parent=99)
    spans = [*agent_spans("Why?"), *served, *agent_spans("Cut?", trace=THIRD)[:2], *failed]
    (tmp_path / "traces.json").write_text(lines(export(*spans)))
    workspace = write_suite(
        tmp_path,
        sources=[{"name": "production", "path": "traces.json"}],
        connections=[PRICES],
        targets=[{"name": "bot", "kind": "recorded", "inputs": {"spans": "case.spans"}}],
        evaluators=[
            {"name": "tools", "kind": "tool_calls", "options": {"expected": ["look"]}},
            {"name": "quick", "kind": "span", "options": {"tool": "look", "max_seconds": 1}},
            {"name": "cost", "kind": "cost", "objectives": {"usd": {"at_most": 0.001}}},
        ],
    )
    run = run_suite(workspace)
    trials = list(workspace.trials.list(run.id))
    assert [trial.outcome for trial in trials] == ["passed", "passed", "error", "error"]
    whole, _, cut, crashed = trials
    assert (whole.output, whole.latency, whole.usage["cost"]) == ("Done.", 3, pytest.approx(0.0002))
    assert cut.output is None and "lacks the parents" in cut.evaluator_errors["tools"]
    assert crashed.error == "The recorded call failed: Crashed"
    assert len(workspace.trials.get(run.id, crashed.key).trace["spans"]) == 3


def test_a_judge_gets_the_recorded_tools_results(tmp_path):
    (tmp_path / "traces.json").write_text(lines(export(*agent_spans("Why?"))))
    with ModelServer(json.dumps({"claims": [], "score": 5})) as server:
        workspace = write_suite(
            tmp_path,
            sources=[{"name": "production", "path": "traces.json"}],
            connections=[{"name": "local", "base_url": server.url}],
            judge={"connection": "local", "model": "judge"},
            targets=[{"name": "bot", "kind": "recorded", "inputs": {"output": "case.output", "spans": "case.spans"}}],
            evaluators=[{"name": "grounded", "kind": "faithfulness", "inputs": {"question": "case.input"}}],
        )
        assert workspace.runs.estimate("suite.json", RunOptions()).trials == 1
        run_suite(workspace)
    assert all(text in server.requests[0].prompt for text in ("Why?", "It left.", "Done."))


def test_a_cell_that_holds_no_spans_is_an_error(tmp_path):
    cells = [None, [], "text", [{"name": "look"}]]
    workspace = write_suite(
        tmp_path,
        columns={"spans": "json", "output": "string"},
        cases=[{"spans": each, "output": "x"} for each in cells],
        targets=[{"name": "bot", "kind": "recorded", "inputs": {"output": "case.output", "spans": "case.spans"}}],
    )
    errors = [trial.error for trial in workspace.trials.list(run_suite(workspace).id)]
    assert ["has no value" in error for error in errors] == [True, True, False, False]
    assert all("is not the list of spans" in error for error in errors[2:])


def test_evaluate_takes_a_file_of_traces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traces.jsonl").write_text(lines(*spread()))
    target = {"kind": "recorded", "inputs": {"output": "case.output", "spans": "case.spans"}}
    tools = {"kind": "tool_calls", "options": {"expected": ["look"]}}
    result = evaltrail.evaluate("s", target=target, cases="traces.jsonl", evaluators={"tools": tools})
    assert [(trial.case, trial.outcome) for trial in result.results()] == [(TRACE, "passed"), (OTHER, "passed")]
