"""Transforms on evaluators, checks and targets, in real runs."""

import json

import pytest

from evaltrail import evaluate
from evaltrail.domain.errors import Refused
from support.cli import cli, ok
from support.conversations import TURNS, details
from support.model_server import ModelServer, Response
from support.projects import MATCH, run_suite, write_suite
from support.targets import write

FIRST_WORD = {"javascript": "output.split(' ')[0]"}
COUNTING_BOT = """
    def answer(output):
        open("calls", "a").write("x")
        return output
    """


def only(workspace, **options):
    [detail] = details(workspace, run_suite(workspace, **options)).values()
    return detail


def case(output, *checks, **values):
    return {"name": "c", "values": {"output": output, **values}, "checks": list(checks)}


def test_the_steps_run_in_order_and_before_extract(tmp_path):
    write(tmp_path, {"a.js": "module.exports = (o, c) => o + c.vars.end", "a.py": "f = lambda o, c: {'é': [o, 3.0]}"})
    steps = [FIRST_WORD, {"function": "a.js"}, {"python": "output.upper()"}, {"function": "a.py:f"}, "text"]
    checks = [
        {"string_match": '{"é":["AB!",3]}', "transform": steps},
        {"string_match": "AB!", "transform": steps, "extract": {"actual": r'\["(.*)"'}},
        {"string_match": "ab cd", "transform": FIRST_WORD},
        {"javascript": "output == 'ab'", "transform": FIRST_WORD},
    ]
    found = only(write_suite(tmp_path, cases=[case("ab cd", *checks, end="!")])).checks
    assert [each.outcome for each in found] == ["passed", "passed", "failed", "passed"]
    assert found[2].notes["transform"] == 'the transform gave "ab"'
    assert found[2].inputs["actual before its transform"] == "ab cd"


def test_the_step_text_needs_no_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    checks = [{"keywords": '{"a":[1,true]}', "transform": "text"}, {"keywords": '"a"'}]
    found = only(write_suite(tmp_path, cases=[case({"a": [1, True]}, *checks)])).checks
    assert [each.outcome for each in found] == ["passed", "failed"]


def test_a_step_that_fails_is_an_error_even_for_a_negated_check(tmp_path):
    steps = [{"javascript": "boom()"}, {"javascript": "output.nothing"}, [{"python": "None"}, "text"]]
    checks = [{"keywords": "x", "objectives": {"match": False}, "transform": each} for each in steps]
    found = only(write_suite(tmp_path, cases=[case("a", *checks)])).checks
    assert [(each.outcome, each.error) for each in found] == [
        ("error", "The transform failed: ReferenceError: boom is not defined"),
        ("error", "The transform returned no value."),
        ("error", "Step 1 of the transform returned no value."),
    ]


def test_a_skipped_evaluator_runs_no_step(tmp_path):
    check = {"keywords": "x", "when": "case.on", "transform": {"javascript": "boom()"}}
    assert only(write_suite(tmp_path, cases=[case("a", check, on=False)])).checks[0].skipped


def test_a_classification_counts_the_transformed_label(tmp_path):
    evaluator = MATCH | {"kind": "classification", "options": {"labels": ["yes", "no"]}, "transform": FIRST_WORD}
    cases = [{"output": "yes or no", "expected": "yes"}, {"output": "yes or no", "expected": "no"}]
    workspace = write_suite(tmp_path, cases=cases, evaluators=[evaluator])
    assert run_suite(workspace).targets[0].pass_rate == 0.5
    assert '"accuracy": 0.5' in json.dumps(ok(tmp_path, "run", "show", "--json").json).replace('{"value": ', "")


