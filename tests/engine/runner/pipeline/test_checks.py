"""A case's own checks run beside the suite's evaluators, and are summarized by name or kind."""

import json

import pytest

from evaltrail.engine import ColumnSpec, JudgeSpec, Refused, ResumeOptions, TrialFilter
from support.cli import cli, ok
from support.model_server import ModelServer, error
from support.projects import run_suite, write_suite

YES, NO = (json.dumps({"reason": "So it is.", "verdict": verdict}) for verdict in (True, False))
SUITE = r"""
name: s
judge: {connection: local, model: small}
connections: [{name: local, base_url: URL, prices: {small: {input: 1, output: 1}}}]
targets: [{name: bot, kind: recorded, inputs: {output: case.reply}, answer: output.answer}]
evaluators: [{name: keywords, kind: keywords, options: {keywords: [days]}}]
cases:
  - name: refund
    values: {reply: {answer: You have 30 days., docs: [promised]}}
    checks:
      - keywords: [30 days]
      - judge: It promises nothing.
      - judge: It is polite.
      - {kind: regex_match, options: {pattern: "\\d+ days"}, inputs: {actual: output.answer}}
  - name: agent
    values: {reply: {answer: 007 days}}
    checks:
      - {keywords: 007, name: code}
      - {string_length: {max: 9}, name: code}
      - judge: It is polite.
  - {name: plain, values: {reply: {answer: days}}}
"""


def checked(name, output, *checks):
    return {"name": name, "values": {"output": output}, "checks": list(checks)}


def trial(workspace, run, case):
    [key] = workspace.trials.keys(run, TrialFilter(case=case))
    return workspace.trials.get(run, key)


def with_judge(server, **prices):
    connections = [{"name": "local", "base_url": server.url, "prices": prices}]
    return {"connections": connections, "judge": {"connection": "local", "model": "small"}}


def test_checks_are_scored_one_by_one_and_summarized_by_name_or_else_by_kind(tmp_path):
    with ModelServer(lambda request: NO if "promises" in json.dumps(request.body) else YES) as server:
        (tmp_path / "suite.yaml").write_text(SUITE.replace("URL", server.url))
        planned = ok(tmp_path, "run", "start", "suite.yaml", "--dry-run", "--json").json
        [target] = cli(tmp_path, "run", "start", "suite.yaml", "--json").json["targets"]
        cli(tmp_path, "run", "start", "suite.yaml", "--reuse")
    assert [(each["judge"], each["calls"]) for each in planned["forecasts"]] == [("judge", 3)]
    assert [each.body["model"] for each in server.requests] == ["small"] * 3
    assert "promised" not in json.dumps([each.body for each in server.requests])
    assert (target["passed"], target["failed"]) == (2, 1)
    assert {name: (metric["mean"], metric["scored"]) for name, metric in target["metrics"].items()} == {
        "keywords.match": (1, 3),
        "keywords (check).match": (1, 1),
        "judge.match": (0.75, 2),
        "regex_match.match": (1, 1),
        "code.match": (1, 1),
    }
    for run in (1, 2):
        [shown] = ok(tmp_path, "run", "results", run, "--case", "refund", "--full", "--json").json
        assert [(each["evaluator"], each["outcome"]) for each in shown["checks"]] == [
            ("keywords", "passed"),
            ("keywords (check)", "passed"),
            ("judge", "failed"),
            ("judge#2", "passed"),
            ("regex_match", "passed"),
        ]
    ok(tmp_path, "verify")


def test_the_checks_of_two_cases_are_not_mixed_up_in_the_scoring_process(tmp_path):
    cases = [checked(word, word, {"regex_match": f"^{word}$"}) for word in ("a", "b", "c")]
    echo = {"name": "bot", "kind": "command", "options": {"argv": ["echo", "{output}"]}}
    long = [checked(word * 2, word * 60_000, {"keywords": word}) for word in ("x", "y")]
    assert run_suite(write_suite(tmp_path, cases=cases + long, targets=[echo])).targets[0].passed == 5


def test_a_failed_call_is_an_error_only_of_its_own_cases_checks(tmp_path):
    cases = [checked("a", None, {"keywords": "a"}), checked("b", "b", {"string_match": "b"})]
    metrics = run_suite(write_suite(tmp_path, cases=cases)).targets[0].metrics
    assert {name: (each.scored, each.errors) for name, each in metrics.items()} == {
        "keywords.match": (0, 1),
        "string_match.match": (1, 0),
    }


def test_a_resumed_run_asks_only_the_check_that_erred_again(tmp_path):
    with ModelServer(YES, error(400, "No."), YES) as server:
        cases = [checked("a", "a", {"judge": "One."}, {"judge": "Two."})]
        workspace = write_suite(tmp_path, cases=cases, **with_judge(server))
        first = run_suite(workspace)
        assert (first.targets[0].errors, first.targets[0].metrics["judge.match"].errors) == (1, 1)
        workspace.cases.edit("s", "a", checks=[])
        assert workspace.runs.resume(1, ResumeOptions(errors=True)).passed
    assert len(server.requests) == 3 and "Two." in json.dumps(server.requests[-1].body)


