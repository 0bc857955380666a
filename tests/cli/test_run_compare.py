"""`run compare`."""

import pytest

from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite

PREAMBLE = "Let me think about that for a while. " * 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    cases = [{"old": "yes", "new": "[red]no\x1b[2J", "expected": "yes"} for _ in range(7)]
    cases[1] = {"old": f"{PREAMBLE}Paris. {PREAMBLE}", "new": f"{PREAMBLE}Lyon. {PREAMBLE}"}
    cases[1]["expected"] = cases[1]["old"]
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("old", "new")]
    workspace = write_suite(folder, cases=cases, targets=targets, evaluators=[MATCH])
    run_suite(workspace)
    run_suite(workspace, cases=["c1", "c2", "c3"], iterations=2)
    return folder


def test_the_verdict_comes_first_and_regressions_show_both_outputs_as_text(folder):
    out = ok(folder, "run", "compare", "1:old", "1:new").out
    assert out.splitlines()[1] == "Worse: new passes fewer cases than old, beyond chance (p = 0.0156)."
    assert out.index("same.match") < out.index("Regressed (first 5 of 7)")
    assert any(line.split()[:2] == ["yes", "│"] and "[red]no" in line for line in out.splitlines())
    assert "\x1b" not in out


def test_long_outputs_are_shown_where_they_part(folder):
    out = ok(folder, "run", "compare", "1:old", "1:new", "--limit", "2").out
    assert any("Paris" in line and "Lyon" in line for line in out.splitlines())


def test_an_inconclusive_verdict_says_what_would_settle_it_and_what_was_left_out(folder):
    out = ok(folder, "run", "compare", "1:old", "2:new").out
    assert "Inconclusive: chance alone could explain the changes (p = 0.25)." in out
    assert "about 6 cases in all would settle it" in out
    assert "4 cases only in old in run 1" in out
    assert "only the first is compared" in out


def test_json_has_an_item_for_each_target_in_common_and_cases_on_request(folder):
    assert [each["targets"] for each in ok(folder, "run", "compare", 1, 2, "--json").json] == [["old"] * 2, ["new"] * 2]
    [found] = ok(folder, "run", "compare", "1:new", "1:old", "--json", "--limit", 0).json
    expected = {"paired": 7, "regressed": 0, "improved": 7, "delta": 1, "high": 1, "p_value": 1 / 64}
    assert {key: found[key] for key in expected} == expected
    assert (found["verdict"], len(found["cases"]), found["cases"][0]["second"]["output"]) == ("better", 7, "yes")


def test_an_unknown_run_is_refused(folder):
    result = cli(folder, "run", "compare", 1, 9)
    assert (result.code, result.out) == (2, "")
    assert "There is no run '9'" in result.err
