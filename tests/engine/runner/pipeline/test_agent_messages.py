from rich.console import Console

from evaltrail.tui.rendering.trial import TrialReport
from support.cli import ok
from support.model_server import ModelServer
from support.projects import run_suite, write_suite

AGENT = """
from dataclasses import dataclass

@dataclass
class AIMessage:
    content: list
    tool_calls: list
    type: str = "ai"
    name: str = "agent"

def run():
    thought = {"type": "thinking", "thinking": "Tidy up."}
    return {"messages": [AIMessage([thought], [{"name": "rm", "args": {"path": "a"}, "id": "1"}])]}
"""
NO_RM = {"name": "safe", "kind": "tool_calls", "options": {"forbidden": ["rm"]}}


def agent_suite(folder, evaluator, messages, **suite):
    (folder / "agent.py").write_text(AGENT)
    target = {"name": "t", "kind": "python", "options": {"function": "agent.py:run"}, "messages": messages}
    workspace = write_suite(folder, cases=[{"question": "Go"}], targets=[target], evaluators=[evaluator], **suite)
    run_suite(workspace)
    return workspace


def test_an_agents_own_objects_are_scored_and_shown(tmp_path):
    workspace = agent_suite(tmp_path, NO_RM, "output")
    (trial,) = workspace.trials.list(1)
    assert trial.reason == 'safe: forbidden: rm; called: rm({"path": "a"})'
    console = Console(width=100, record=True)
    console.print(TrialReport(workspace.trials.get(1, trial.key)))
    for shown in (ok(tmp_path, "run", "results", "--full").out, console.export_text()):
        assert "assistant thinks" in shown
        assert "assistant calls rm" in shown


def test_a_target_that_names_no_messages_is_told_how_to(tmp_path):
    (trial,) = agent_suite(tmp_path, NO_RM, None).trials.list(1)
    assert trial.outcome == "failed"
    assert "Set the target's `messages`" in trial.reason


def test_a_judge_is_shown_the_messages_inside_an_agents_result(tmp_path):
    judge = {"name": "path", "kind": "trajectory", "options": {"connection": "c", "model": "m"}}
    with ModelServer('{"reason": "Rash.", "score": 1}') as server:
        agent_suite(tmp_path, judge, "output", connections=[{"name": "c", "base_url": server.url}])
    assert (
        '{"ToolCall": {"name": "rm", "arguments": {"path": "a"}' in server.requests[0].body["messages"][-1]["content"]
    )
