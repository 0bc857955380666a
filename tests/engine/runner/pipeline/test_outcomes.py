import pytest

from evaltrail.engine import EvaluatorSpec, Refused, TargetSpec, TrialFilter
from support.model_server import ModelServer, error
from support.projects import MATCH, run_suite, write_suite

SHOUT = """
    def answer(word):
        if word == "boom":
            raise ValueError("no such word")
        return word.upper()
"""
WORDS = [{"word": "a", "expected": "A"}, {"word": "boom", "expected": "BOOM"}, {"word": "c", "expected": "x"}]


def chat_suite(folder, server, **suite):
    target = {"name": "bot", "kind": "chat", "options": {"connection": "local", "model": "m", "prompt": "{word}"}}
    return write_suite(folder, connections=[{"name": "local", "base_url": server.url}], targets=[target], **suite)


def test_a_target_that_raises_costs_that_trial_and_the_next_keeps_its_own_output(tmp_path):
    workspace = write_suite(tmp_path, SHOUT, cases=WORDS, evaluators=[MATCH])
    run = run_suite(workspace)
    trials = list(workspace.trials.list(run.run))
    assert [(each.outcome, each.output) for each in trials] == [("passed", "A"), ("error", None), ("failed", "C")]
    assert "no such word" in trials[1].error
    (bot,) = run.targets
    assert (run.status, run.passed, bot.pass_rate) == ("completed", False, pytest.approx(1 / 3))
    assert (bot.metrics["same.match"].scored, bot.metrics["same.match"].errors) == (2, 1)
    assert workspace.verify().ok


def test_trials_are_listed_failures_first_and_can_be_filtered(tmp_path):
    workspace = write_suite(tmp_path, SHOUT, cases=WORDS, evaluators=[MATCH])
    run_suite(workspace)
    page = workspace.trials.page("latest", 0, 10)
    assert [trial.case for trial in page] == ["c3", "c2", "c1"]
    assert [workspace.trials.index_of(1, trial.key) for trial in page] == [0, 1, 2]
    for offset, limit in [(offset, limit) for offset in range(5) for limit in (1, 2)]:
        assert workspace.trials.page(1, offset, limit) == page[offset : offset + limit]
    for only, names in [
        (TrialFilter(outcomes=("error", "passed")), ["c2", "c1"]),
        (TrialFilter(text="such WORD"), ["c2"]),
        (TrialFilter(text="%"), []),
        (TrialFilter(case="c1", target="bot"), ["c1"]),
    ]:
        assert [trial.case for trial in workspace.trials.page(1, 0, 10, only)] == names
        assert workspace.trials.count(1, only) == len(names)
    assert workspace.trials.index_of(1, page[0].key, TrialFilter(case="c1")) is None


def test_an_endpoints_refusal_is_an_error_and_its_text_is_not_scored(tmp_path):
    busy = {"name": "word", "kind": "keywords", "options": {"keywords": ["busy"]}}
    with ModelServer(error(503, "server busy", Retry_After="0")) as server:
        workspace = chat_suite(tmp_path, server, cases=[{"word": "a"}], evaluators=[busy])
        run = run_suite(workspace, timeout=1)
    (trial,) = workspace.trials.list(1)
    assert (trial.outcome, trial.metrics, run.passed) == ("error", {}, False)
    assert workspace.trials.get(1, trial.key).trace["calls"][0]["status"] == 503


def test_each_iteration_is_a_call_of_its_own_and_the_case_is_the_unit(tmp_path):
    with ModelServer("1", "2", "3") as server:
        workspace = chat_suite(tmp_path, server, cases=[{"word": "a", "expected": "2"}], evaluators=[MATCH])
        (bot,) = run_suite(workspace, iterations=3).targets
    assert sorted(trial.output for trial in workspace.trials.list(1)) == ["1", "2", "3"]
    assert (bot.cases, bot.failed, bot.metrics["same.match"].mean) == (1, 1, pytest.approx(1 / 3))


def test_an_evaluators_errors_are_counted_beside_its_mean_and_fail_the_gate(tmp_path):
    code = "def answer(n):\n    return n\ndef grade(output):\n    return 0.9 / (output == 1)\n"
    grade = {"name": "grade", "kind": "python", "options": {"function": "bot.py:grade"}}
    gate = {"metrics": {"grade.score": {"at_least": 0.5}}}
    run = run_suite(write_suite(tmp_path, code, cases=[{"n": n} for n in range(5)], evaluators=[grade], gate=gate))
    metric = run.targets[0].metrics["grade.score"]
    assert (metric.mean, metric.scored, metric.errors, run.passed) == (0.9, 1, 4, False)


def test_a_skipped_evaluator_decides_nothing(tmp_path):
    cases = [{"output": "a", "expected": "a"}, {"output": "b"}, {"output": "c", "expected": ""}]
    run = run_suite(write_suite(tmp_path, cases=cases, evaluators=[MATCH | {"when": "case.expected"}]))
    metric = run.targets[0].metrics["same.match"]
    assert (metric.scored, metric.skipped, metric.errors, run.targets[0].unscored, run.passed) == (1, 2, 0, 2, True)


