"""What undo and redo choose, restore and refuse."""

import json

import pytest

from evaltrail.engine import ColumnSpec, Conflict, Refused, TargetSpec, Workspace
from tests.support.histories import make_runnable, small_suite, state


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALTRAIL_ACTOR", "me")
    return small_suite(tmp_path)


@pytest.fixture
def theirs(mine):
    return Workspace(mine.root, actor="ci")


def values(workspace):
    return {case.name: case.values for case in workspace.cases.list("s")}


def refusal(workspace, operation=None):
    before = state(workspace), workspace.history.latest()
    with pytest.raises(Conflict) as caught:
        workspace.history.undo(operation)
    assert (state(workspace), workspace.history.latest()) == before
    return caught.value.message


def apply(workspace, **suite):
    (workspace.root / "s.json").write_text(json.dumps({"name": "s", **suite}))
    return workspace.suites.apply("s.json")


def test_undo_passes_over_runs_and_other_actors(mine, theirs):
    make_runnable(theirs)
    mine.runs.start("s")
    assert mine.history.undo().summary == "undid #3, which added 1 case"
    assert list(values(mine)) == ["right"]
    assert mine.runs.count() == 1
    with pytest.raises(Refused, match="Runs are never undone"):
        mine.history.undo(6)


def test_only_a_new_edit_of_ones_own_ends_redo(mine, theirs):
    mine.history.undo()
    theirs.cases.add("s", "other", {"output": "1"})
    assert mine.history.redo().summary == "redid #3, which added 1 case"
    assert list(values(mine)) == ["right", "wrong", "other"]
    mine.history.undo()
    mine.cases.add("s", "new", {"output": "1"})
    with pytest.raises(Refused, match="nothing to redo"):
        mine.history.redo()


def test_an_operation_is_undone_once_until_it_is_redone(mine):
    mine.history.undo(3)
    with pytest.raises(Refused, match="already been undone, by operation 4"):
        mine.history.undo(3)
    mine.history.redo()
    assert mine.history.undo(3).removed == 1


def test_an_edit_that_somebody_reversed_by_hand_does_not_block_the_way_back(mine, theirs):
    theirs.cases.remove("s", "wrong")
    assert not mine.history.undo(3).changed
    edit = mine.history.undo()
    assert edit.summary.startswith("undid #2")
    assert "Operation 3 was passed over" in edit.warnings[0]


def test_an_older_edit_is_undone_beside_a_later_one_of_the_same_case(mine, theirs):
    mine.cases.edit("s", "right", {"output": "mine"})
    theirs.cases.edit("s", "right", {"expected": "theirs"})
    mine.history.undo()
    assert values(mine)["right"] == {"output": "1", "expected": "theirs"}


def test_a_refusal_names_only_the_operations_in_the_way(mine, theirs):
    mine.cases.edit("s", "right", {"output": "mine"})
    theirs.cases.edit("s", "right", {"expected": "harmless"})
    theirs.cases.edit("s", "right", {"output": "theirs"})
    theirs.cases.edit("s", "right", {"output": "taken back"})
    theirs.history.undo()
    assert refusal(mine) == (
        "Operation 4 can't be undone. It conflicts with operation 6 by ci (edited 1 case). "
        "The case 'right' values.output has changed since."
    )


@pytest.mark.parametrize(
    "later",
    [
        lambda them: them.targets.add("s", TargetSpec(name="t", kind="recorded", inputs={"output": "case.n"})),
        lambda them: them.cases.edit("s", "right", {"n": "5"}),
    ],
)
def test_a_column_that_has_come_into_use_stays(mine, theirs, later):
    mine.columns.add("s", ColumnSpec(name="n"))
    later(theirs)
    theirs.columns.add("s", ColumnSpec(name="harmless"))
    assert "conflicts with operation 5 by ci" in refusal(mine)


def test_a_type_does_not_return_to_values_that_no_longer_fit_it(mine, theirs):
    mine.columns.add("s", ColumnSpec(name="n", type="integer"))
    mine.columns.edit("s", "n", ColumnSpec(name="n", type="string"))
    theirs.cases.edit("s", "right", {"n": "many"})
    assert "conflicts with operation 6 by ci" in refusal(mine)


def test_a_name_that_has_been_taken_is_not_given_twice(mine, theirs):
    mine.cases.remove("s", "right")
    theirs.cases.edit("s", "wrong", new_name="right")
    assert 'operation 5 by ci (edited 1 case). Another case is now named "right".' in refusal(mine)
    mine.suites.rename("s", "t")
    theirs.suites.create("s")
    assert "operation 7 by ci (created suite s). Another suite is now named 's'." in refusal(mine)


def test_undoing_a_creation_frees_the_name_but_never_hides_later_work(mine):
    assert "operations 2 by me" in refusal(mine, 1)
    for _ in range(3):
        mine.history.undo()
    assert mine.suites.list() == []
    assert mine.suites.create("s").changed


def test_after_an_undo_the_same_file_applies_again_and_the_old_one_changes_nothing(mine):
    old = {"cases": [{"name": "a", "values": {"output": "1"}}], "gate": {"min_pass_rate": 0.5}}
    new = {"cases": [{"name": "a", "values": {"output": "2"}}, {"name": "b", "values": {}}]}
    apply(mine, **old)
    before = state(mine)
    first = apply(mine, **new)
    mine.history.undo()
    assert state(mine) == before
    assert not apply(mine, **old).changed
    assert apply(mine, **new).summary == first.summary


def test_an_older_apply_leaves_a_base_from_which_only_its_own_changes_return(mine):
    apply(mine, cases=[{"name": "a", "values": {"output": "1"}}])
    cases = [{"name": "a", "values": {"output": "2"}}]
    older = apply(mine, cases=cases, gate={"min_pass_rate": 0.5})
    latest = {"cases": cases, "gate": {"min_pass_rate": 0.5}, "columns": {"output": "string", "n": "integer"}}
    apply(mine, **latest)
    mine.history.undo(older.operation)
    assert apply(mine, **latest).summary == "changed the gate, edited 1 case"


def test_syncs_of_many_pages_are_undone_with_ids_and_order(mine):
    def sync(keys, text):
        (mine.root / "rows.csv").write_text("id,output\n" + "".join(f"k{key},{text}\n" for key in keys))
        return apply(mine, sources=[{"name": "rows", "path": "rows.csv", "key": "id"}])

    states = [state(mine)]
    added = sync(range(700), "old")
    states.append(state(mine))
    sync(range(700, 701), "new")
    sync(range(100, 800), "new")
    assert "It conflicts with operation" in refusal(mine, added.operation)
    mine.history.undo()
    for expected in reversed(states):
        mine.history.undo()
        assert state(mine) == expected


def test_an_import_over_an_import_is_undone_and_the_first_takes_its_suite_with_it(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    (tmp_path / "first.csv").write_text("id,output\na,1\nb,2\n")
    (tmp_path / "second.csv").write_text("id,output,extra\nb,3,x\nc,4,y\n")
    workspace.cases.import_file("s", "first.csv", key="id")
    before = state(workspace)
    workspace.cases.import_file("s", "second.csv", key="id")
    workspace.history.undo()
    assert state(workspace) == before
    workspace.history.undo()
    assert workspace.suites.list() == []
    workspace.history.redo()
    assert state(workspace) == before