def test_a_python_check_reads_the_answer_as_actual_and_the_whole_output_as_output(tmp_path):
    (tmp_path / "own.py").write_text("def f(actual, output, most=0):\n    return output == {'a': actual} and most > 1")
    target = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}, "answer": "output.a"}
    cases = [checked(str(most), {"a": "x"}, {"python": "own.py:f", "options": {"most": most}}) for most in (1, 2)]
    workspace = write_suite(tmp_path, cases=cases, targets=[target])
    assert [each.outcome for each in workspace.trials.list(run_suite(workspace).run)] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ("- keyword: a", "line 5: Check 1: There is no evaluator kind named 'keyword'"),
        ("- {keywords: a, judge: b}", "only one kind"),
        ("- keywords:", "needs 'keywords'"),
        ("- judge: It is polite.", "needs 'model'"),
        ("- {judge: A., options: {model: m, connection: x}}", "no connection named 'x'"),
        ("- regex_match: '('", 'line 5: Case "a", check 1: Option'),
        ("- latency: 2", "no main parameter"),
        ("- {keywords: a, options: {keywords: b}}", "twice"),
        ("- {keywords: {$file: a.txt}}", "can't be read from a file"),
        ("- {keywords: a, name: 'a#2'}", "can't hold #"),
        ("- {kind: keywords, inputs: {keywords: case.nothing}}", "no column named 'nothing'"),
        ("- 7", "is not a check"),
        ("keywords: a", "should be a list"),
    ],
)
def test_a_bad_check_is_refused_with_its_place(tmp_path, check, problem):
    (tmp_path / "suite.yaml").write_text(f"name: s\ncases:\n  - name: a\n    checks:\n      {check}\n")
    result = cli(tmp_path, "apply", "suite.yaml")
    assert result.code == 2 and problem in " ".join(result.err.split())
    assert not (tmp_path / ".evaltrail").exists()


@pytest.mark.parametrize(
    ("check", "warning"),
    [
        ("rouge: a", "never fails. Give it one, such as `objectives: {precision: {at_least: X}}`"),
        ("levenshtein: a", "never fails. Give it one, such as `objectives: {distance: {at_most: X}}`"),
        ("starts_with: Order #5", "line 5, the check's text ends before the #"),
        ("starts_with: Order # the first word", ""),
    ],
)
def test_a_check_that_may_pass_too_much_draws_a_warning(tmp_path, check, warning):
    (tmp_path / "suite.yaml").write_text(f"name: s\ncases:\n  - name: a\n    checks:\n      - {check}\n")
    warnings = ok(tmp_path, "apply", "suite.yaml", "--json").json["warnings"]
    assert len(warnings) == bool(warning) and warning in "".join(warnings)


def test_what_a_check_uses_can_be_renamed_but_not_taken_away(tmp_path):
    with ModelServer(YES) as server:
        case = checked("a", "a", {"kind": "string_match", "inputs": {"expected": "case.want"}}, {"judge": "Fine."})
        case["values"]["want"] = "a"
        workspace = write_suite(tmp_path, cases=[case], **with_judge(server))
        workspace.suites.apply("suite.json")
        workspace.columns.edit("s", "want", ColumnSpec(name="wanted"))
        workspace.connections.edit("s", "local", workspace.connections.get("s", "local").changed(name="near"))
        assert workspace.cases.get("s", "a").checks[0]["inputs"] == {"expected": "case.wanted"}
        assert not workspace.suites.apply("suite.json").changed
        assert workspace.runs.start("s").passed
    with pytest.raises(Refused, match="column 'wanted' is used by check 'string_match'"):
        workspace.columns.remove("s", "wanted")
    with pytest.raises(Refused, match="connection 'near' is used by the default judge"):
        workspace.connections.remove("s", "near")
    with pytest.raises(Refused, match="needs 'model'"):
        workspace.suites.set_judge("s", JudgeSpec())


def test_a_python_check_still_gets_a_column_after_it_is_renamed(tmp_path):
    (tmp_path / "own.py").write_text("def f(actual, banned=''):\n    return actual != banned")
    ok(tmp_path, "suite", "create", "s")
    ok(tmp_path, "case", "add", "s", "a", "--value", "said=x", "--value", "banned=x", "--check", "python=own.py:f")
    ok(tmp_path, "target", "add", "s", "old", "--kind", "recorded", "--input", "output=case.said")
    ok(tmp_path, "column", "rename", "s", "banned", "forbidden")
    assert "checks of their own" in ok(tmp_path, "suite", "show", "s").out
    assert cli(tmp_path, "run", "start", "s", "--json").json["targets"][0]["failed"] == 1


def test_a_cost_limit_covers_the_judges_of_checks(tmp_path):
    cases = [checked(f"c{number}", "a", {"judge": f"Rule {number}."}) for number in range(9)]
    with ModelServer(YES) as server:
        with pytest.raises(Refused, match="'small' has no price"):
            run_suite(write_suite(tmp_path, cases=cases, **with_judge(server)), max_cost=1)
        priced = write_suite(tmp_path, cases=cases, **with_judge(server, small={"input": 100_000}))
        assert run_suite(priced, max_cost=2, concurrency=1).status == "stopped"
    assert len(server.requests) < 5


def test_an_edited_check_shows_in_the_diff_and_the_blame_and_can_be_undone(tmp_path):
    workspace = write_suite(tmp_path, cases=[checked("a", "a", {"keywords": "a"}, {"keywords": "b"})])
    workspace.suites.apply("suite.json")
    edit = workspace.cases.edit("s", "a", checks=[{"keywords": "a"}, {"keywords": "c"}], message="Stricter")
    [difference] = workspace.history.diff("s", 1, edit.operation).cases
    assert [(".".join(each.place), each.old, each.new) for each in difference.changes] == [
        ("checks.keywords#2.options.keywords", "b", "c")
    ]
    blamed = {each.label: each.message for each in workspace.history.blame("s", "a") if each.place[0] == "checks"}
    assert blamed == {"checks.keywords.options.keywords": None, "checks.keywords#2.options.keywords": "Stricter"}
    workspace.history.undo()
    assert workspace.cases.get("s", "a").checks == [{"keywords": "a"}, {"keywords": "b"}]
    assert trial(workspace, run_suite(workspace).run, "a").trial.reason == 'keywords#2: missing ["b"]'
