"""What `run`'s verbs take for a side that is left out, and what they say to a near miss."""

import pytest

from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite


def two_targets(folder):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": "case.expected"}} for name in ("old", "new")]
    return write_suite(folder, cases=[{"expected": "yes"}], targets=targets, evaluators=[MATCH])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    workspace = two_targets(folder := tmp_path_factory.mktemp("shorthand"))
    run_suite(workspace)
    run_suite(workspace)
    return folder


@pytest.mark.parametrize("verb", ["compare", "explain"])
@pytest.mark.parametrize(("given", "meant"), [([], [1, 2]), ([2], [1, 2]), (["2:new"], ["1:new", "2:new"])])
def test_a_side_alone_is_set_against_the_run_before_it(folder, verb, given, meant):
    result = ok(folder, "run", verb, *given, "--json")
    assert result.json == ok(folder, "run", verb, *meant, "--json").json
    assert "Run 2 is set against run 1" in result.err


def test_a_side_alone_is_paired_with_its_baseline_as_the_gate_paired_it(tmp_path):
    workspace = two_targets(tmp_path)
    run_suite(workspace)
    run_suite(workspace, baseline="1:old", targets=["new"])
    run_suite(workspace, baseline="1")
    for side, pairs in ((2, [["old", "new"]]), (3, [["old", "old"], ["new", "new"]])):
        result = ok(tmp_path, "run", "compare", side, "--json")
        assert [each["targets"] for each in result.json] == pairs
        assert f"Run {side} is set against run 1, its baseline." in result.err


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("compare 1", "as in 1:old 1:new."),
        ("export 2 out.md", "run export 2 -o out.md\n"),
        ("export 2 --baseline a.evaltrail", "run export 2 --baseline a.evaltrail -o FILE\n"),
        ("results 2 --failed", "run results 2 --outcome failed\n"),
    ],
)
def test_a_near_miss_is_refused_with_the_line_to_write(folder, typed, hint):
    result = cli(folder, "run", *typed.split())
    assert result.code == 2
    assert hint in result.err


def test_runs_are_listed_as_far_as_they_had_begun(folder):
    def listed(at):
        return [run["run"] for run in ok(folder, "run", "list", "--at", at, "--json").json]

    second = ok(folder, "history", "--json").json[0]["operation"]
    assert [listed(at) for at in ("2001-01-01", second - 1, second)] == [[], [1], [2, 1]]
