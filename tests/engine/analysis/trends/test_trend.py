import pytest

from evaltrail.engine import Refused, RunOptions
from support.explaining import change, run
from support.git import commit, git
from support.projects import MATCH, close, run_suite, write_suite
from support.trends import answer, read_column, switchable_suite, threshold

LENGTH = {"name": "short", "kind": "python", "options": {"function": "rules.py:short"}}


def next_point(workspace, **options):
    run(workspace, **options)
    return workspace.trends.get("s").points[-1]


def marks(point):
    return point.rules_changed, point.cases_changed, point.changes


def test_a_point_has_the_figures_of_its_run_and_other_runs_are_counted(tmp_path):
    workspace = switchable_suite(tmp_path)
    run(workspace)
    answer(workspace, "c1", "bad")
    run(workspace, cases=["c1"])
    workspace.runs.delete(run(workspace))
    run(workspace, cases=["c1", "c2", "c3"])
    trend = workspace.trends.get("s")
    summaries = [workspace.runs.get(number).targets[0] for number in (1, 4)]
    assert [(p.run, p.previous) for p in trend.points] == [(1, None), (4, 1)]
    assert [(p.value, p.low, p.high) for p in trend.points] == [(s.pass_rate, s.low, s.high) for s in summaries]
    assert trend.left_out_sentence == "Left out: 1 run of only some cases and 1 deleted run."
    distance = workspace.trends.get("s", "distance")
    assert (distance.metric, distance.is_rate) == ("close.distance", False)
    assert [point.value for point in distance.points] == [0, 1]


def test_a_stopped_run_is_no_point(tmp_path):
    workspace = switchable_suite(tmp_path, "import time\ndef answer(question):\n    time.sleep(30)")

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.runs.start("s", RunOptions(timeout=0.2), on_progress=interrupt)
    trend = workspace.trends.get("s")
    assert (trend.points, trend.left_out) == ((), {"incomplete": [1]})
    assert workspace.trends.case("s", "c1") == []


def test_edits_to_the_target_renames_and_undone_edits_change_no_rule(tmp_path):
    workspace = switchable_suite(tmp_path)
    workspace.cases.edit("s", "c3", checks=[{"kind": "keywords", "options": {"keywords": ["a"]}}])
    run(workspace)
    read_column(workspace, "other", "a new prompt")
    workspace.cases.edit("s", "c1", {"other": "b", "output": "b"}, new_name="first", must_pass=True)
    workspace.cases.edit("s", "c3", checks=[{"name": "has a", "kind": "keywords", "options": {"keywords": ["a"]}}])
    threshold(workspace, 5, "undone")
    workspace.history.undo()
    workspace.cases.edit("s", "c2", {"expected": "b"})
    workspace.cases.edit("s", "c2", {"expected": "a"})
    workspace.cases.remove("s", "c2")
    workspace.history.undo()
    change(workspace.evaluators, "close", name="near")
    change(workspace.columns, "expected", name="wanted")
    change(workspace.targets, "bot", name="assistant")
    point = next_point(workspace)
    assert marks(point) == (False, False, ())
    assert (point.previous, point.message) == (1, "a new prompt")
    trend = workspace.trends.get("s", "near.distance", target="assistant")
    assert [(p.target, p.name_in_run, p.value) for p in trend.points] == [
        ("assistant", "bot", 0),
        ("assistant", "assistant", 1 / 3),
    ]


def test_each_kind_of_change_to_the_test_is_marked_and_named(tmp_path):
    workspace = switchable_suite(tmp_path)
    assert marks(next_point(workspace)) == (False, False, ())
    threshold(workspace, 2)
    assert marks(next_point(workspace)) == (True, False, ("a looser threshold on close.distance",))
    change(workspace.evaluators, "close", extract={"actual": "(.*)"})
    assert marks(next_point(workspace)) == (True, False, ("the changed extract of evaluator 'close'",))
    workspace.cases.edit("s", "c1", {"expected": "b"})
    assert marks(next_point(workspace)) == (True, False, ("edits to 'expected' in 1 case",))
    workspace.cases.edit("s", "c2", checks=[{"keywords": ["a"]}])
    assert marks(next_point(workspace)) == (True, False, ("edits to the checks of 1 case",))
    workspace.cases.remove("s", "c3")
    workspace.cases.add("s", "c4", {"question": "q4", "expected": "a", "output": "a"})
    workspace.cases.edit("s", "c1", {"question": "another"})
    assert marks(next_point(workspace)) == (False, True, ("1 added case", "1 removed case", "1 edited case"))
    assert marks(next_point(workspace, iterations=2)) == (False, True, ("2 iterations in place of 1",))
    assert workspace.trends.get("s", limit=2).points == workspace.trends.get("s").points[-2:]


def test_a_change_is_against_the_same_targets_previous_point(tmp_path):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": "case.output"}} for name in ("a", "b")]
    workspace = switchable_suite(tmp_path, targets=targets, evaluators=[close(1), MATCH | {"targets": ["a"]}])
    run(workspace)
    threshold(workspace, 2)
    run(workspace, targets=["a"])
    run(workspace)
    workspace.evaluators.remove("s", "same")
    run(workspace)
    trend = workspace.trends.get("s", "same")
    assert [(p.run, p.rules_changed, p.value) for p in trend.of("a")] == [
        (1, False, 1),
        (2, True, 1),
        (3, False, 1),
        (4, True, None),
    ]
    assert [(p.run, p.rules_changed, p.value) for p in trend.of("b")] == [
        (1, False, None),
        (3, True, None),
        (4, False, None),
    ]


