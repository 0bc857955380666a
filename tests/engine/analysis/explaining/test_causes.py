"""Each kind of edit is its own cause. Of `ladder`'s five cases, c0 and c1 pass at first."""

import random
import sys
from fractions import Fraction

import pytest

from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.results.explaining import wording
from evaltrail.domain.results.explaining.explanation import CAUSES
from evaltrail.engine import EvaluatorSpec, Refused, Workspace
from support.cli import ok
from support.explaining import cause, change, distance_suite, run, summarize_causes
from support.histories import History
from support.model_server import ModelServer
from support.projects import close

LENGTH = {"name": "short", "kind": "string_length", "options": {"max": 1}}


def loosen(workspace, at_most, message=None):
    return change(workspace.evaluators, "close", message, objectives={"distance": {"at_most": at_most}})


@pytest.fixture
def workspace(tmp_path):
    made = distance_suite(tmp_path)
    run(made)
    return made


def test_many_edits_are_split_in_order_and_read_as_a_sentence(workspace):
    removed = workspace.cases.remove("s", "c0").operation
    loosened = loosen(workspace, 3, "too strict")
    edited = workspace.cases.edit("s", "c2", {"expected": "zzzzzz"}).operation
    retargeted = change(workspace.targets, "bot", inputs={"output": "case.other"})
    added = workspace.cases.add("s", "new", {"expected": "a", "other": "zzzzzz"}).operation
    run(workspace)
    assert list(summarize_causes(workspace).items()) == [
        ("cases_removed", (-15, [removed], ["c0"])),
        ("objectives", (50, [loosened], ["c1", "c2"])),
        ("case_edits", (-25, [edited], ["c2"])),
        ("target", (25, [retargeted], ["c1", "c3", "c4"])),
        ("cases_added", (-15, [added], ["new"])),
    ]
    shown = ok(workspace.root, "run", "explain", 1, 2).out
    assert shown.startswith("bot: 40% in run 1, 60% in run 2\n+20 points: +25 from the target's new inputs")
    assert "(operation 6), −15 from 1 removed case (operation 3), " in shown
    assert "+50 from a looser threshold on close.distance (operation 4, 'too strict')" in shown
    [item] = ok(workspace.root, "run", "explain", 1, 2, "--json").json
    assert (item["targets"], item["change"]) == (["bot", "bot"], 0.2)
    assert item["causes"][1].items() >= {"cause": "objectives", "effect": 0.5, "operations": [loosened]}.items()


def test_a_built_in_evaluator_is_applied_to_the_other_run_s_outputs(workspace):
    added = workspace.evaluators.add("s", EvaluatorSpec.parse(LENGTH)).operation
    retargeted = change(workspace.targets, "bot", inputs={"output": "case.other"})
    run(workspace)
    moved = ["c0", "c1", "c3", "c4"]
    assert summarize_causes(workspace) == {"evaluators": (-20, [added], ["c3"]), "target": (0, [retargeted], moved)}
    listed = cause(workspace, "target").cases()
    assert [(each.case, each.what_if) for each in listed] == [(name, name == "c3") for name in moved]


def test_an_objective_on_a_metric_that_the_first_run_lacks_goes_with_its_evaluator(workspace):
    replaced = change(workspace.evaluators, "close", kind="string_match", objectives={"match": True})
    run(workspace)
    assert summarize_causes(workspace) == {"evaluators": (-20, [replaced], ["c1"])}


def test_an_edited_input_owns_the_output_that_follows(workspace):
    edited = workspace.cases.edit("s", "c3", {"output": "a"}).operation
    workspace.cases.edit("s", "c3", {"other": "read by nothing"}, new_name="renamed")
    run(workspace)
    assert summarize_causes(workspace) == {"case_edits": (20, [edited], ["renamed"])}


def test_renames_and_undone_edits_are_no_change(workspace):
    change(workspace.targets, "bot", name="robot")
    change(workspace.evaluators, "close", name="near")
    change(workspace.columns, "expected", name="wanted")
    workspace.history.undo(workspace.cases.remove("s", "c0").operation)
    workspace.history.undo(workspace.cases.edit("s", "c1", {"output": "zzz"}).operation)
    run(workspace)
    assert summarize_causes(workspace) == {}
    assert "No change" in ok(workspace.root, "run", "explain", 1, 2).out


def test_only_the_operations_that_led_to_a_setting_are_named(workspace):
    kept = loosen(workspace, 2)
    workspace.history.undo(loosen(workspace, 4))
    run(workspace)
    assert summarize_causes(workspace) == {"objectives": (20, [kept], ["c2"])}
    assert summarize_causes(workspace, 2, 1) == {"objectives": (-20, [kept], ["c2"])}
    assert cause(workspace, "objectives", 2, 1).what == "a stricter threshold on close.distance"


