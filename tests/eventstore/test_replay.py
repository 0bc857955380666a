import pytest

from evaltrail.engine import RunOptions
from support.histories import History, make_runnable, projections, small_suite, sql, state


@pytest.mark.parametrize("seed", range(12))
def test_replay_equals_the_live_projections_and_the_past_stays_as_it_was(tmp_path, seed):
    history, past = History(tmp_path, seed), {}
    workspace = history.workspace
    for _ in range(90):
        history.step()
        now = state(workspace)
        # No new operation, no new state: a refusal leaves nothing behind.
        assert past.setdefault(workspace.history.latest(), now) == now
    live, runs, story = projections(workspace), workspace.runs.list(), workspace.history.list()
    assert len(past) > 20 and live["trials"], "this seed no longer makes a history worth testing"
    assert workspace.verify().ok
    workspace.rebuild()
    assert projections(workspace) == live
    assert (workspace.runs.list(), workspace.history.list()) == (runs, story)
    assert {operation: state(workspace, at=operation) for operation in past} == past


def test_replay_equals_the_live_projections_across_its_pages(tmp_path):
    workspace = make_runnable(small_suite(tmp_path))
    run = workspace.runs.start("s", RunOptions(iterations=130))
    assert (run.scored, run.targets[0].pass_rate) == (260, 0.5)
    found = workspace.verify()
    assert found.ok and found.events > 500


def test_scores_replay_without_the_erasable_parts_of_cases_and_trials(tmp_path):
    workspace = make_runnable(small_suite(tmp_path))
    run = workspace.runs.start("s")
    erase = "content = null, content_salt = null, trace = null, trace_salt = null"
    sql(workspace, f"update events set {erase} where type like 'Case%' or type like 'Trial%'")
    workspace.rebuild()
    assert workspace.runs.get(1) == run
    assert [trial.outcome for trial in workspace.trials.list(1)] == ["passed", "failed"]
    assert "lost its content" in workspace.verify().problem
