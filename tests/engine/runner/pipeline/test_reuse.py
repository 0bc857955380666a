from itertools import count

import pytest

from evaltrail.engine import Refused, RescoreOptions, RunOptions, Workspace
from support.cli import cli, ok
from support.model_server import ModelServer, error
from support.projects import MATCH, run_suite, write_suite

VERDICT = '{"reason": "Quite so, all in all.", "verdict": true}'
BOT = """
def answer(question):
    import words
    open("calls", "a").write(question + "\\n")
    if question == "boom":
        raise ValueError("no")
    return words.say(question)
"""


def calls(folder):
    """Those since it was last asked."""
    file = folder / "calls"
    made = sorted(file.read_text().splitlines()) if file.exists() else []
    file.unlink(missing_ok=True)
    return made


def bot_suite(folder, *pairs, **more):
    if not (folder / "words.py").exists():
        (folder / "words.py").write_text("def say(text): return text.upper()")
    cases = [{"question": question, "expected": expected} for question, expected in pairs]
    return write_suite(folder, BOT, cases=cases, **{"evaluators": [MATCH]} | more)


def chat_suite(folder, url, questions=("a",), prompt="Say {question}", **more):
    connection = {"name": "local", "base_url": url, "prices": {"small": {"input": 1000, "output": 0}}}
    target = {"name": "bot", "kind": "chat", "options": {"connection": "local", "model": "small", "prompt": prompt}}
    cases = [each if isinstance(each, dict) else {"question": each} for each in questions]
    return write_suite(folder, cases=cases, connections=[connection], targets=[target], **more)


def judge(condition="It is polite.", **more):
    options = {"connection": "local", "model": "judge", "condition": condition}
    return {"name": "polite", "kind": "judge", "options": options, **more}


def answering(request):
    return VERDICT if request.body["model"] == "judge" else request.prompt


def asked(server):
    models = sorted(request.body["model"] for request in server.requests)
    server.requests.clear()
    return models


def outputs(workspace, run):
    return [trial.output for trial in workspace.trials.list(run.run)]


def test_only_changed_inputs_errors_and_changed_code_are_called_again(tmp_path):
    first = run_suite(bot_suite(tmp_path, ("a", "A"), ("b", "wrong"), ("c", "C"), ("boom", "")))
    calls(tmp_path)
    workspace = bot_suite(tmp_path, ("a", "A"), ("b", "B"), ("d", "D"), ("boom", ""))
    second = run_suite(workspace, reuse=True)
    assert calls(tmp_path) == ["boom", "d"]
    assert (second.targets[0].passed, second.targets[0].reused) == (3, 2)
    executions = [trial.execution for trial in workspace.trials.list(first.run)]
    assert [trial.origin for trial in workspace.trials.list(second.run)] == [*executions[:2], None, None]
    (tmp_path / "words.py").write_text("def say(text): return text")
    assert outputs(workspace, run_suite(workspace, reuse=True, cases=["c1"])) == ["a"]
    (tmp_path / "bot.py").write_text(BOT.replace("say(question)", "say(question) * 2"))
    assert outputs(workspace, run_suite(workspace, reuse=True, cases=["c1"])) == ["aa"]


def test_a_module_imported_by_a_call_and_an_evaluators_code_are_noticed_too(tmp_path):
    (tmp_path / "words.py").write_text("WORD = 'one'")
    (tmp_path / "check.py").write_text("def check(output): return False")
    code = "import importlib\ndef answer(question): return importlib.import_module('words').WORD"
    check = {"name": "check", "kind": "python", "options": {"function": "check.py:check"}}
    workspace = write_suite(tmp_path, code, cases=[{"question": "a"}], evaluators=[check])
    assert run_suite(workspace).passed is False
    (tmp_path / "check.py").write_text("def check(output): return True")
    again = run_suite(workspace, reuse=True)
    assert (again.passed, again.targets[0].reused) == (True, 1)
    (tmp_path / "words.py").write_text("WORD = 'two'")
    assert outputs(workspace, run_suite(workspace, reuse=True)) == ["two"]


def test_three_iterations_are_three_calls_and_three_outputs_with_reuse_too(tmp_path):
    numbers = count(1)
    with ModelServer(lambda _: str(next(numbers))) as server:
        workspace = chat_suite(tmp_path, server.url)
        for iterations in (3, 3, 4):
            run = run_suite(workspace, iterations=iterations, concurrency=1, reuse=True)
            assert outputs(workspace, run) == list("1234"[:iterations])
            assert len(server.requests) == iterations


