import json
from itertools import count

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import Workspace
from evaltrail.engine.editing.case_values import content_key
from evaltrail.engine.project.specs import ColumnSpec


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        yield workspace


def synced(workspace, key="id", columns=None, **files):
    for name, text in files.items():
        (workspace.folder / f"{name}.csv").write_text(text)
    sources = [{"name": name, "path": f"{name}.csv", "key": key} for name in files]
    (workspace.folder / "s.json").write_text(json.dumps({"name": "s", "columns": columns or {}, "sources": sources}))
    return workspace.suites.apply("s.json")


def ids(workspace):
    return {case.name: case.id for case in workspace.cases.list("s")}


def counts(edit):
    return edit.added, edit.edited, edit.removed


@pytest.mark.parametrize(("key", "expected"), [("id", (1, 1, 1)), (None, (2, 0, 2))])
def test_only_what_changed_is_appended(workspace, key, expected):
    rest = "".join(f"r{n},same\n" for n in range(1200))
    synced(workspace, key, a=f"id,q\n1,a\n2,b\n{rest}")
    assert not synced(workspace, key, a=f"id,q\n{rest}2,b\n1,a\n").changed
    assert counts(synced(workspace, key, a=f"id,q\n{rest}1,new\n3,c\n")) == expected
    assert workspace.cases.count("s") == 1202


@pytest.mark.parametrize("key", ["id", None])
def test_a_row_that_returns_is_the_case_that_it_was(workspace, key):
    synced(workspace, key, a="id\n1\n2\n")
    before = ids(workspace)
    synced(workspace, key, a="id\n2\n")
    synced(workspace, key, a="id\n2\n1\n")
    assert list(ids(workspace).items()) == list(before.items())


def test_a_name_goes_behind_its_source_only_where_two_would_clash(workspace):
    synced(workspace, a="id\n1\n2\n", b="id\n2\n3\n")
    before = ids(workspace)
    assert list(before) == ["1", "2", "b/2", "3"]
    synced(workspace, a="id\n1\n", b="id\n3\n")
    synced(workspace, a="id\n1\n2\n", b="id\n2\n3\n")
    assert ids(workspace) == before


def test_a_row_that_moves_to_another_source_stays_the_same_case(workspace):
    synced(workspace, a="id\n1\n", b="id\n2\n3\n")
    before = ids(workspace)
    synced(workspace, a="id\n1\n2\n", b="id\n3\n")
    assert (ids(workspace), workspace.cases.get("s", "2").source) == (before, "a")


def test_a_source_takes_over_no_case_that_was_typed_in(workspace):
    synced(workspace, a="id\n1\n")
    workspace.cases.add("s", "2", {"id": "mine"})
    synced(workspace, a="id\n1\n2\n")
    assert (list(ids(workspace)), workspace.cases.get("s", "2").values) == (["1", "2", "a/2"], {"id": "mine"})


def test_different_rows_whose_made_up_names_agree_are_both_kept(workspace):
    seen = {}
    for n in map(str, count()):
        if (other := seen.setdefault(content_key({"q": "same", "n": n})[:6], n)) != n:
            break
    synced(workspace, None, a=f"q,n\nsame,{other}\nsame,{n}\n")
    assert [case.values["n"] for case in workspace.cases.list("s")] == [other, n]


def test_another_spelling_of_a_value_is_no_change(workspace):
    columns = {"ok": "boolean"}
    synced(workspace, columns=columns, a="id,ok\n1,TRUE\n")
    assert not synced(workspace, columns=columns, a="id,ok\n1,yes\n").changed


def test_a_renamed_column_is_still_fed(workspace):
    synced(workspace, a="id,q\n1,a\n")
    workspace.columns.edit("s", "q", ColumnSpec(name="question"))
    synced(workspace, a="id,q\n1,b\n")
    assert workspace.cases.get("s", "1").values == {"id": "1", "question": "b"}


def test_a_new_type_that_an_unchanged_row_does_not_fit_is_refused_with_the_line(workspace):
    synced(workspace, a="id,n\n1,5\n2,many\n")
    with pytest.raises(Refused, match=r"a.csv, line 3: .*column 'n'"):
        synced(workspace, columns={"n": "integer"}, a="id,n\n1,5\n2,many\n")


def test_an_emptied_source_loses_its_cases_with_a_warning(workspace):
    synced(workspace, a="id\n1\n")
    edit = synced(workspace, a="id\n")
    assert (counts(edit), edit.warnings) == ((0, 0, 1), ("a.csv has no rows.",))


def test_how_a_file_was_read_is_said_only_when_its_cases_change(workspace):
    assert "for the header" in synced(workspace, a="My cases\nid,q\n1,a\n2,b\n").warnings[0]
    assert synced(workspace, a="My cases\nid,q\n1,a\n2,b\n").warnings == workspace.sources.sync("s").warnings == ()
    assert "for the header" in synced(workspace, a="My cases\nid,q\n1,a\n").warnings[0]
    synced(workspace, a="id,q\n")
    assert workspace.sources.sync("s").warnings == ("a.csv has no rows.",)


def test_a_field_that_is_gone_does_not_empty_its_column_silently(workspace):
    synced(workspace, a="id,q\n1,a\n")
    (workspace.folder / "a.csv").write_text("id,question\n1,a\n")
    (warning,) = workspace.sources.sync("s").warnings
    assert "a.csv no longer has a field for the column 'q'" in warning
