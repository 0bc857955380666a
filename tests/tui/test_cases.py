import shlex
import sys
from contextlib import asynccontextmanager
from datetime import date

import pytest

from evaltrail.engine import ColumnSpec, Conflict, Refused
from evaltrail.engine.suitefile.case_text import CaseText, value_text
from support.projects import write_suite
from support.tui import AWKWARD, NARROW, open_tui

COLUMNS = {"ask": "string", "n": "integer", "output": "string"}


def project(folder, cases=({"ask": "one", "n": 1}, {"ask": "two"}), columns=COLUMNS, **more):
    workspace = write_suite(folder, cases=list(cases), columns=columns, targets=[], **more)
    workspace.suites.apply(folder / "suite.json")
    return workspace


@asynccontextmanager
async def cases_tab(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite()
        await tui.sees("1 Cases", "a add")
        yield tui


async def opens(tui, key, title):
    await tui.press(key)
    await tui.sees(title, "Cancel")
    await tui.pilot.pause()


async def saves(tui):
    await tui.press("ctrl+s")
    await tui.loses("Cancel")


def stored(workspace):
    return {case.name: case.values for case in workspace.cases.list("s")}


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Sets a real editor: a script that turns `text` into the given expression."""

    def use(expression, status=0):
        script = tmp_path / "my editor.py"
        read = "import sys, pathlib; file = pathlib.Path(sys.argv[1]); text = file.read_text()"
        script.write_text(f"{read}; file.write_text({expression}); sys.exit({status})")
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, str(script)]))

    return use


async def test_the_first_case_of_an_empty_suite_brings_its_columns(tmp_path):
    workspace = project(tmp_path, [], {})
    async with cases_tab(workspace) as tui:
        await tui.sees("Press a to add one, i to import")
        await tui.press("d")
        await tui.sees("no case to remove")
        await opens(tui, "a", "Add a case")
        await tui.press("x", "down", "a", "enter", "b", "down", "c", "down", "space")
        await saves(tui)
        await tui.sees("★ x", "a↵b")
    assert stored(workspace) == {"x": {"input": "a\nb", "expected": "c"}}


async def test_a_refused_value_shows_at_its_field_and_text_around_an_edit_is_kept(tmp_path):
    workspace = project(tmp_path, [{"ask": AWKWARD + "\r\nb", "n": 1}])
    async with cases_tab(workspace) as tui:
        await opens(tui, "e", "Edit c1")
        await tui.press("tab", "z", "tab", "x", "enter")
        await tui.sees("not a valid integer")
        assert "✗" in tui.lines[next(at for at, line in enumerate(tui.lines) if " 1x " in line) + 1]
        await tui.press("escape")
        await tui.sees("Esc again discards it")
        await tui.press("backspace", "2")
        await saves(tui)
    assert stored(workspace) == {"c1": {"ask": AWKWARD + "\r\nbz", "n": 12}}


async def test_a_conflict_keeps_the_draft_and_saving_again_overrules_only_that(tmp_path):
    workspace = project(tmp_path)
    async with cases_tab(workspace) as tui:
        await opens(tui, "e", "Edit c1")
        workspace.cases.edit("s", "c1", {"ask": "theirs", "n": 5}, new_name="renamed")
        await tui.press("tab", "z", "ctrl+s")
        await tui.sees("Somebody else changed", "theirs", "onez")
        assert stored(workspace)["renamed"]["ask"] == "theirs"
        await saves(tui)
        assert stored(workspace)["renamed"] == {"ask": "onez", "n": 5}
        await opens(tui, "e", "Edit renamed")
        workspace.cases.remove("s", "renamed")
        await tui.press("tab", "y", "ctrl+s")
        await tui.sees("removed the case")
        await saves(tui)
    assert stored(workspace)["renamed"] == {"ask": "onezy", "n": 5}


async def test_marked_cases_are_duplicated_and_removed_but_a_source_is_read_only(tmp_path):
    (tmp_path / "rows.csv").write_text("ask\nlinked\n")
    workspace = project(tmp_path, sources=[{"name": "rows", "path": "rows.csv", "key": "ask"}])
    async with cases_tab(workspace) as tui:
        table = tui.app.screen.tab.browser.table
        table.select(workspace.cases.get("s", "linked").id)
        await tui.press("e")
        await tui.sees("read-only", "comes from rows.csv")
        await tui.press("D")
        await tui.until(lambda: table.current.name == "linked copy")
        assert table.current.source is None
        table.select(workspace.cases.get("s", "c1").id)
        await tui.press("space", "space", "d")
        await tui.until(lambda: table.count == 2 and not table.marked)
        await tui.sees("u to undo")
    assert stored(workspace) == {"linked": {"ask": "linked"}, "linked copy": {"ask": "linked"}}


async def test_an_editor_that_fails_or_leaves_bad_yaml_loses_nothing(tmp_path, editor, monkeypatch):
    workspace = project(tmp_path)
    async with cases_tab(workspace) as tui:
        await opens(tui, "e", "Edit c1")
        monkeypatch.setenv("VISUAL", str(tmp_path / "absent"))
        await tui.press("tab", "z", "ctrl+o")
        await tui.sees("✗ The editor", "onez")
        editor("'lost'", status=3)
        await tui.press("ctrl+o")
        await tui.sees("The draft is as", "onez")
        editor("text + ' more\\n'")
        await tui.press("ctrl+o")
        await tui.sees("onez more")
        editor("text.replace('output: null', 'output: [written')")
        await tui.press("ctrl+g")
        await tui.sees("not valid YAML", "onez more")
        editor("text.replace('[written', '1.50')")
        await tui.press("ctrl+g")
        await saves(tui)
        assert stored(workspace)["c1"] == {"ask": "onez more", "n": 1, "output": "1.50"}
        editor("text.replace('n: 1', 'n: null')")
        await tui.press("E")
        await tui.until(lambda: "n" not in stored(workspace)["c1"])


async def test_an_import_is_previewed_before_anything_is_written(tmp_path):
    (tmp_path / "a.csv").write_text("id,ask\nc1,changed\nnew,[/]\n")
    workspace = project(tmp_path)
    before = workspace.history.latest()
    async with cases_tab(workspace) as tui:
        await opens(tui, "i", "Import cases")
        await tui.press(*"a.csv", "tab", "x")
        await tui.sees("no field named 'x'")
        await tui.press("backspace", "i", "d")
        await tui.sees("Would add 1 case and update 1", "New columns: id", "string", "[/]")
        assert workspace.history.latest() == before
        await saves(tui)
    assert [values["ask"] for values in stored(workspace).values()] == ["changed", "two", "[/]"]


def test_an_added_case_follows_a_renamed_column_and_reports_a_removed_one(tmp_path):
    workspace = project(tmp_path)
    opened = workspace.history.latest()
    workspace.columns.edit("s", "ask", ColumnSpec(name="question"))
    workspace.columns.remove("s", "n")
    with pytest.raises(Conflict, match="removed the column 'n'"):
        workspace.cases.add("s", "new", {"ask": "a", "n": "1"}, opened=opened)
    workspace.cases.add("s", "new", {"ask": "a", "n": ""}, opened=opened)
    workspace.cases.duplicate("s", "new")
    workspace.cases.duplicate("s", "new")
    assert stored(workspace)["new copy 2"] == {"question": "a"}


@pytest.mark.parametrize(
    ("type", "value"),
    [
        *(("string", text) for text in ("null", "007", "", " a\n\tb\n\n", "a\nb", AWKWARD)),
        *(("json", value) for value in ("7", "plain", 7, {"on": date(2026, 1, 5), "n": [1.5, None]})),
        ("list[string]", ["1.50", "true"]),
        ("date", date(2026, 1, 5)),
        ("boolean", False),
    ],
)
def test_a_value_survives_being_typed_out_as_yaml(tmp_path, type, value):
    workspace = project(tmp_path, [], {"v": type})
    written = CaseText({"v": type}, "c", {"v": value_text(value, type)}, False).as_yaml()
    workspace.cases.add("s", "c", CaseText({"v": type}, "", {}, False).with_yaml(written).values)
    assert stored(workspace) == {"c": {"v": value}}


@pytest.mark.parametrize(
    ("yaml", "said"),
    [("", "holds no case"), ("values:\n  vv: 1", "Line 2: There is no column"), ("values:\n  v: {a}", "needs quotes")],
)
def test_yaml_that_is_no_case_is_refused_with_its_cause(yaml, said):
    with pytest.raises(Refused, match=said):
        CaseText({"v": "string"}, "c", {}, False).with_yaml(yaml)
