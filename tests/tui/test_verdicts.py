"""The Compare tab leads with the verdict under the same rules, and the start form can accept changes."""

import pytest

from evaltrail.engine import Workspace
from support import misleading
from support.projects import until
from support.snapshots import walk
from support.tui import NARROW, WIDE, open_tui

pytestmark = pytest.mark.slow

SUITE = "<1 of 1> enter <question>"
SHOWN = {
    misleading.looser_threshold: ("Worse: under the rules of run 1", "as scored: 50.0% → 83.3%", "−50.0", "+83.3"),
    misleading.edited_expectation: ("Worse: under the rules of run 1", "7 regressed", "−35", "+70"),
    misleading.deleted_regressions: ("Inconclusive: 7 cases could not be checked", "7 removed", "7 unchecked"),
    misleading.rerun_failures: ("Inconclusive: the cases were chosen by their earlier", "7 improved"),
    misleading.small_run_between: ("Worse: run 3", "run 1 → run 3", "Run 2 was passed over"),
    misleading.outage: ("Inconclusive: infrastructure errors", "run resume 2 --errors"),
}


@pytest.mark.parametrize("play", misleading.SCENARIOS)
async def test_the_compare_tab_is_not_misled(tmp_path, play):
    play(tmp_path)
    with Workspace(tmp_path, search=False) as workspace:
        async with open_tui(workspace, WIDE) as tui:
            await walk(tui, f"{SUITE} 4")
            await tui.sees(*SHOWN[play])
            if play is misleading.edited_expectation:
                await tui.sees("▽ c7", "What-if: under the rules of run 1")


async def test_a_run_can_accept_changes_and_its_page_says_so(tmp_path):
    misleading.deleted_regressions(tmp_path)
    with Workspace(tmp_path, search=False) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await walk(tui, f"{SUITE} r <Run 13 cases>")
            tui.fields["baseline"].take_focus()
            await tui.settle()
            await tui.press("1", "tab", "enter", "down", "enter", "ctrl+s")
            await tui.sees("gate holds, changes accepted", "7 cases were removed")
        assert until(lambda: workspace.runs.get(3).passed)