def test_renames_spoil_nothing_but_a_prompt_file_or_an_address_does(tmp_path, monkeypatch):
    (tmp_path / "prompt.txt").write_text("Say {question}")
    with ModelServer(answering) as server, ModelServer(answering) as other:
        monkeypatch.setenv("URL", server.url)
        run_suite(chat_suite(tmp_path, "{env.URL}", prompt={"$file": "prompt.txt"}, evaluators=[judge()]))
        assert asked(server) == ["judge", "small"]
        ok(tmp_path, "column", "rename", "s", "question", "query")
        ok(tmp_path, "target", "edit", "s", "bot", "--name", "robot")
        ok(tmp_path, "connection", "edit", "s", "local", "--name", "near")
        assert "Reused: 1 output and 1 judge's score, at no cost" in ok(tmp_path, "run", "start", "s", "--reuse").out
        assert asked(server) == []
        (tmp_path / "prompt.txt").write_text("Tell {query}")
        ok(tmp_path, "run", "start", "s", "--reuse")
        assert asked(server) == ["judge", "small"]
        monkeypatch.setenv("URL", other.url)
        ok(tmp_path, "run", "start", "s", "--reuse")
        assert asked(other) == ["judge", "small"]


def test_reused_work_is_free_but_objectives_see_what_it_cost(tmp_path):
    cheap = {"name": "cheap", "kind": "float_range", "inputs": {"actual": "trace.cost"}, "options": {"max": 0.005}}
    with ModelServer(answering) as server:
        gate = {"metrics": {"cost.total": {"at_most": 0.015}}}
        workspace = chat_suite(tmp_path, server.url, "ab", evaluators=[cheap], gate=gate)
        run_suite(workspace, cases=["c1"])
        (forecast,) = workspace.runs.estimate("s", RunOptions(reuse=True)).forecasts
        assert (forecast.calls, forecast.reused) == (1, 1)
        (target,) = run_suite(workspace, reuse=True, max_cost=0.015).targets
    assert (target.usage.cost, target.failed) == (pytest.approx(0.01), 2)
    assert target.gate_failures == ("cost.total is 0.02, and should be <= 0.015",)


def test_a_judge_is_asked_again_only_after_an_error_a_change_or_on_request(tmp_path):
    with ModelServer("hello", error(400, "bad"), answering) as server:
        workspace = chat_suite(tmp_path, server.url, evaluators=[judge()])
        assert run_suite(workspace).targets[0].errors == 1
        asked(server)
        assert workspace.runs.rescore(1).passed
        assert asked(server) == ["judge"]
        chat_suite(tmp_path, server.url, evaluators=[judge(objectives={"match": False})])
        ok(tmp_path, "apply", "suite.json")
        assert workspace.runs.rescore(1).targets[0].failed == 1
        assert asked(server) == []
        with pytest.raises(Refused, match="'judge' has no price"):
            workspace.runs.rescore(1, RescoreOptions(max_cost=1))
        workspace.runs.rescore(1, RescoreOptions(rejudge=True))
        assert asked(server) == ["judge"]
        # The target is called, and answers as before.
        server.script[:] = ["hello"]
        changed = run_suite(chat_suite(tmp_path, server.url, prompt="Hi {question}", evaluators=[judge()]), reuse=True)
        assert (asked(server), changed.passed) == (["small"], True)
        server.script[:] = [answering]
        run_suite(chat_suite(tmp_path, server.url, evaluators=[judge("It is rude.")]), reuse=True)
        assert asked(server) == ["judge"]


@pytest.mark.parametrize("reason", ["", "score is 2, and should be higher for a reply like this."])
def test_new_objectives_rewrite_our_note_about_a_miss_but_never_a_judges_reason(tmp_path, reason):
    def reason_with(at_least):
        options = {"connection": "local", "model": "judge"}
        safe = {"name": "safe", "kind": "safety", "options": options, "objectives": {"score": {"at_least": at_least}}}
        workspace = chat_suite(tmp_path, server.url, evaluators=[safe])
        [trial] = workspace.trials.list(run_suite(workspace, reuse=True).run)
        return trial.notes.get("safe.reason", "")

    with ModelServer("hello", f'{{"reason": "{reason}", "score": 2}}') as server:
        found = [reason_with(at_least) for at_least in (4, 3, 2, 5)]
        assert asked(server) == ["judge", "small"]
    ours = ["score is 2, and should be >= 4", "score is 2, and should be >= 3", "", "score is 2, and should be >= 5"]
    assert found == [reason or note for note in ours]


