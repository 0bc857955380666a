"""What was stored with spans, conversations and a simulated user."""

from evaltrail.engine import Workspace
from support.formats import FORMATS, stored_log


def check_run(workspace, run):
    [summary] = workspace.runs.get(run).targets
    assert (summary.pass_hat_k, summary.gate) == ([0, 0], False)
    assert summary.user_usage.input_tokens == 40
    detail = workspace.trials.get(run, workspace.trials.keys(run)[0])
    assert [(check.turn, check.outcome) for check in detail.checks] == [(1, "passed"), (2, "failed")]
    assert [(span["turn"], span["tool"]) for span in detail.trace["spans"]] == [(1, "find"), (2, "find"), (3, "find")]
    assert detail.trace["ended"] == "max_turns"
    assert workspace.verify().ok


def test_the_log_keeps_its_conversations_and_spans(tmp_path):
    with stored_log(tmp_path, "1.3") as workspace:
        workspace.rebuild()
        assert workspace.targets.get("talks", "agent").conversation.user.goal == "Get a refund."
        check_run(workspace, "talks@latest")


def test_the_bundle_imports_with_its_conversations_and_spans(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.runs.import_bundle(FORMATS / "1.3" / "talks.evaltrail")
        check_run(workspace, 1)
