"""Cases with equal stored scores are examined as one, unless something else about them can change their result."""

import pytest

from support.explaining import summarize_causes
from support.projects import MATCH, run_suite, write_suite

ANY_CASE = MATCH | {"options": {"case_sensitive": False}}


def two_runs(folder, cases, evaluators, iterations=1):
    for column, own in zip(("old", "new"), evaluators, strict=True):
        target = {"name": "bot", "kind": "recorded", "inputs": {"outputs": f"case.{column}"}}
        workspace = write_suite(folder, cases=cases, targets=[target], evaluators=own)
        run_suite(workspace, iterations=iterations)
    return workspace


@pytest.mark.parametrize("first", [[], ["a"]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_changed_output_is_scored_again_although_its_stored_scores_are_those_of_an_unchanged_one(
    tmp_path, first, order
):
    # All three pass the lenient evaluator of run 1, and fail the strict one of run 2.
    outputs = {"kept": ("A", "A"), "broken": ("a", "A"), "kept too": ("A", "A")}
    cases = [
        {"name": name, "values": {"expected": "a", "old": [*first, old], "new": [*first, new]}}
        for name, (old, new) in list(outputs.items())[::order]
    ]
    with two_runs(tmp_path, cases, ([ANY_CASE], [MATCH]), iterations=len(first) + 1) as workspace:
        [compared] = workspace.runs.compare(1, 2)
        assert (compared.same_rules.first.regressed, compared.same_rules.second.regressed) == (0, 1)
        [explained] = workspace.runs.explain(1, 2)
        [target] = [each for each in explained.causes if each.cause == "target"]
        assert target.effect_under_second == pytest.approx(-1 / 3)
        assert summarize_causes(workspace, 2, 1)["target"][2] == ["broken"]


def test_an_evaluator_that_reads_another_column_is_the_same_only_for_cases_where_both_columns_agree(tmp_path):
    cases = [{"expected": "a", "other": other, "old": ["c"], "new": ["c"]} for other in "aba"]
    with two_runs(tmp_path, cases, ([MATCH], [MATCH | {"inputs": {"expected": "case.other"}}])) as workspace:
        [compared] = workspace.runs.compare(1, 2)
        assert compared.same_rules


def test_an_edited_case_is_not_explained_as_the_unedited_ones_with_its_scores(tmp_path):
    cases = [{"expected": expected, "output": "A"} for expected in "aab"]
    run_suite(write_suite(tmp_path, cases=cases, evaluators=[MATCH]))
    cases[2]["expected"] = "a"
    with write_suite(tmp_path, cases=cases, evaluators=[ANY_CASE]) as workspace:
        run_suite(workspace)
        causes = summarize_causes(workspace)
        assert (causes["evaluators"][2], causes["case_edits"][2]) == (["c1", "c2"], ["c3"])
