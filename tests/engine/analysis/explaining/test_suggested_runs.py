"""What stored results can't tell apart is unattributed, and its commands really settle it."""

import json
import re

import pytest

from support.explaining import cause, change, distance_suite, run, run_suggested_commands, summarize_causes
from support.model_server import ModelServer


def verdict(request):
    """Passes an output with at most as many x's and y's as its condition allows."""
    sent = request.prompt
    allowed, output = re.search(r"at most (\d)", sent)[1], re.search(r"\ba([xy]+)\b", sent)
    return json.dumps({"reason": "counted", "verdict": not output or len(output[1]) <= int(allowed)})


def judging(most):
    return {"connection": "local", "model": "m", "condition": f"It has at most {most} flaws."}


@pytest.fixture
def judged(tmp_path):
    with ModelServer(verdict) as server:
        judge = {"name": "judge", "kind": "judge", "options": judging(0)}
        workspace = distance_suite(
            tmp_path, evaluators=[judge], connections=[{"name": "local", "base_url": server.url}]
        )
        workspace.cases.edit("s", "c4", {"other": "ayyyy"})
        run(workspace)
        yield workspace, server


def change_both(workspace):
    operations = [
        change(workspace.evaluators, "judge", options=judging(2)),
        change(workspace.targets, "bot", inputs={"output": "case.other"}),
    ]
    run(workspace)
    return operations


def test_a_changed_judge_owns_what_it_says_of_the_same_outputs(judged):
    workspace, _ = judged
    edited = change(workspace.evaluators, "judge", options=judging(2))
    run(workspace)
    assert summarize_causes(workspace) == {"evaluators": (40, [edited], ["c1", "c2"])}


def test_a_judge_that_changes_its_mind_is_variation_even_under_a_new_target(judged):
    workspace, server = judged
    workspace.cases.edit("s", "c0", {"other": "a"})
    retargeted = change(workspace.targets, "bot", inputs={"output": "case.other"})
    server.script = ['{"reason": "no", "verdict": false}']
    run(workspace)
    assert summarize_causes(workspace) == {"target": (0, [retargeted], []), "variation": (-20, [], ["c0"])}


def test_a_changed_judge_and_changed_outputs_are_settled_by_a_rescoring(judged):
    workspace, server = judged
    operations, asked = change_both(workspace), len(server.requests)
    assert summarize_causes(workspace) == {"unattributed": (20, operations, ["c0", "c1", "c2", "c3", "c4"])}
    named = "The changes: the changed condition of evaluator 'judge'; the target's new inputs."
    assert cause(workspace, "unattributed").notes[0] == named
    assert len(server.requests) == asked
    assert cause(workspace, "unattributed").commands == ("evaltrail run rescore 1", "evaltrail run explain 1 2")
    assert run_suggested_commands(workspace) == [{"evaluators": 40, "target": -20}]


def test_a_rescoring_under_another_judge_settles_nothing(judged):
    workspace, _ = judged
    change_both(workspace)
    change(workspace.evaluators, "judge", options=judging(4))
    workspace.runs.rescore(1)
    assert summarize_causes(workspace)["unattributed"][0] == 20
    assert run_suggested_commands(workspace) == [{"target": 0}]


def test_backwards_it_is_settled_the_other_way_round(judged):
    workspace, _ = judged
    change_both(workspace)
    assert run_suggested_commands(workspace, 2, 1) == [{"evaluators": 40, "target": -20}]


def test_pruned_outputs_are_settled_from_the_second_run(judged):
    workspace, _ = judged
    change_both(workspace)
    workspace.runs.prune(1, outputs=True)
    assert run_suggested_commands(workspace) == [{"target": -20}, {"evaluators": 40}]
    assert workspace.evaluators.get("s", "judge").options == judging(2)


def test_an_edited_input_under_a_new_target_is_settled_by_a_run_in_between(tmp_path):
    workspace = distance_suite(tmp_path)
    run(workspace)
    workspace.cases.edit("s", "c2", {"output": "a", "other": "a"})
    change(workspace.targets, "bot", inputs={"output": "case.other"})
    run(workspace)
    assert summarize_causes(workspace)["unattributed"][::2] == (20, ["c2"])
    assert run_suggested_commands(workspace) == [{"target": 0}, {"case_edits": 20}]


def test_steps_with_no_pass_rate_between_them_are_unattributed(tmp_path):
    workspace = distance_suite(tmp_path)
    run(workspace)
    removed = workspace.cases.remove("s", *(f"c{n}" for n in range(5))).operation
    added = workspace.cases.add("s", "new", {"expected": "a", "output": "a"}).operation
    run(workspace)
    assert summarize_causes(workspace) == {
        "unattributed": (60, [removed, added], ["c0", "c1", "c2", "c3", "c4", "new"])
    }
    assert cause(workspace, "unattributed").notes[-1].startswith("First give the suite the cases of both runs")
    workspace.history.undo(removed)
    assert run_suggested_commands(workspace) == [{"cases_added": 10}, {"cases_removed": 50}]


def test_no_undo_is_offered_for_an_edit_that_a_run_would_read_from_its_source_again(tmp_path):
    def apply(row):
        (tmp_path / "rows.csv").write_text(f"id,expected,output,other\n{row}\n")
        return distance_suite(tmp_path, cases=[], sources=[{"name": "r", "path": "rows.csv", "key": "id"}])

    run(apply("k,a,axx,axxx"))
    workspace = apply("k,a,ax,a")
    change(workspace.targets, "bot", inputs={"output": "case.other"})
    run(workspace)
    unattributed = cause(workspace, "unattributed")
    assert unattributed.notes[-1].startswith("First take back the cases' edits")
    assert unattributed.commands[0] == "evaltrail run start s"
    apply("k,a,axx,axxx")
    assert run_suggested_commands(workspace) == [{"target": 0}, {"case_edits": 100}]