def test_a_rescoring_is_not_blamed_on_a_target_that_it_never_called(workspace):
    retargeted = change(workspace.targets, "bot", inputs={"output": "case.other"})
    loosened = loosen(workspace, 0)
    workspace.runs.rescore(1)
    run(workspace)
    assert summarize_causes(workspace) == {"objectives": (-20, [loosened], ["c1"])}
    assert summarize_causes(workspace, 2, 3) == {"target": (0, [retargeted], ["c0", "c4"])}


def test_cases_that_were_not_chosen_have_no_operation(workspace):
    run(workspace, cases=["c0", "c4"])
    assert summarize_causes(workspace) == {"cases_removed": (10, [], ["c1", "c2", "c3"])}
    assert "not chosen in run 2: 3 cases" in cause(workspace, "cases_removed").notes[0]


def test_two_targets_of_one_run_differ_by_target(tmp_path):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("output", "other")]
    workspace = distance_suite(tmp_path, targets=targets, evaluators=[close(0)])
    run(workspace)
    assert summarize_causes(workspace, "1:output", "1:other") == {"target": (0, [], ["c0", "c4"])}


def test_changed_code_is_a_cause_with_no_operation(tmp_path):
    (tmp_path / "check.py").write_text("def check(output): return len(output) < 2")
    check = {"name": "check", "kind": "python", "options": {"function": "check.py:check"}}
    workspace = distance_suite(tmp_path, "def answer(output): return output", evaluators=[check])
    run(workspace)
    (tmp_path / "check.py").write_text("def check(output): return len(output) < 4")
    workspace.runs.rescore(1)
    (tmp_path / "bot.py").write_text("def answer(output): return output[1:]")
    run(workspace)
    assert summarize_causes(workspace, 1, 3) == {"evaluators": (40, [], ["c1", "c2"]), "target": (20, [], ["c3"])}
    assert cause(workspace, "target", 1, 3).what == "the target's new code"


@pytest.mark.parametrize(
    ("arguments", "what"),
    [(["other.py"], "the target's new argv"), (["app.py", "--fast"], "the target's new argv and code")],
)
def test_a_command_has_new_code_only_if_it_still_runs_the_same_files(tmp_path, arguments, what):
    def command(*arguments):
        return {"argv": [sys.executable, "-BS", *arguments]}

    (tmp_path / "app.py").write_text("print('')")
    workspace = distance_suite(tmp_path, targets=[{"name": "bot", "kind": "command", "options": command("app.py")}])
    run(workspace)
    (tmp_path / arguments[0]).write_text("print('far from expected')")
    change(workspace.targets, "bot", options=command(*arguments))
    run(workspace)
    assert cause(workspace, "target").what == what


def chatting(folder, server):
    (folder / "prompt.txt").write_text("{output}")
    options = {"connection": "local", "model": "m", "prompt": {"$file": "prompt.txt"}}
    target = {"name": "bot", "kind": "chat", "options": options}
    return distance_suite(folder, targets=[target], connections=[{"name": "local", "base_url": server.url}])


def test_a_changed_system_message_is_called_the_system_prompt(tmp_path):
    with ModelServer() as server:
        workspace = chatting(tmp_path, server)
        run(workspace)
        options = {"connection": "local", "model": "m", "prompt": "{output}!", "system": "Be brief."}
        change(workspace.targets, "bot", options=options)
        run(workspace)
    assert cause(workspace, "target").what == "the target's new prompt and system prompt"


def test_a_prompt_file_and_a_connection_are_part_of_the_target(tmp_path):
    with ModelServer() as server, ModelServer("a") as other:
        workspace = chatting(tmp_path, server)
        run(workspace)
        (tmp_path / "prompt.txt").write_text("{output}!")
        run(workspace)
        moved = change(workspace.connections, "local", base_url=other.url)
        run(workspace)
    assert summarize_causes(workspace) == {"target": (-20, [3], ["c1"])}
    assert cause(workspace, "target").what == "the target's new prompt"
    assert summarize_causes(workspace, 2, 3) == {"target": (80, [moved], ["c1", "c2", "c3", "c4"])}


def test_further_iterations_are_kept_apart_from_variation(tmp_path):
    with ModelServer("a", "a", "zzz", "a", "a", "zzz") as server:
        workspace = chatting(tmp_path, server)
        run(workspace, cases=["c0", "c1"])
        run(workspace, cases=["c0", "c1"], iterations=2, concurrency=1)
    assert summarize_causes(workspace) == {"variation": (-50, [], ["c0"]), "iterations": (-50, [], ["c1"])}