def test_a_suite_without_evaluators_runs_and_judges_nothing(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    run = run_suite(workspace)
    assert (run.passed, run.targets[0].pass_rate, run.targets[0].unscored) == (None, None, 1)
    assert [trial.output for trial in workspace.trials.list(1)] == ["a"]


def test_a_run_takes_the_chosen_targets_and_cases_each_with_its_own_evaluators(tmp_path):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in "abc"]
    cases = [{"a": "1", "b": "2", "c": "3", "expected": "1"}] * 3
    workspace = write_suite(tmp_path, cases=cases, targets=targets, evaluators=[MATCH | {"targets": ["a", "b"]}])
    run_suite(workspace, targets=["c", "a"], cases=["c3", "c1"])
    assert [(trial.case, trial.target, trial.outcome) for trial in workspace.trials.list(1)] == [
        (case, *rest) for case in ("c1", "c3") for rest in (("a", "passed"), ("c", "unscored"))
    ]


def test_an_agents_messages_become_the_traces(tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    target = {"name": "t", "kind": "recorded", "inputs": {"output": "case.output"}, "messages": "output.steps"}
    cases = [{"output": {"steps": [{"role": "assistant", "tool_calls": [call]}]}}, {"output": {}}]
    tools = {"name": "tools", "kind": "tool_calls", "options": {"expected": ["search"]}}
    workspace = write_suite(tmp_path, cases=cases, targets=[target], evaluators=[tools])
    run_suite(workspace)
    assert [trial.outcome for trial in workspace.trials.list(1)] == ["passed", "failed"]


def test_later_edits_never_change_a_run(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a", "expected": "b"}], evaluators=[MATCH])
    before, (trial,) = run_suite(workspace), workspace.trials.list(1)
    detail = workspace.trials.get(1, trial.key)
    assert detail.checks[0].inputs == {"actual": "a", "expected": "b"}
    workspace.cases.edit("s", "c1", {"expected": "a"}, new_name="other")
    workspace.evaluators.remove("s", "same")
    assert (workspace.runs.get(1), workspace.trials.get(1, trial.key)) == (before, detail)


def test_a_changed_prompt_file_is_an_edit_before_the_run(tmp_path):
    (tmp_path / "prompt.txt").write_text("one {word}")
    with ModelServer() as server:
        workspace = chat_suite(tmp_path, server, cases=[{"word": "a"}])
        workspace.suites.apply("suite.json")
        spec = workspace.targets.get("s", "bot")
        workspace.targets.edit("s", "bot", spec.changed(options=spec.options | {"prompt": {"$file": "prompt.txt"}}))
        (tmp_path / "prompt.txt").write_text("two {word}")
        workspace.runs.start("s")
    assert [trial.output for trial in workspace.trials.list(1)] == ["two a"]
    assert workspace.history.list()[1].summary == "edited target bot"


@pytest.mark.parametrize(
    ("suite", "options", "said"),
    [
        ({"cases": [{"other": "a"}], "code": SHOUT}, {}, "Nothing feeds the parameter 'word'"),
        ({"cases": [{"word": "a"}], "code": "def answer(:"}, {}, "can't be loaded"),
        ({"cases": [{"output": "a"}], "targets": []}, {}, "no targets"),
        ({"columns": {"output": "string"}}, {}, "no cases"),
        ({"cases": [{"output": "a"}]}, {"targets": ["bit"]}, "Did you mean 'bot'"),
        ({"cases": [{"output": "a"}]}, {"cases": ["c2"]}, "no case named 'c2'"),
        (
            {"cases": [{"output": "a", "e": {"x": 1}}], "evaluators": [MATCH | {"inputs": {"expected": "case.e.y"}}]},
            {},
            "case.e.y, which no case has",
        ),
    ],
)
def test_a_run_that_cannot_work_is_refused_with_nothing_written(tmp_path, suite, options, said):
    with pytest.raises(Refused, match=said):
        run_suite(write_suite(tmp_path, **suite), **options)
    assert not list(tmp_path.glob(".evaltrail*"))


def test_a_draft_is_tried_on_one_case_and_nothing_is_recorded(tmp_path):
    workspace = write_suite(tmp_path, SHOUT, cases=WORDS, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    head = workspace.verify().head
    assert workspace.trials.try_one("s", "bot", "c3").trial.outcome == "failed"
    short = EvaluatorSpec(name="short", kind="string_length", options={"max": 1})
    assert workspace.trials.try_one("s", draft=short).trial.metrics == {"short.match": True}
    echo = TargetSpec(name="bot", kind="recorded", inputs={"output": "case.word"})
    assert workspace.trials.try_one("s", draft=echo, replacing="bot").trial.output == "a"
    assert workspace.verify().head == head
