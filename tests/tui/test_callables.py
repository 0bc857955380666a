from evaltrail import Workspace, evaluate
from support.tui import open_tui


async def test_a_run_that_needs_a_callable_says_how_to_go_on(tmp_path):
    evaluate("support", cases=[{"n": 1}], target=lambda n: n, folder=tmp_path)
    async with open_tui(Workspace(tmp_path)) as tui:
        await tui.open_suite()
        await tui.press("r")
        await tui.sees("Iterations")
        await tui.press("ctrl+s")
        await tui.sees("It is a callable that was given to", "there again")
