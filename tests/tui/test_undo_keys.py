"""`u` and `U`."""

from support.histories import small_suite
from support.tui import open_tui


async def test_u_undoes_and_shift_u_redoes_on_any_page_but_not_while_typing(tmp_path):
    workspace = small_suite(tmp_path)
    async with open_tui(workspace) as tui:
        await tui.sees("u undo")
        await tui.press("U")
        await tui.sees("There is nothing to redo.")
        await tui.press("slash", "u", "U")
        await tui.sees("uU")
        await tui.press("escape", "question_mark")
        await tui.sees("Redo what you last undid")
        await tui.press("u", "escape", "u")
        await tui.sees("undid #3, which added 1 case")
        await tui.press("enter")
        await tui.sees("evaltrail › s")
        await tui.press("U")
        await tui.sees("redid #3, which added 1 case")
    assert (workspace.history.latest(), workspace.cases.count("s")) == (5, 2)
