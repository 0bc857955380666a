import pytest

from evaltrail.engine import Workspace
from support.projects import MATCH, run_suite, write_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui

pytestmark = pytest.mark.slow


def project(folder):
    cases = [
        {"name": "first", "values": {"output": "a", "expected": "a", "size": 7}},
        {"name": "[/]二", "values": {"output": AWKWARD, "expected": "b", "size": 1200}},
        {"name": "third", "values": {"output": "c", "expected": "c"}, "must_pass": True},
    ]
    workspace = write_suite(folder, cases=cases, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    return workspace


async def open_cases(tui):
    await tui.sees("not run yet")
    await tui.press("enter")
    await tui.sees("1 of 3")


async def test_a_suite_shows_its_last_result_and_the_trend_of_its_whole_runs(tmp_path):
    workspace = project(tmp_path)
    run_suite(workspace)
    run_suite(workspace, cases=["first"])
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("✓ passed  only 1 case run", " ▆ ")
        workspace.cases.edit("s", "[/]二", {"output": "b"})
        workspace.runs.start("s")
        await tui.sees("✓ passed  100%", " ▆█ ")


async def test_the_preview_follows_the_cursor_and_shows_text_as_it_is(tmp_path):
    async with open_tui(project(tmp_path)) as tui:
        await open_cases(tui)
        await tui.sees("size integer", "★ third", "─ first ─")
        await tui.press("j")
        await tui.sees("─ [/]二 ─", f"│ {AWKWARD_SHOWN}")


async def test_a_narrow_screen_has_one_pane_and_escape_goes_back_a_step_at_a_time(tmp_path):
    async with open_tui(project(tmp_path), NARROW) as tui:
        await open_cases(tui)
        assert "─ first ─" not in tui.text
        await tui.press("enter", "]")
        await tui.sees("─ [/]二 ─")
        assert "third" not in tui.text
        await tui.press("escape", "/", *"thi", "enter")
        await tui.sees("1 of 1", "▌ ★ third")
        await tui.press("/", "q")
        await tui.sees("Nothing matches “thiq”")
        await tui.press("escape")
        await tui.sees("1 of 3")
        await tui.press("G", "/", "a", "enter")
        await tui.sees("▌ first")
        await tui.press("escape")
        await tui.sees("of 3")
        await tui.press("escape")
        await tui.sees("not run yet")


async def test_changes_from_elsewhere_appear_and_the_selection_outlasts_a_rename(tmp_path):
    async with open_tui(project(tmp_path)) as tui:
        await open_cases(tui)
        await tui.press("j")
        with Workspace(tmp_path) as other:
            other.suites.rename("s", "renamed")
            other.cases.remove("renamed", "first")
            other.cases.edit("renamed", "[/]二", new_name="second")
        await tui.sees("evaltrail › renamed", "▌ second", "1 of 2", "─ second ─")


async def test_marked_cases_run_alone_and_their_run_opens(tmp_path):
    workspace = project(tmp_path)
    async with open_tui(workspace, NARROW) as tui:
        await open_cases(tui)
        await tui.press("space", "j", "space", "r")
        await tui.sees("Run 2 cases of s")
        await tui.press("ctrl+s")
        await tui.sees("› run 1")
        await tui.until(lambda: workspace.runs.get(1).status == "completed")
    assert [trial.case for trial in workspace.trials.list(1)] == ["first", "third"]


async def test_r_runs_the_suite_from_the_pages_above_it_and_cancelling_stays_there(tmp_path):
    workspace = project(tmp_path)
    run_suite(workspace)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite(then="1 of 3")
        await tui.press("2", "R", "1", "c", "r")
        await tui.sees("Run 3 cases of s")
        assert "R rescores a run" in tui.toasts[0].message
        await tui.press("escape")
        await tui.sees("› columns")
        await tui.press("escape", "3", "enter", "v", "r")
        assert "read-only" in tui.toasts[-1].message
        await tui.press("escape", "r")
        await tui.sees("Run 3 cases of s")
        await tui.press("ctrl+s")
        await tui.sees("› run 2")
        await tui.press("escape")
        await tui.sees("3 Runs", "1 of 2")
        await tui.until(lambda: workspace.runs.get(2).status == "completed")