def test_a_function_gets_the_transformed_value_as_output(tmp_path):
    write(tmp_path, {"a.py": "def f(output):\n    return output == 'ab'\n"})
    check = {"python": "a.py:f", "transform": FIRST_WORD}
    assert only(write_suite(tmp_path, cases=[case("ab cd", check)])).trial.outcome == "passed"


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("txet", "not written as file.py:name"),
        ({"js": "1"}, "not one of the keys"),
        ({"javascript": "1", "python": "1"}, "both"),
        ([[]], "is not a function"),
        ({}, "it needs"),
        ({"javascript": "output.("}, "SyntaxError"),
        ({"function": "gone.js"}, "JavaScript file"),
    ],
)
@pytest.mark.parametrize("owner", ["targets", "evaluators"])
def test_a_bad_transform_is_refused_before_any_call(tmp_path, owner, transform, message):
    part = MATCH if owner == "evaluators" else {"name": "t", "kind": "python", "options": {"function": "bot.py:answer"}}
    parts = {owner: [part | {"transform": transform}]}
    with pytest.raises(Refused, match=message):
        run_suite(write_suite(tmp_path, COUNTING_BOT, cases=[{"output": "a", "expected": "a"}], **parts))
    assert not (tmp_path / "calls").exists()


@pytest.mark.slow
def test_a_judge_sees_the_transformed_value_and_is_asked_again_only_if_that_changes(tmp_path):
    def run(word):
        write(tmp_path, {"a.js": f"module.exports = (o) => {{ console.log(o); return o.split(' ')[{word}] }}"})
        return only(workspace, reuse=True).trial.outcome

    with ModelServer(lambda request: json.dumps({"reason": "r", "verdict": "apple" in request.prompt})) as server:
        judge = {"name": "j", "kind": "judge", "options": {"condition": "x"}, "transform": {"function": "a.js"}}
        connection = {
            "connections": [{"name": "c", "base_url": server.url}],
            "judge": {"connection": "c", "model": "m"},
        }
        workspace = write_suite(tmp_path, cases=[case("apple pear")], evaluators=[judge], **connection)
        write(tmp_path, {"a.js": "module.exports = (o) => o"})
        [planned] = ok(tmp_path, "run", "start", "suite.json", "--dry-run", "--json").json["forecasts"]
        assert (planned["calls"], bool(planned["input_tokens"])) == (1, True)
        assert [run(0), run("0 + 0"), run(1)] == ["passed", "passed", "failed"]
        assert len(server.requests) == 2


def test_a_target_stores_the_transformed_output_and_keeps_the_original(tmp_path):
    bot = "def answer(output):\n    return {'data': {'text': output}, 'usage': {'input_tokens': 3, 'output_tokens': 1}}"
    transform = {"javascript": "console.log('hi'); ({...output.data, n: context.vars.expected})"}
    target = {"name": "t", "kind": "python", "options": {"function": "bot.py:answer"}, "answer": "output.text"}
    suite = {"targets": [target | {"transform": transform}], "evaluators": [MATCH]}
    found = only(write_suite(tmp_path, bot, cases=[case("a", expected="a")], **suite))
    assert (found.trial.outcome, found.trial.output) == ("passed", {"text": "a", "n": "a"})
    assert (found.trace["original_output"]["data"], found.trace["printed"]) == ({"text": "a"}, "hi\n")
    assert found.trial.usage["input_tokens"] == 3


def test_a_targets_failed_transform_is_an_error_with_the_original_in_its_trace(tmp_path):
    target = {"name": "t", "kind": "recorded", "inputs": {"output": "case.output"}, "transform": {"python": "1 / 0"}}
    found = only(write_suite(tmp_path, cases=[case("a", {"keywords": "a"})], targets=[target]))
    assert (found.trial.outcome, found.trace["original_output"]) == ("error", "a")
    assert found.trial.error.startswith("The transform failed: ZeroDivisionError")


def test_a_transform_can_join_the_frames_of_a_stream(tmp_path):
    stream = Response(body='data: {"t": "a"}\n\ndata: {"t": "b"}\n\n', headers={"Content-Type": "text/event-stream"})
    with ModelServer(stream) as server:
        join = {"python": "''.join(re.findall(r'\"t\": \"(.)', output))"}
        target = {"name": "t", "kind": "http", "options": {"url": server.url}, "transform": join}
        found = only(write_suite(tmp_path, cases=[case("", {"string_match": "ab"})], targets=[target]))
    assert found.trial.outcome == "passed"


