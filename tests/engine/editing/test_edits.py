import shutil
from datetime import date

import pytest

from evaltrail.engine import ColumnSpec, GateSpec, Refused, TargetSpec, Workspace
from support.histories import make_runnable, small_suite, sql, state


@pytest.fixture
def workspace(tmp_path):
    with make_runnable(small_suite(tmp_path)) as made:
        yield made


def values(workspace, name="wrong", **when):
    return workspace.cases.get("s", name, **when).values


def retype(workspace, column, type, **more):
    return workspace.columns.edit("s", column, ColumnSpec(name=column, type=type, **more))


def test_reading_creates_nothing(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    assert workspace.suites.list() == workspace.history.list() == workspace.runs.list() == []
    assert (workspace.verify().ok, workspace.rebuild()) == (True, 0)
    with pytest.raises(Refused, match="no suite named"):
        workspace.cases.count("s")
    assert not list(tmp_path.iterdir())


def test_a_refused_first_write_creates_nothing(tmp_path):
    with pytest.raises(Refused, match="for a file"):
        Workspace(tmp_path, search=False).suites.create("suite.YAML")
    assert not list(tmp_path.iterdir())


def test_a_reader_sees_the_first_write_of_another(tmp_path):
    reader = Workspace(tmp_path, search=False)
    stamp = reader.stamp()
    small_suite(tmp_path)
    assert reader.stamp() != stamp
    assert reader.cases.count("s") == 2
    assert (tmp_path / ".evaltrail/.gitignore").read_text() == "*\n"


def test_a_project_can_move_and_is_found_from_below(workspace, tmp_path_factory):
    before = state(workspace)
    workspace.close()
    moved = shutil.copytree(workspace.root, tmp_path_factory.mktemp("elsewhere") / "project")
    (moved / "deep").mkdir()
    assert state(Workspace(moved / "deep")) == before


def test_a_command_that_changes_nothing_appends_nothing(workspace):
    retype(workspace, "expected", "integer")
    head = workspace.verify().head
    edits = [
        workspace.suites.rename("s", "s", message="even with a message"),
        workspace.suites.restore("s"),
        workspace.suites.set_gate("s", GateSpec()),
        workspace.columns.move("s", "output", 1),
        retype(workspace, "expected", "Integer"),
        workspace.targets.edit("s", "bot", workspace.targets.get("s", "bot")),
        workspace.evaluators.edit("s", "same", workspace.evaluators.get("s", "same")),
        workspace.cases.edit("s", "right", {"output": "1", "expected": 1}),
        workspace.cases.remove("s"),
    ]
    assert {(edit.changed, edit.operation) for edit in edits} == {(False, None)}
    assert workspace.verify().head == head


def test_an_edit_that_is_refused_halfway_leaves_nothing(workspace):
    head = workspace.verify().head
    with pytest.raises(Refused, match="Did you mean 'wrong'"):
        workspace.cases.remove("s", "right", "wrnog")
    assert (workspace.verify().head, workspace.cases.count("s")) == (head, 2)


def test_history_tells_who_did_what_and_why(workspace):
    Workspace(workspace.root, actor="ci").cases.edit("s", "right", {"output": "2"}, message="a typo")
    workspace.suites.create("other")
    assert [(each.operation, each.actor, each.message, each.summary) for each in workspace.history.list("s")] == [
        (6, "ci", "a typo", "edited 1 case"),
        (5, "tester", None, "added evaluator same"),
        (4, "tester", None, "added target bot"),
        (3, "tester", None, "added 1 case"),
        (2, "tester", "the first", "added columns output and expected, added 1 case"),
        (1, "tester", None, "created suite s"),
    ]


def test_the_past_is_read_by_time_and_under_either_name(workspace):
    workspace.suites.rename("s", "t")
    assert workspace.suites.get("t", at=2).name == workspace.suites.get("s", at=2).name == "s"
    assert workspace.suites.get("t", at=workspace.history.list()[0].time).name == "t"
    assert workspace.suites.list(at="2001-01-01") == []
    with pytest.raises(Refused, match="The latest is 6"):
        workspace.suites.list(at=7)


def test_a_suites_name_is_unique_even_when_archived(workspace):
    workspace.suites.archive("s")
    with pytest.raises(Refused, match="It is archived"):
        workspace.suites.create("s")


def test_a_new_column_is_missing_from_older_cases(workspace):
    workspace.columns.add("s", ColumnSpec(name="due", type="date", format="%d/%m/%Y"))
    workspace.cases.edit("s", "right", {"due": "05/01/2026"})
    assert values(workspace, "right")["due"] == date(2026, 1, 5)
    assert "due" not in values(workspace)


def test_a_renamed_column_is_one_event_and_keeps_its_values_and_mappings(workspace):
    edit = workspace.columns.edit("s", "expected", ColumnSpec(name="gold"))
    events = sql(workspace, "select type from events where operation = ?", edit.operation)
    assert events == [("OperationStarted",), ("ColumnRenamed",)]
    assert values(workspace) == {"output": "007", "gold": "2"}
    assert workspace.evaluators.get("s", "same").inputs["expected"] == "case.gold"


def test_a_renamed_column_still_feeds_the_parameter_of_its_old_name(workspace):
    (workspace.root / "bot.py").write_text("def answer(expected):\n    return expected\n")
    workspace.targets.edit("s", "bot", TargetSpec(name="bot", kind="python", options={"function": "bot.py:answer"}))
    workspace.columns.edit("s", "expected", ColumnSpec(name="gold"))
    assert workspace.runs.start("s").targets[0].passed == 2


def test_a_column_retyped_and_back_has_its_values_as_entered(workspace):
    assert retype(workspace, "output", "integer").summary == "retyped column output as integer"
    assert values(workspace)["output"] == 7
    workspace.cases.edit("s", "wrong", {"expected": "3"})
    retype(workspace, "output", "string")
    assert values(workspace)["output"] == "007"


def test_a_retype_that_a_value_does_not_fit_names_the_case(workspace):
    with pytest.raises(Refused, match="Case \"wrong\", column 'output'"):
        retype(workspace, "output", "boolean")
    assert workspace.columns.get("s", "output").type == "string"


def test_values_follow_the_order_of_the_columns(workspace):
    workspace.columns.move("s", "expected", 1)
    assert list(values(workspace).items()) == [("expected", "2"), ("output", "007")]


def test_a_removed_columns_values_stay_in_the_log_but_not_for_its_namesake(workspace):
    with pytest.raises(Refused, match="used by evaluator 'same'"):
        workspace.columns.remove("s", "expected")
    before = workspace.evaluators.remove("s", "same").operation
    workspace.columns.remove("s", "expected")
    workspace.columns.add("s", ColumnSpec(name="expected"))
    workspace.cases.edit("s", "wrong", {"output": "8"})
    assert values(workspace) == {"output": "8"}
    assert values(workspace, at=before)["expected"] == "2"
    assert '"2"' in sql(workspace, "select content from events order by position desc")[0][0]


def test_text_that_is_not_unicode_is_stored_found_and_refused_without_a_crash(workspace):
    workspace.cases.add("s", "odd\udcff", {"output": "\udcff"}, message="\udcff")
    assert values(workspace, "odd\udcff") == {"output": "\ufffd"}
    assert workspace.cases.count("s", text="\udcff") == 1
    with pytest.raises(Refused, match="no suite named"):
        workspace.suites.get("\udcff")


def test_a_search_takes_wildcards_as_text(workspace):
    workspace.cases.add("s", "sale", {"output": "50% off"})
    assert [[case.name for case in workspace.cases.list("s", text=text)] for text in "%_"] == [["sale"], []]
