"""`--baseline`: a worse run fails the gate, for good."""

import pytest

from evaltrail.engine import Refused, RescoreOptions, RunOptions, Workspace
from support.cli import cli, ok
from support.model_server import ModelServer
from support.projects import MATCH, run_suite, write_suite

WORSE = "worse than the baseline (8 regressed and 0 improved of 20 paired cases, p = 0.00781)"


def recorded(name, column="output"):
    return {"name": name, "kind": "recorded", "inputs": {"output": f"case.{column}"}}


def with_wrong(folder, wrong, **more):
    """A gate that any pass rate meets, so that only the baseline can fail it."""
    folder.mkdir(exist_ok=True)
    cases = [{"expected": "a", "output": "b" if n < wrong else "a"} for n in range(20)]
    return write_suite(folder, **{"cases": cases, "evaluators": [MATCH], "gate": {"min_pass_rate": 0}} | more)


def test_only_a_worse_verdict_fails_the_gate_and_every_summary_says_why(tmp_path):
    run_suite(with_wrong(tmp_path, 0))
    slightly = run_suite(with_wrong(tmp_path, 5), baseline="1")
    assert (slightly.passed, slightly.baseline.verdicts["bot"].verdict) == (True, "inconclusive")
    with_wrong(tmp_path, 8)
    result = cli(tmp_path, "run", "start", "suite.json", "--baseline", "1")
    assert result.code == 1
    assert WORSE in " ".join(result.out.split())
    shown = ok(tmp_path, "run", "show", "--json").json
    assert (shown["passed"], shown["baseline"]["run"], shown["baseline"]["verdicts"]["bot"]["delta"]) == (
        False,
        1,
        -0.4,
    )
    for ending in ("xml", "md", "html"):
        ok(tmp_path, "run", "export", 3, "-o", f"run.{ending}")
        assert WORSE in (tmp_path / f"run.{ending}").read_text()
    better = run_suite(with_wrong(tmp_path, 0), baseline="latest")
    assert (better.passed, better.baseline.run, better.baseline.verdicts["bot"].verdict) == (True, 3, "better")


def test_a_bundle_is_a_baseline_and_the_verdict_outlives_it(tmp_path):
    main = with_wrong(tmp_path / "main", 0)
    main.runs.export(run_suite(main).run, "../main.evaltrail")
    branch, bundle = with_wrong(tmp_path / "branch", 8), "../main.evaltrail"
    branch.runs.estimate("suite.json", RunOptions(baseline=bundle))
    assert not (tmp_path / "branch" / ".evaltrail").exists()
    run = run_suite(branch, baseline=bundle)
    assert (run.run, run.baseline.run, run.targets[0].gate_failures) == (2, 1, (WORSE,))

    branch.runs.prune(1, outputs=True)
    branch.runs.delete(1)
    ok(tmp_path / "branch", "rebuild")
    branch.runs.export(2, "../branch.evaltrail")
    third = Workspace(tmp_path, search=False)
    third.runs.import_bundle("branch.evaltrail")
    for later in (branch.runs.get(2), third.runs.get(1)):
        assert (later.passed, later.baseline.run, later.baseline.verdicts) == (False, None, run.baseline.verdicts)
    ok(tmp_path / "branch", "run", "export", 2, "-o", "run.md")
    main.runs.import_bundle("../branch.evaltrail")
    assert main.runs.get(2).baseline.run == 1


def test_a_resumed_run_keeps_its_baseline_and_a_variant_meets_the_target_that_it_varies(tmp_path):
    with ModelServer(lambda request: "a" if request.body["model"] == "good" else "b") as server:
        target = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "good", "prompt": "{output}"}}
        connection = {"name": "c", "base_url": server.url, "prices": {"bad": {"input": 10, "output": 10}}}
        workspace = with_wrong(tmp_path, 0, targets=[target], connections=[connection])
        run_suite(workspace)
        stopped = run_suite(workspace, baseline="1", vary=["model=bad"], max_cost=0.0002, concurrency=1)
        assert (stopped.status, stopped.passed, stopped.baseline.verdicts) == ("stopped", None, {})
        with pytest.raises(Refused, match="Run 2 is not complete"):
            run_suite(workspace, baseline="latest")
        workspace.runs.delete(1)
        assert cli(tmp_path, "run", "resume", 2, "--max-cost", "none").code == 1
    assert workspace.runs.get(2).baseline.verdicts["bot/model=bad"].regressed == 20


def test_a_target_without_a_counterpart_is_named_unless_one_is_chosen_for_all(tmp_path):
    run_suite(with_wrong(tmp_path, 0))
    workspace = with_wrong(tmp_path, 8, targets=[recorded("bot", "expected"), recorded("new")])
    assert "new: not compared" in ok(tmp_path, "run", "start", "suite.json", "--baseline", 1).out
    assert [target.gate for target in run_suite(workspace, baseline="1:bot").targets] == [True, False]
    assert workspace.runs.rescore(2, RescoreOptions(baseline="1:bot")).passed is False


@pytest.mark.parametrize(
    ("baseline", "changes", "said"),
    [
        ("7", {}, "There is no run '7'"),
        ("1:robot", {}, "no target in run 1 named 'robot'"),
        ("gone.evaltrail", {}, "gone.evaltrail"),
        ("1", {"name": "t", "targets": [recorded("new")]}, "no target in common"),
        (
            "1",
            {"name": "t", "cases": [{"name": "x", "values": {"output": "a", "expected": "a"}}]},
            "none of this run's",
        ),
        ("latest", {"name": "t"}, "'t' has no runs yet"),
    ],
)
def test_a_baseline_that_cannot_be_compared_is_refused_before_the_run(tmp_path, baseline, changes, said):
    run_suite(with_wrong(tmp_path, 0))
    workspace = with_wrong(tmp_path, 0, **changes)
    for ask in (workspace.runs.start, workspace.runs.estimate):
        with pytest.raises(Refused, match=said):
            ask("suite.json", RunOptions(baseline=baseline))
    assert workspace.runs.count() == 1


def test_nothing_to_pair_is_never_a_pass(tmp_path):
    run_suite(with_wrong(tmp_path, 0))
    workspace = with_wrong(tmp_path, 0, evaluators=[], gate={})
    run = run_suite(workspace, baseline="1")
    assert (run.passed, run.baseline.verdicts["bot"].paired) == (False, 0)
    with pytest.raises(Refused, match="No case passed or failed for 'bot' in run 2"):
        run_suite(workspace, baseline="2")
