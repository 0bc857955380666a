import pytest

from evaltrail.domain.results.case_history import CaseOutcome, pattern_of
from evaltrail.engine import Refused, Workspace, evaluate
from support.explaining import change, run
from support.trends import answer, eventful_history, read_column, switchable_suite, threshold

OUTCOMES = {
    "✓": ("passed",),
    "✗": ("failed",),
    "!": ("error",),
    "·": ("unscored",),
    "~": ("failed", True),
    "o": ("error", False, True),
}


@pytest.mark.parametrize(
    ("strip", "pattern"),
    [
        ("", None),
        ("·", None),
        ("✓✓", None),
        ("✗", "always-failing"),
        ("!✗·", "always-failing"),
        ("✓✗", "newly-failing"),
        ("✓|✗✗✗", "newly-failing"),
        ("✓!", "newly-failing"),
        ("✓o", "newly-failing"),
        ("✗✓", None),
        ("✓|✗|✓", None),
        ("✓✗|✓", None),
        ("✓|✗|✓|✗", "newly-failing"),
        ("✓o✓", None),
        ("✓✗✓", "flaky"),
        ("✗✓·✗", "flaky"),
        ("✓!✓", "flaky"),
        ("~✓", "flaky"),
    ],
)
def test_the_pattern_of_a_strip_in_which_a_bar_is_a_change_and_o_an_outage(strip, pattern):
    outcomes = [CaseOutcome(run, *OUTCOMES[symbol]) for run, symbol in enumerate(strip) if symbol != "|"]
    assert pattern_of(outcomes, lambda first, second: "|" not in strip[first:second]) == pattern


def names(workspace, pattern, **options):
    return [case.name for case in workspace.trends.cases("s", workspace.trends.find_cases("s", pattern, **options))]


def strips(workspace, case, **options):
    return [(each.strip, each.pattern) for each in workspace.trends.case("s", case, **options)]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return eventful_history(tmp_path_factory.mktemp("history"))


def test_a_run_of_some_cases_counts_for_those_that_it_ran(history):
    assert [strips(history, case) for case in ("c1", "c2", "c3", "c4")] == [
        [("✓✗✗✗✗", "newly-failing")],
        [("✗✗✗✗", "always-failing")],
        [("✓✓✓✓", None)],
        [("✓", None)],
    ]
    assert [names(history, each) for each in ("newly failing", "Always_Failing", "flaky")] == [["c1"], ["c2"], []]
    assert strips(history, "c1", at=history.runs.get(1).operation) == [("✓", None)]
    with pytest.raises(Refused, match="Did you mean 'flaky'"):
        names(history, "flakey")


def test_a_break_is_the_first_failing_run_and_the_change_that_moved_this_case(history):
    [found] = history.trends.breaks("s", "c1")
    assert (found.passed_in, found.broke_in, found.fixed_in) == (1, 2, None)
    assert [(cause.cause, [each.message for each in cause.operations]) for cause in found.causes] == [
        ("target", ["try the other column"])
    ]
    assert [history.trials.get(*each).trial.outcome for each in found.trials] == ["passed", "failed"]
    assert [history.trends.breaks("s", case)[0].sentence for case in ("c2", "c3")] == [
        "It has never passed.",
        "It has not failed since it first passed.",
    ]


def test_two_cases_that_broke_in_one_run_each_get_their_own_cause(tmp_path):
    workspace = switchable_suite(tmp_path)
    workspace.cases.edit("s", "c2", {"output": "ab", "other": "ab"})
    run(workspace)
    stricter, retargeted = threshold(workspace, 0), read_column(workspace, "other")
    workspace.cases.edit("s", "c2", new_name="second")
    change(workspace.targets, "bot", name="assistant")
    run(workspace)
    threshold(workspace, 1)
    run(workspace)
    found = [workspace.trends.breaks("s", case)[0] for case in ("c1", "second")]
    assert [[each.operation for cause in one.causes for each in cause.operations] for one in found] == [
        [retargeted],
        [stricter],
    ]
    assert found[1].sentence == "It passed in run 1 and broke in run 2. It passed again in run 3."


def test_outcomes_that_follow_edits_of_the_target_the_rules_or_the_case_are_not_flaky(tmp_path):
    workspace = switchable_suite(tmp_path)
    workspace.cases.edit("s", "c2", {"output": "ab", "other": "ab"})
    for column in ("output", "other", "output"):
        read_column(workspace, column)
        run(workspace)
    for at_most in (0, 1):
        threshold(workspace, at_most)
        run(workspace)
    for quality in ("bad", "good"):
        answer(workspace, "c3", quality)
        run(workspace)
    assert [strips(workspace, case) for case in ("c1", "c2", "c3")] == [
        [("✓✗✓✓✓✓✓", None)],
        [("✓✓✓✗✓✓✓", None)],
        [("✓✓✓✓✓✗✓", None)],
    ]


def test_a_case_is_flaky_on_the_target_whose_outcome_changes_without_a_cause(tmp_path):
    toggle = "if [ -e on ]; then rm on; printf zzz; else touch on; printf a; fi"
    targets = [
        {"name": "steady", "kind": "recorded", "inputs": {"output": "case.output"}},
        {"name": "unsteady", "kind": "command", "options": {"argv": ["sh", "-c", toggle]}},
    ]
    workspace = switchable_suite(tmp_path, targets=targets)
    for _ in range(3):
        run(workspace, cases=["c1"])
    run(workspace, cases=["c2"], iterations=2, concurrency=1)
    assert strips(workspace, "c1") == [("✓✓✓", None), ("✓✗✓", "flaky")]
    assert strips(workspace, "c2", target="unsteady") == [("~", "flaky")]
    assert (names(workspace, "flaky"), names(workspace, "flaky", target="steady")) == (["c1", "c2"], [])
    assert [cause.cause for cause in workspace.trends.breaks("s", "c1")[1].causes] == ["variation"]


def test_a_strip_has_the_last_ten_outcomes_of_a_case_that_moves_and_a_break_may_be_older(tmp_path):
    workspace = switchable_suite(tmp_path)
    run(workspace)
    answer(workspace, "c3", "bad")
    for number in range(11):
        if number in (3, 6):
            workspace.cases.remove("s", f"c{number // 3}")
        run(workspace)
    workspace.runs.delete(12)
    [found] = workspace.trends.breaks("s", "c3")
    assert [each.run for each in found.history.outcomes] == list(range(2, 12))
    assert (found.history.strip, found.history.pattern, found.broke_in) == ("✗" * 10, "always-failing", 2)


def test_an_outage_is_the_break_only_until_a_later_run_has_an_outcome(tmp_path):
    def down(n):
        raise ConnectionRefusedError

    breaks = []
    for target in (lambda n: True, down, lambda n: True, down, lambda n: False):
        evaluate(
            "s", target=target, cases=[{"n": 1}], key="n", evaluators={"ok": lambda actual: actual}, folder=tmp_path
        )
        with Workspace(tmp_path) as workspace:
            [found] = workspace.trends.breaks("s", "1")
        breaks.append((found.passed_in, found.broke_in))
    assert breaks == [(None, None), (1, 2), (None, None), (3, 4), (3, 5)]