def test_a_run_from_another_project_is_explained_by_names(tmp_path):
    (tmp_path / "ci").mkdir(), (tmp_path / "here").mkdir()
    with ModelServer() as server:
        theirs, ours = chatting(tmp_path / "ci", server), chatting(tmp_path / "here", server)
        theirs.runs.export(run(theirs), tmp_path / "ci.evaltrail")
        ours.runs.import_bundle(tmp_path / "ci.evaltrail")
        loosen(ours, 2)
        ours.cases.edit("s", "c4", {"output": "a"})
        run(ours)
    assert summarize_causes(ours) == {"objectives": (20, [], ["c2"]), "case_edits": (20, [], ["c4"])}
    assert "Run 1 was imported" in ours.runs.explain(1, 2)[0].notes[0]


def test_a_redacted_case_still_counts_under_no_name(workspace):
    loosened = loosen(workspace, 2)
    run(workspace)
    workspace.cases.redact("s", "c2")
    assert summarize_causes(workspace) == {"objectives": (20, [loosened], [ERASED])}


def test_a_run_with_no_pass_rate_has_no_change(workspace):
    workspace.evaluators.remove("s", "close")
    run(workspace)
    [item] = ok(workspace.root, "run", "explain", 1, 2, "--json").json
    assert (item["change"], item["causes"]) == (None, [])
    assert "no pass rate" in ok(workspace.root, "run", "explain", 1, 2).out


def edit_at_random(workspace: Workspace, pick):
    case, text = pick([case.name for case in workspace.cases.list("s")]), pick(["a", "ax", "axxx", "zz", None])
    steps = [
        lambda: loosen(workspace, pick(range(4))),
        lambda: change(workspace.evaluators, "close", when=pick([None, "case.other"])),
        lambda: workspace.evaluators.add("s", EvaluatorSpec.parse(LENGTH)),
        lambda: workspace.evaluators.remove("s", "short"),
        lambda: change(workspace.targets, "bot", inputs={"output": pick(["case.output", "case.other"])}),
        lambda: workspace.cases.edit("s", case, {pick(["expected", "output", "other"]): text}),
        lambda: workspace.cases.add("s", None, {"expected": "a", "output": text, "other": "a"}),
        lambda: workspace.cases.remove("s", case) if workspace.cases.count("s") > 2 else None,
    ]
    try:
        pick(steps)()
    except Refused:
        edit_at_random(workspace, pick)


def check_sums(workspace, first, second):
    explanations = workspace.runs.explain(first.run, second.run)
    for explanation in explanations:
        sides = zip((first, second), explanation.targets, strict=True)
        summaries = [next(each for each in view.targets if each.name == name) for view, name in sides]
        judged = [(each.passed, each.cases - each.unscored) for each in summaries]
        assert explanation.rates == tuple(Fraction(*counts) if counts[1] else None for counts in judged)
        assert sum(each.share for each in explanation.causes) == (explanation.share or 0)
        total, *parts = (Fraction(each.replace("−", "-")) for each in wording.points(explanation))
        assert sum(parts) == total
        names = [each.cause for each in explanation.causes]
        assert names == sorted(set(names), key=CAUSES.index)
    return explanations


@pytest.mark.parametrize("seed", range(24))
def test_effects_sum_to_the_change_and_a_steady_target_never_varies(tmp_path, seed):
    workspace, pick = distance_suite(tmp_path), random.Random(seed).choice
    for _ in range(5):
        run(workspace, iterations=pick([1, 1, 2]))
        for _ in range(4):
            edit_at_random(workspace, pick)
    for first in workspace.runs.list():
        for second in workspace.runs.list():
            [explanation] = check_sums(workspace, first, second)
            assert not {"variation", "iterations"} & {each.cause for each in explanation.causes}


@pytest.mark.parametrize("seed", range(32))
def test_effects_sum_to_the_change_after_any_history(tmp_path, seed):
    history = History(tmp_path, seed)
    workspace = history.take(80)
    while not workspace.runs.count():  # The history may have deleted every run.
        history.step()
    views = workspace.runs.list()
    for first in views:
        for second in views:
            if {each.name for each in first.targets} & {each.name for each in second.targets}:
                check_sums(workspace, first, second)


def test_a_retyped_column_is_not_called_an_edit_and_a_lone_cause_owns_it_all(tmp_path):
    workspace = distance_suite(tmp_path, cases=[{"expected": "1.50", "output": "1.50"}], evaluators=[close(0)])
    run(workspace)
    ok(tmp_path, "column", "retype", "s", "expected", "float")
    run(workspace)
    assert (
        "\n−100 points: all from the new type of 'expected' (operation 3).\n"
        in ok(tmp_path, "run", "explain", 1, 2).out
    )


def test_a_grid_is_explained_against_the_target_that_it_varies(tmp_path):
    code = "def answer(output): return output\ndef flip(other): return other\n"
    workspace = distance_suite(tmp_path, code)
    run(workspace)
    run(workspace, vary=["function=bot.py:answer,bot.py:flip"])
    assert [each.targets[0] for each in workspace.runs.explain(1, 2)] == ["bot", "bot"]
    assert [each.targets[1] for each in workspace.runs.compare(2, 1)] == ["bot", "bot"]
