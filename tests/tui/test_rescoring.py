from support.projects import MATCH, run_suite, until, write_suite
from support.tui import NARROW, open_tui


async def test_a_run_is_rescored_from_the_list_and_says_what_it_left_out(tmp_path):
    cases = [{"output": "a", "expected": "wrong"}, {"output": "b", "expected": "b"}]
    workspace = write_suite(tmp_path, cases=cases, evaluators=[MATCH])
    run_suite(workspace)
    write_suite(tmp_path, cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH]).suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("3", "completed")
        await tui.press("R")
        await tui.sees("Rescore run 1", "No target is called")
        await tui.press("ctrl+s")
        await tui.sees("rescores run 1", "Left out: 1 case no longer in the suite.")
    until(lambda: workspace.runs.get(2).passed)
