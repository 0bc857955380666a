import pytest

from evaltrail.engine import Workspace
from evaltrail.tui.widgets.browser import Browser
from support.compared_project import write_two_runs, write_version
from support.projects import run_suite
from support.snapshots import walk
from support.tui import NARROW, open_tui

SUITE = "<1 of 1> enter <steady>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with write_two_runs(tmp_path_factory.mktemp("compare")) as workspace:
        return workspace.root


@pytest.fixture
def workspace(folder):
    with Workspace(folder, search=False) as opened:
        yield opened


def current(tui):
    return next(line for line in tui.lines if "▌" in line)


async def test_a_cause_leads_to_its_cases_and_to_its_operation(workspace):
    async with open_tui(workspace) as tui:
        await walk(tui, f"{SUITE} 4 <run 1 → run 2> <too strict>")
        await tui.sees("Inconclusive", "as scored: 75.0% → 50.0%", "2 regressed", "0 unpaired", "close.distance")
        for key, case in (("n", "late 1"), ("n", "late 0"), ("G", "steady"), ("N", "late 1")):
            await tui.press(key)
            assert case in current(tui)
        await walk(tui, "w <looser> c <moved by a looser> <1 of 1>")
        assert "typo" in current(tui)
        await walk(tui, "escape <3 of 4> / 'improved' enter <1 of 1> escape <of 4> w j o <history> <#4 apply>")
        browser = tui.app.screen.query_one("#cases", Browser)
        browser.text = "typ"
        browser.reload()
        assert browser.table._listing.empty == "Searching…"


async def test_sides_are_picked_swapped_and_exported_on_a_small_screen(workspace, tmp_path):
    async with open_tui(workspace, NARROW) as tui:
        await walk(tui, f"{SUITE} 3 <data file> C <run 1 → run 2> <late 0> enter <✓ passed> <ninety>")
        assert any("within 30 days" in line and "│ within ninety" in line for line in tui.lines)
        assert "\x1b" not in tui.text
        await walk(tui, "escape S <run 2 → run 1> <2 improved> f <75.0%> j enter <run 1 → run 2>")
        await walk(tui, f"x <Export the comparison> tab '{tmp_path}/c.md' enter <is written>")
    assert "2 regressed and 1 improved" in (tmp_path / "c.md").read_text("utf-8")


async def test_a_runs_export_takes_a_baseline(workspace, tmp_path):
    async with open_tui(workspace) as tui:
        await walk(tui, f"{SUITE} 3 <data file> x <Format> tab '{tmp_path}/r.md' <Baseline> tab '9' enter <no run>")
        await walk(tui, "ctrl+u '1' enter <is written>")
    assert "run 1 → run 2" in (tmp_path / "r.md").read_text("utf-8")


async def test_the_past_compares_only_the_runs_that_had_begun(workspace):
    async with open_tui(workspace) as tui:
        await walk(tui, f"{SUITE} 5 <started run 2> v <as it stood> 4 <run 1 → run 2> x <read-only> '<' <nothing to>")


async def test_the_tab_follows_new_runs_and_lets_go_of_a_deleted_one(tmp_path):
    with write_version(tmp_path, "old", 0) as workspace:
        run_suite(workspace)
        async with open_tui(workspace) as tui:
            await walk(tui, f"{SUITE} 4 <Press r to run>")
            run_suite(workspace)
            await walk(tui, "<run 1 → run 2> <no case regressed> S <run 2 → run 1>")
            workspace.runs.delete(2)
            await tui.sees("Press r to run")