def test_an_edited_expectation_in_a_row_without_a_key_is_a_change_of_rules(tmp_path):
    workspace = write_suite(tmp_path, evaluators=[MATCH], sources=[{"name": "rows", "path": "rows.csv"}])
    for expected in "ab":
        (tmp_path / "rows.csv").write_text(f"question,output,expected\nq1,a,a\nq2,b,{expected}\n")
        run_suite(workspace)
    assert marks(workspace.trends.get("s").points[1]) == (True, False, ("edits to 'expected' in 1 case",))


def test_the_code_of_evaluators_and_checks_is_a_rule(tmp_path):
    def write(file, limit):
        (tmp_path / file).write_text(f"def short(output):\n    return len(output) < {limit}\n")

    write("rules.py", 5)
    write("checks.py", 5)
    workspace = switchable_suite(tmp_path, evaluators=[LENGTH])
    workspace.cases.edit("s", "c3", checks=[{"kind": "python", "options": {"function": "checks.py:short"}}])
    run(workspace)
    write("rules.py", 6)
    run(workspace)
    write("checks.py", 6)
    run(workspace)
    assert [point.changes for point in workspace.trends.get("s").points] == [
        (),
        ("the changed code of evaluator 'short'",),
        ("the changed code of the cases' checks",),
    ]


def test_a_rescoring_is_a_point_unless_its_outputs_are_older_than_the_last_points(tmp_path):
    workspace = switchable_suite(tmp_path)
    run(workspace)
    read_column(workspace, "other")
    run(workspace)
    threshold(workspace, 0)
    workspace.runs.rescore(1)
    workspace.runs.rescore(2)
    trend = workspace.trends.get("s")
    assert [(p.run, p.rescores, p.rules_changed) for p in trend.points] == [
        (1, None, False),
        (2, None, False),
        (4, 2, True),
    ]
    assert trend.left_out == {"older_outputs": [3]}
    [history] = workspace.trends.case("s", "c1")
    assert ([each.run for each in history.outcomes], history.strip) == ([1, 2, 4], "✓✗✗")


def test_an_imported_run_stands_at_its_own_time_and_is_compared_by_names(tmp_path):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    here, there = switchable_suite(tmp_path / "here"), switchable_suite(tmp_path / "there")
    run(here)
    there.runs.start("s", message="nightly")
    there.cases.edit("s", "c1", {"expected": "zzz"})
    run(there)
    run(here)
    for number in (2, 1):
        there.runs.export(number, tmp_path / "run.evaltrail")
        here.runs.import_bundle(tmp_path / "run.evaltrail")
    points = here.trends.get("s").of("bot")
    assert [(p.run, p.imported, p.rules_changed, p.cases_changed) for p in points] == [
        (1, False, False, False),
        (4, True, False, False),
        (3, True, True, False),
        (2, False, True, False),
    ]
    assert points[1].remark == "imported: nightly"


def test_a_variant_has_its_own_line(tmp_path):
    target = {"name": "bot", "kind": "command", "options": {"argv": ["printf", "a"]}}
    workspace = switchable_suite(tmp_path, targets=[target])
    run(workspace)
    run(workspace, vary=['argv=[["printf", "zzz"]]'])
    run(workspace)
    trend = workspace.trends.get("s")
    assert [[(p.run, p.value) for p in trend.of(name)] for name in trend.targets] == [[(1, 1), (3, 1)], [(2, 0)]]
    assert workspace.trends.case("s", "c1")[0].strip == "✓✓"


def test_a_redacted_case_and_pruned_outputs_leave_the_points_as_they_were(tmp_path):
    workspace = switchable_suite(tmp_path)
    run(workspace)
    workspace.cases.edit("s", "c1", {"expected": "zzz"})
    run(workspace)
    workspace.cases.redact("s", "c1")
    run(workspace)
    workspace.runs.prune(1, 2, outputs=True)
    assert [(p.value, p.changes) for p in workspace.trends.get("s").points] == [
        (1, ()),
        (2 / 3, ("1 edited case",)),
        (1, ("1 removed case",)),
    ]


def test_a_point_has_its_commit_and_else_that_commits_subject_as_its_message(tmp_path):
    workspace = switchable_suite(tmp_path)
    git(tmp_path, "init", "--quiet")
    commit(tmp_path, "author-a", "Start the suite")
    run(workspace)
    (tmp_path / "suite.json").write_text("{}")
    run(workspace)
    first, second = workspace.trends.get("s").points
    assert (first.message, second.message) == ("Start the suite", None)
    assert (first.short_commit + "+", len(first.commit)) == (second.short_commit, 40)


def test_a_name_that_is_unknown_or_ambiguous_is_refused(tmp_path):
    workspace = switchable_suite(tmp_path, evaluators=[close(1), close(2, name="far")])
    run(workspace)
    for arguments, message in [
        ({"metric": "close.distanse"}, "Did you mean 'close.distance'"),
        ({"metric": "distance"}, "Choose from close.distance and far.distance"),
        ({"target": "bat"}, "Did you mean 'bot'"),
        ({"limit": 0}, "at least 1"),
    ]:
        with pytest.raises(Refused, match=message):
            workspace.trends.get("s", **arguments)
    assert workspace.trends.get("s", "Pass rate") == workspace.trends.get("s")


def test_a_classifications_figures_have_the_intervals_of_their_run(tmp_path):
    workspace = switchable_suite(tmp_path, evaluators=[MATCH | {"name": "intent", "kind": "classification"}])
    answer(workspace, "c1", "bad")
    figures = workspace.runs.start("s").targets[0].classification["intent"]
    [point] = workspace.trends.get("s", "macro_f1").points
    assert (point.value, (point.low, point.high)) == (figures.macro_f1, figures.macro_f1_interval)
