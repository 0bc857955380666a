import pytest

from evaltrail.engine import Workspace
from support.sliced_project import sliced_cases, write_sliced_runs
from support.snapshots import walk
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cases = sliced_cases()
    for case in cases[3:48:4]:
        case["values"]["category"] = AWKWARD
    with write_sliced_runs(tmp_path_factory.mktemp("slices"), cases) as workspace:
        return workspace.root


def current(tui):
    return " ".join(next(line for line in tui.lines if "▌" in line).split())


async def test_a_runs_slices_step_through_the_columns_and_lead_to_their_trials(folder):
    with Workspace(folder) as workspace:
        async with open_tui(workspace) as tui:
            await tui.open_suite("3", "completed")
            await walk(tui, "enter <1 of 50> m <category=billing: 100% → 25.0%> m")
            await walk(
                tui,
                "B <polite> <in the slice of each> B <shipping>",
            )
            assert "billing 25.0%" in current(tui)
            await walk(tui, "/ 'list' enter <1 of 1>")
            assert AWKWARD_SHOWN in current(tui)
            await walk(tui, "enter <trials · category=> <1 of 12> <returns 3> B <shipping>")
            assert AWKWARD_SHOWN in current(tui)
            await walk(tui, "c 'meta.lang' enter <No case has a value> 'uage' enter <1 of 2> enter <meta.language=>")
            await walk(tui, "escape <of 50> / 'category=late fee' <Quote a value>")


async def test_the_verdict_names_a_worse_slice_which_leads_to_its_cases(folder):
    with Workspace(folder) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite("4", "1 of 8 slices worse · category=billing −75.0")
            await walk(tui, "B <100% → 25.0%, 9 regressed>")
            assert "billing ▼ worse −75.0" in current(tui)
            await walk(tui, "left <polite> right <shipping> enter <cases · category=billing> <1 of 12> escape <of 50>")
            await walk(tui, "3 <completed> enter <Slices that got worse: category=billing>")