@pytest.mark.slow
def test_an_output_is_reused_only_with_the_same_transform_files_and_values(tmp_path):
    def run(transform, end="!"):
        target = {"name": "t", "kind": "python", "options": {"function": "bot.py:answer"}, "transform": transform}
        workspace = write_suite(tmp_path, COUNTING_BOT, cases=[case("a b", end=end)], targets=[target])
        return only(workspace, reuse=True).trial.output, len((tmp_path / "calls").read_text())

    assert [run(None), run(FIRST_WORD), run(FIRST_WORD, "?")] == [("a b", 1), ("a", 2), ("a", 2)]
    write(tmp_path, {"a.js": "module.exports = (o, c) => require('./b') + c.vars.end", "b.js": "module.exports = 1"})
    step = {"function": "a.js"}
    assert [run(step), run(step), run(step, "?")] == [("1!", 3), ("1!", 3), ("1?", 4)]
    write(tmp_path, {"b.js": "module.exports = 2"})
    assert run(step) == ("2!", 5)


def test_each_turn_of_a_conversation_is_transformed(tmp_path):
    bot = "def answer(message, history):\n    return f'{message}{len(history)} and more'"
    target = {"name": "t", "kind": "python", "options": {"function": "bot.py:answer"}, "conversation": TURNS}
    turns = [{"say": "a", "checks": [{"javascript": "output == 'a0'"}]}, "b"]
    found = only(write_suite(tmp_path, bot, cases=[{"turns": turns}], targets=[target | {"transform": FIRST_WORD}]))
    assert (found.trial.outcome, found.trial.output) == ("passed", "b2")
    assert [turn["original_output"] for turn in found.trace["turns"]] == ["a0 and more", "b2 and more"]


def test_the_cli_sets_lists_saves_and_unsets_a_transform(tmp_path):
    write_suite(tmp_path, cases=[{"output": "a b", "expected": "A"}], evaluators=[MATCH])
    assert cli(tmp_path, "run", "start", "suite.json").code == 1
    ok(tmp_path, "target", "edit", "s", "bot", "--transform", "javascript=output.split(' ')[0]")
    steps = ["--transform", "python=output.upper()", "--transform", "text"]
    ok(tmp_path, "evaluator", "configure", "s", "same", *steps)
    assert "python=output.upper()" in ok(tmp_path, "evaluator", "list", "s").out
    assert "output.upper()" in ok(tmp_path, "diff", "s", "1").out
    ok(tmp_path, "suite", "save", "s")
    saved = json.loads((tmp_path / "suite.json").read_text())
    assert saved["targets"][0]["transform"] == FIRST_WORD
    assert saved["evaluators"][0]["transform"] == [{"python": "output.upper()"}, "text"]
    ok(tmp_path, "run", "start", "suite.json")
    assert "not a step" in cli(tmp_path, "target", "edit", "s", "bot", "--transform", "output.trim()").err
    ok(tmp_path, "target", "edit", "s", "bot", "--unset", "transform")
    assert cli(tmp_path, "run", "start", "s").code == 1
    ok(tmp_path, "undo")
    ok(tmp_path, "run", "start", "s")
    ok(tmp_path, "verify")


def test_a_dry_run_counts_the_judges_of_a_transformed_target_and_runs_no_step(tmp_path):
    step = {"python": "open('ran', 'w').write(output)"}
    target = {"name": "t", "kind": "recorded", "inputs": {"output": "case.output"}, "transform": step}
    with ModelServer() as server:
        judge = {"connections": [{"name": "c", "base_url": server.url}], "judge": {"connection": "c", "model": "m"}}
        write_suite(tmp_path, cases=[case("a", {"judge": "x"})], targets=[target], **judge)
        assert ok(tmp_path, "run", "start", "suite.json", "--dry-run", "--json").json["calls"] == 1
    assert not (tmp_path / "ran").exists()


def test_evaluate_takes_code_and_transforms_beside_callables(tmp_path):
    run = evaluate(
        "s",
        cases=[{"text": "a b"}, {"text": "b a"}],
        target={"function": lambda text: text, "transform": {"python": "output.upper()"}},
        evaluators=[
            {"name": "js", "kind": "javascript", "options": {"code": "output.includes('A')"}},
            {"name": "first", "function": lambda actual: actual == "A", "transform": FIRST_WORD},
        ],
        folder=tmp_path,
    )
    assert run.targets[0].pass_rate == 0.5
