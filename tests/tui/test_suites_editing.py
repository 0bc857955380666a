import pytest

from evaltrail.engine import Workspace
from support.projects import MATCH, write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow

CASES = [{"name": "first", "values": {"output": "a", "expected": "a"}}]


async def test_a_new_suite_opens_and_can_be_renamed_archived_and_restored(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("Press a")
        await tui.press("a", "enter")
        await tui.sees("✗ The suite needs a name")
        await tui.press(*"[/] ", "enter")
        await tui.sees("evaltrail › [/]", "No cases")
        await tui.press("escape", "e", *"b", "enter")
        await tui.sees("▌ b")
        await tui.press("d")
        await tui.sees("u to undo", "Every suite here is archived")
        await tui.press("A")
        await tui.sees("▌ b", "d restore")
        await tui.press("d")
        await tui.sees("not run yet", "d archive")
    assert [suite.name for suite in workspace.suites.list()] == ["b"]


async def test_a_suite_file_is_applied_with_its_message_and_wins_a_conflict_only_when_told_to(tmp_path):
    workspace = write_suite(tmp_path, cases=CASES, evaluators=[MATCH])
    async with open_tui(workspace, NARROW) as tui:
        await tui.press("i", "end", "x", "tab", "tab", *"why", "enter")
        await tui.sees("✗", "suite.jsonx", "why")
        await tui.press("end", "backspace", "enter")
        await tui.sees("▌ s", "not run yet")
        assert workspace.history.list("s")[0].message == "why"
        workspace.cases.edit("s", "first", {"expected": "ours"})
        write_suite(tmp_path, cases=[{"name": "first", "values": {"output": "a", "expected": "b"}}], evaluators=[MATCH])
        await tui.press("i", "enter")
        await tui.sees("Make them agree")
        assert workspace.cases.get("s", "first").values["expected"] == "ours"
        await tui.press("tab", "space", "enter")
        await tui.loses("Apply a suite file")
    assert workspace.cases.get("s", "first").values["expected"] == "b"


async def test_a_suites_page_outlasts_its_archiving(tmp_path):
    workspace = write_suite(tmp_path, cases=CASES, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("not run yet")
        await tui.press("enter")
        workspace.suites.rename("s", "t")
        workspace.suites.archive("t")
        await tui.sees("› t  archived", "▌ first")
        await tui.press("r")
        await tui.sees("This suite is archived")


async def test_a_suites_page_outlasts_the_undoing_of_its_creation(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    async with open_tui(workspace, NARROW) as tui:
        await tui.press("a", "s", "enter")
        await tui.sees("evaltrail › s", "No cases")
        await tui.press("u")
        await tui.sees("archived, so read-only")
        await tui.press("U")
        await tui.sees("evaltrail › s  ")
        await tui.loses("read-only")
        await tui.press("escape")
        await tui.sees("▌ s")
