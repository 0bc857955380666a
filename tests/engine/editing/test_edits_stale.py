import pytest

from evaltrail.engine import ColumnSpec, Conflict, GateSpec, Refused
from support.histories import make_runnable, small_suite

OPENED = 5


@pytest.fixture
def workspace(tmp_path):
    with make_runnable(small_suite(tmp_path)) as made:
        assert made.history.latest() == OPENED
        yield made


def test_a_stale_case_keeps_what_changed_meanwhile(workspace):
    workspace.cases.edit("s", "right", {"output": "theirs"}, new_name="renamed")
    workspace.columns.edit("s", "expected", ColumnSpec(name="gold"))
    workspace.cases.edit("s", "right", {"output": "1", "expected": "mine"}, opened=OPENED)
    assert workspace.cases.get("s", "renamed").values == {"output": "theirs", "gold": "mine"}


def test_two_changes_to_one_value_conflict_until_the_draft_is_saved_again(workspace):
    latest = workspace.cases.edit("s", "right", {"output": "theirs"}).operation
    with pytest.raises(Conflict, match=r"case 'right' values.output \(now \"theirs\"\)"):
        workspace.cases.edit("s", "right", {"output": "mine"}, opened=OPENED)
    assert workspace.history.latest() == latest
    workspace.cases.edit("s", "right", {"output": "mine"}, opened=latest)
    assert workspace.cases.get("s", "right").values["output"] == "mine"


def test_a_draft_does_not_land_on_a_removed_cases_namesake(workspace):
    workspace.cases.remove("s", "right")
    workspace.cases.add("s", "right", {})
    with pytest.raises(Conflict, match="removed the case"):
        workspace.cases.edit("s", "right", {"output": "mine"}, opened=OPENED)


def test_a_value_for_a_column_removed_meanwhile_is_not_dropped_in_silence(workspace):
    workspace.evaluators.remove("s", "same")
    workspace.columns.remove("s", "expected")
    with pytest.raises(Conflict, match="removed the column 'expected'"):
        workspace.cases.edit("s", "right", {"expected": "mine"}, opened=OPENED)
    assert workspace.cases.edit("s", "right", {"expected": "1", "output": "mine"}, opened=OPENED).changed


def test_a_stale_part_keeps_what_changed_meanwhile(workspace):
    draft = workspace.evaluators.get("s", "same")
    workspace.evaluators.edit("s", "same", draft.changed(name="equal"))
    workspace.evaluators.edit("s", "same", draft.changed(when="case.expected"), opened=OPENED)
    assert workspace.evaluators.list("s") == [draft.changed(name="equal", when="case.expected")]


def test_a_draft_does_not_bring_back_a_removed_part(workspace):
    draft = workspace.evaluators.get("s", "same").changed(when="case.expected")
    workspace.evaluators.remove("s", "same")
    with pytest.raises(Conflict, match="evaluator 'same'"):
        workspace.evaluators.edit("s", "same", draft, opened=OPENED)


def test_a_merged_draft_still_obeys_the_rules(workspace):
    workspace.evaluators.remove("s", "same")
    with pytest.raises(Refused, match="uses the evaluator"):
        workspace.suites.set_gate("s", GateSpec(metrics={"same.match": {"at_least": 0.5}}), opened=OPENED)
