"""Inputs that evaluation tools are known to get wrong, from the suite file to the stored result."""

import pytest

from evaltrail.engine import Refused
from support.model_server import ModelServer, Response
from support.projects import run_suite, write_suite


def chat_suite(folder, server, prompt, cases):
    target = {"name": "bot", "kind": "chat", "options": {"connection": "local", "model": "m", "prompt": prompt}}
    return write_suite(folder, connections=[{"name": "local", "base_url": server.url}], targets=[target], cases=cases)


def only_trial(folder, values, evaluator):
    workspace = write_suite(folder, cases=[values], evaluators=[{"name": "e", **evaluator}])
    run_suite(workspace)
    (trial,) = workspace.trials.list(1)
    return trial


@pytest.mark.parametrize(
    ("prompt", "values", "sent"),
    [
        ("Explain {case.page}", {"page": "<b>{case.total}</b> {{ x", "total": 3}, "Explain <b>{case.total}</b> {{ x"),
        ('Reply like {"a": {"b": 1}}: {question}', {"question": "why?"}, 'Reply like {"a": {"b": 1}}: why?'),
    ],
)
def test_a_template_expands_once_and_leaves_other_braces_alone(tmp_path, prompt, values, sent):
    with ModelServer("ok") as server:
        run_suite(chat_suite(tmp_path, server, prompt, [values]))
    assert [request.prompt for request in server.requests] == [sent]


def test_a_template_with_an_unknown_name_is_refused_before_the_first_call(tmp_path):
    with ModelServer("ok") as server, pytest.raises(Refused, match="Did you mean 'question'"):
        run_suite(chat_suite(tmp_path, server, "{qestion}", [{"question": "why?"}]))
    assert (server.requests, list(tmp_path.glob(".evaltrail*"))) == ([], [])


@pytest.mark.parametrize(
    ("kind", "output", "expected"),
    [
        ("last_number", "Total: 48", "8"),
        ("last_number", "3", "-3"),
        ("exact_match", 7, ["x"]),
        ("exact_match", True, 1),
    ],
)
def test_a_near_match_is_a_miss_and_no_error(tmp_path, kind, output, expected):
    evaluator = {"kind": kind, "inputs": {"expected": "case.expected"}}
    trial = only_trial(tmp_path, {"output": output, "expected": expected}, evaluator)
    assert (trial.outcome, trial.metrics, trial.evaluator_errors) == ("failed", {"e.match": False}, {})


def test_rouge_of_a_chinese_text_against_itself_is_one(tmp_path):
    evaluator = {"kind": "rouge", "inputs": {"expected": "case.output"}}
    assert only_trial(tmp_path, {"output": "今天下雨了"}, evaluator).metrics["e.f_measure"] == 1.0


@pytest.mark.parametrize("keywords", [[], [""]])
def test_empty_keywords_never_pass(tmp_path, keywords):
    with pytest.raises(Refused, match="keyword"):
        only_trial(tmp_path, {"output": "a"}, {"kind": "keywords", "options": {"keywords": keywords}})
    mapped = {"kind": "keywords", "inputs": {"keywords": "case.keywords"}}
    assert only_trial(tmp_path, {"output": "a", "keywords": keywords}, mapped).outcome == "error"


def test_an_output_without_the_field_fails_even_where_no_match_is_wanted(tmp_path):
    evaluator = {
        "kind": "regex_match",
        "options": {"pattern": "sorry"},
        "inputs": {"actual": "output.answer"},
        "objectives": {"match": False},
    }
    assert only_trial(tmp_path, {"output": {"other": "x"}}, evaluator).outcome == "failed"


def test_zero_is_a_threshold(tmp_path):
    evaluator = {"kind": "rouge", "options": {"expected": "b"}, "objectives": {"f_measure": {"at_least": 0}}}
    trial = only_trial(tmp_path, {"output": "a"}, evaluator)
    assert (trial.outcome, trial.metrics["e.f_measure"]) == ("passed", 0)


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_last_call_that_never_ends_is_one_timeout_beside_nine_results(tmp_path, fault):
    with ModelServer(lambda request: Response(fault=fault) if request.prompt == "9" else "ok") as server:
        workspace = chat_suite(tmp_path, server, "{n}", [{"n": n} for n in range(10)])
        assert run_suite(workspace, timeout=1).status == "completed"
    *answered, last = workspace.trials.list(1)
    assert [trial.output for trial in answered] == ["ok"] * 9
    assert (last.outcome, "1 s" in last.error) == ("error", True)
