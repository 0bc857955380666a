from evaltrail.engine import ColumnSpec
from evaltrail.tui.columns.screen import ColumnsPage
from support.projects import MATCH, write_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


def project(folder):
    cases = [{"name": "first", "values": {"output": "a", "expected": "a", "day": "03/01/2026"}}]
    workspace = write_suite(folder, cases=cases, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    return workspace


def names(workspace, suite="s"):
    return [column.name for column in workspace.columns.list(suite)]


async def open_columns(tui, at=None):
    workspace = tui.app.workspace
    await tui.app.push_screen(ColumnsPage(workspace.suites.get("s")))
    await tui.sees("s › columns")
    if at:
        await tui.press(*"j" * names(workspace).index(at))


async def test_a_column_is_added_moved_and_removed_but_one_in_use_stays(tmp_path):
    workspace = project(tmp_path)
    before = names(workspace)
    async with open_tui(workspace, NARROW) as tui:
        await open_columns(tui, "expected")
        await tui.press("d")
        await tui.sees("is used by")
        await tui.press("a", *"day", "enter")
        await tui.sees("already exists")
        await tui.press("end", "s", "enter")
        await tui.sees("▌ days")
        await tui.press("K", "K")
        await tui.until(lambda: names(workspace) == [before[0], "days", *before[1:]])
        await tui.until(lambda: "▌ days" in tui.lines[4])
        await tui.press("d")
        await tui.sees("u to undo", "▌ expected")
    assert names(workspace) == before


async def test_a_retype_that_a_value_does_not_fit_keeps_the_draft_until_a_format_mends_it(tmp_path):
    workspace = project(tmp_path)
    async with open_tui(workspace, NARROW) as tui:
        await open_columns(tui, "day")
        await tui.press("e", *"on", "tab", "enter", *["down"] * 4, "enter")
        await tui.sees("day-first")
        await tui.press("ctrl+s")
        await tui.sees("no other value says which")
        workspace.suites.rename("s", AWKWARD)
        workspace.suites.create("s")
        await tui.press(*"%d/%m/%Y", "enter")
        await tui.sees("▌ on", "2026-01-03", AWKWARD_SHOWN)
    saved = workspace.columns.get(AWKWARD, "on")
    assert (saved.type, saved.format) == ("date", "%d/%m/%Y")


async def test_a_conflict_is_told_and_saving_again_overrules_it(tmp_path):
    workspace = project(tmp_path)
    workspace.columns.add("s", ColumnSpec(name="size"))
    async with open_tui(workspace, NARROW) as tui:
        await open_columns(tui, "size")
        await tui.press("e", "tab", "enter", "down", "enter")
        workspace.columns.edit("s", "size", ColumnSpec(name="size", type="float", field="Size"))
        await tui.press("ctrl+s")
        await tui.sees("Somebody else changed")
        await tui.press("ctrl+s")
        await tui.loses("Edit column")
    assert workspace.columns.get("s", "size") == ColumnSpec(name="size", type="boolean", field="Size")