def test_nothing_pruned_deleted_or_imported_is_taken(tmp_path):
    talk = {
        "name": "talk",
        "kind": "string_length",
        "inputs": {"actual": "trace.messages.0.content"},
        "options": {"min": 1},
    }
    with ModelServer(answering) as server:
        workspace = chat_suite(tmp_path, server.url)
        run_suite(workspace)
        workspace.runs.prune(1)
        assert run_suite(workspace, reuse=True).targets[0].reused == 1
        assert run_suite(chat_suite(tmp_path, server.url, evaluators=[talk]), reuse=True).targets[0].reused == 0
        with pytest.raises(Refused, match="1 case with erased results"):
            workspace.runs.rescore(2)
        workspace.runs.prune(1, 2, 3, outputs=True)
        assert run_suite(workspace, reuse=True).targets[0].reused == 0
        workspace.runs.delete(4)
        assert run_suite(workspace, reuse=True).targets[0].reused == 0
        workspace.runs.export(workspace.runs.rescore(5).run, "run.evaltrail")
        (elsewhere := tmp_path / "elsewhere").mkdir()
        other = chat_suite(elsewhere, server.url)
        assert outputs(other, other.runs.import_bundle(tmp_path / "run.evaltrail")) == ["Say a"]
        assert run_suite(other, reuse=True).targets[0].reused == 0
        assert cli(elsewhere, "run", "rescore", "1").code == 2


def test_redacting_a_case_erases_what_other_cases_took_from_it(tmp_path):
    def case(name):
        return {"name": name, "values": {"question": "the same"}}

    with ModelServer("Her address is 4 Elm Row", VERDICT) as server:
        run_suite(chat_suite(tmp_path, server.url, [case("first")], evaluators=[judge()]))
        workspace = chat_suite(tmp_path, server.url, [case("second")], evaluators=[judge()])
        assert run_suite(workspace, reuse=True).targets[0].reused_scores == 1
        workspace.runs.export(workspace.runs.rescore(2).run, "run.evaltrail")
    assert ok(tmp_path, "redact", "s", "first", "--yes", "--json").json["trials"] == 3
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".evaltrail").rglob("*") if file.is_file())
    assert b"Elm Row" not in stored and b"Quite so" not in stored
    assert [trial.erased for trial in workspace.trials.list(3)] == ["redacted"]
    before = ok(tmp_path, "run", "list", "--json").json
    ok(tmp_path, "verify")
    ok(tmp_path, "rebuild")
    assert ok(tmp_path, "run", "list", "--json").json == before


def test_rescoring_opens_no_target_and_counts_the_cases_that_it_leaves_out(tmp_path):
    run_suite(bot_suite(tmp_path, ("a", "wrong"), ("boom", ""), ("c", "C"), ("d", "D")))
    bot_suite(tmp_path, ("a", "A"), ("boom", ""), ("changed", "C"))
    ok(tmp_path, "apply", "suite.json")
    (tmp_path / "bot.py").unlink()
    done = cli(tmp_path, "run", "rescore", "1", "--json")
    assert (done.code, done.json["parent"], done.json["left_out"]) == (1, 1, {"changed": 1, "removed": 1})
    results = ok(tmp_path, "run", "results", "2", "--json").json
    assert [(each["case"], each["outcome"]) for each in results] == [("c1", "passed"), ("c2", "error")]
    assert "ValueError: no" in results[1]["error"]
    assert "Left out: 1 case with changed inputs, 1 case no longer in the suite." in ok(tmp_path, "run", "show").out


def test_a_row_without_a_key_keeps_its_output_when_its_expectation_is_corrected(tmp_path):
    (rows := tmp_path / "rows.csv").write_text("question,expected\na,wrong\nb,B\n")
    workspace = bot_suite(tmp_path, sources=[{"name": "rows", "path": "rows.csv"}])
    assert not run_suite(workspace).passed
    calls(tmp_path)
    rows.write_text("question,expected\na,A\nb,B\n")
    assert workspace.runs.rescore(1).targets[0].passed == 2
    assert run_suite(workspace, reuse=True).targets[0].passed == 2
    assert calls(tmp_path) == []


@pytest.mark.parametrize("rescoring", [False, True])
def test_a_resumed_run_goes_on_taking_earlier_outputs(tmp_path, rescoring):
    with ModelServer(answering) as server:
        workspace = chat_suite(tmp_path, server.url, "abcdefgh")
        run_suite(workspace, concurrency=1)
        chat_suite(tmp_path, server.url, "abcdefgh", evaluators=[judge()])
        ok(tmp_path, "apply", "suite.json")
        server.script[:] = [error(401, "bad key")]
        stopped = workspace.runs.rescore(1) if rescoring else run_suite(workspace, reuse=True, concurrency=1)
        assert stopped.status == "stopped" and stopped.executed < 8
        server.script[:] = [answering]
        asked(server)
        (target,) = Workspace(tmp_path).runs.resume(2).targets
        assert (target.reused, target.cases, set(asked(server))) == (8, 8, {"judge"})
