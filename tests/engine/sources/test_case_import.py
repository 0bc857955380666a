import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import Workspace
from evaltrail.engine.project.specs import ColumnSpec


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        yield workspace


def imported(workspace, text, name="rows.csv", **options):
    (workspace.folder / name).write_text(text)
    return workspace.cases.import_file("s", name, **options)


def values(workspace):
    return {case.name: case.values for case in workspace.cases.list("s")}


def test_one_operation_creates_the_suite_its_columns_and_its_cases(workspace):
    edit = imported(workspace, '{"id": 2, "q": "b"}\n{"id": 1, "q": "a"}', "rows.jsonl", key="id")
    assert (edit.operation, edit.added) == (1, 2)
    assert [(column.name, column.type) for column in workspace.columns.list("s")] == [
        ("id", "integer"),
        ("q", "string"),
    ]
    assert list(values(workspace).items()) == [("2", {"id": 2, "q": "b"}), ("1", {"id": 1, "q": "a"})]


@pytest.mark.parametrize("key", [None, "id"])
def test_importing_again_changes_nothing(workspace, key):
    imported(workspace, "id,q\n1,a\n2,b\n", key=key)
    assert not imported(workspace, "q,id\nb,2\na,1\n", key=key).changed


def test_with_a_key_a_row_updates_only_what_the_file_holds_and_nothing_is_removed(workspace):
    imported(workspace, "id,q,note\n1,a,mine\n2,b,\n", key="id")
    workspace.cases.edit("s", "1", new_name="first", must_pass=True)
    edit = imported(workspace, "ID,Q\n1,new\n3,c\n", key="id")
    assert (edit.added, edit.edited, edit.removed) == (1, 1, 0)
    first = workspace.cases.get("s", "first")
    assert (first.values, first.must_pass) == ({"id": "1", "q": "new", "note": "mine"}, True)


def test_with_a_key_a_row_updates_the_typed_in_case_of_its_name(workspace):
    workspace.suites.create("s")
    workspace.cases.add("s", "refund", {"q": "old"})
    assert imported(workspace, "name,q\nrefund,new\n", key="name").edited == 1
    assert values(workspace) == {"refund": {"name": "refund", "q": "new"}}


def test_without_a_key_an_edit_survives_the_next_import(workspace):
    imported(workspace, "q\ntpyo\n")
    [name] = values(workspace)
    workspace.cases.edit("s", name, {"q": "typo"})
    assert not imported(workspace, "q\ntpyo\n").changed
    assert values(workspace) == {name: {"q": "typo"}}


def test_equal_rows_stay_separate_cases(workspace):
    imported(workspace, "q\nsame\nsame\nsame\n")
    first, *others = values(workspace)
    assert others == [f"{first}-2", f"{first}-3"]


def test_a_value_that_does_not_fit_is_refused_with_its_place_and_nothing_is_imported(workspace):
    workspace.suites.create("s")
    workspace.columns.add("s", ColumnSpec(name="n", type="integer"))
    with pytest.raises(Refused, match=r"rows.csv, line 901: .*column 'n': \"many\" is not a valid integer"):
        imported(workspace, "q,n\n" + "".join(f"q{n},{n}\n" for n in range(899)) + "last,many\n")
    assert (values(workspace), len(workspace.columns.list("s"))) == ({}, 1)


def test_a_blank_cell_is_missing_unless_its_column_is_text(workspace):
    workspace.suites.create("s")
    workspace.columns.add("s", ColumnSpec(name="n", type="integer"))
    imported(workspace, "id,n,q\n1, ,\n", key="id")
    assert values(workspace) == {"1": {"id": "1", "q": ""}}


def test_text_in_a_mixed_json_field_stays_text(workspace):
    imported(workspace, '{"a": "7"}\n{"a": 7}\n{"a": ""}\n{"a": "null"}', "rows.jsonl")
    assert [each["a"] for each in values(workspace).values()] == ["7", 7, "", "null"]


def test_a_field_that_its_column_does_not_read_is_mentioned(workspace):
    workspace.suites.create("s")
    workspace.columns.add("s", ColumnSpec(name="answer", field="best"))
    edit = imported(workspace, "best,answer\ngood,bad\n")
    assert list(values(workspace).values()) == [{"answer": "good"}]
    assert "'answer' is not read" in edit.warnings[0]


def test_a_dry_run_and_a_file_without_rows_leave_nothing_behind(workspace):
    assert imported(workspace, "q\na\n", dry_run=True).added == 1
    with pytest.raises(Refused, match="has no rows"):
        imported(workspace, "q\n")
    assert [file.name for file in workspace.folder.iterdir()] == ["rows.csv"]


def test_an_archived_suite_takes_no_rows(workspace):
    imported(workspace, "q\na\n")
    workspace.suites.archive("s")
    with pytest.raises(Refused, match=r"^The suite 's' is archived"):
        imported(workspace, "q\nb\n")


def test_the_file_is_found_from_where_the_user_is(workspace):
    workspace.suites.create("s")
    (workspace.root / "data").mkdir()
    with Workspace(workspace.root / "data") as below:
        imported(below, "q\na\n")
    assert workspace.cases.count("s") == 1
