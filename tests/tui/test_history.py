"""The History tab, the past, blame and the log's upkeep."""

import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import GateSpec, Workspace
from support.projects import MATCH, run_suite, write_suite
from support.snapshots import walk
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui

pytestmark = pytest.mark.slow

OPEN = "<1 of 1> enter <1 Cases>"


@pytest.fixture
def workspace(tmp_path):
    """#1 applies the file, #2 is a run, and in #3 to #5 Ana edits a case twice and renames the suite."""
    cases = [{"output": "a", "expected": "thirty days"}, {"output": "b", "expected": "b"}]
    with write_suite(tmp_path, cases=cases, evaluators=[MATCH], gate={"min_pass_rate": 0.95}) as workspace:
        run_suite(workspace)
        with Workspace(tmp_path, actor="Ana") as ana:
            ana.cases.edit("s", "c1", {"expected": "two weeks"}, message=AWKWARD)
            ana.cases.edit("s", "c1", {"expected": "one week"})
            ana.suites.rename("s", "support")
        yield workspace


async def test_the_past_shows_the_suite_as_it_stood_and_lets_nothing_write(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await walk(tui, f"{OPEN} 3 <data file> v <as it stood after #2> <thirty days> <PAST>")
        assert "u undo" not in tui.text and "a add" not in tui.text
        for key in "edUr2s":
            tui.app.clear_notifications()
            await tui.press(key)
            assert key == "2" or "read-only" in tui.toasts[0].message, key
        refusals = []
        tui.app.write(lambda: workspace.cases.remove("support", "c1"), on_error=refusals.append)
        await tui.until(lambda: refusals)
        tui.app.clear_notifications()
        await walk(
            tui, "1 > <after #3> <two weeks> b <last changes> <two weeks> <Ana> escape > p <after #5> <one week>"
        )
        await walk(tui, "<p play> escape <LIVE>")
    assert workspace.history.latest() == 5


async def test_an_operation_shows_its_diff_and_is_reverted_unless_a_later_one_conflicts(workspace):
    async with open_tui(workspace) as tui:
        await walk(tui, f"{OPEN} 5 <1 of 5> j j")
        await tui.sees('"thirty days" → "two weeks"', AWKWARD_SHOWN)
        await walk(tui, "z <conflicts with operation 4 by Ana>")
        assert workspace.history.latest() == 5
        await walk(tui, "> z <undid #4>")
        assert workspace.cases.get("support", "c1").values["expected"] == "two weeks"
        tui.app.clear_notifications()
        await walk(tui, "<Reverted by #6> / 'case:c' <history · ✗> 1 <of 4> escape <of 6>")
        await walk(tui, "G p <playing> p > <5 of 6> o <reason or output>")


async def test_a_large_import_is_one_row_that_opens_into_its_cases(workspace, tmp_path):
    (tmp_path / "rows.csv").write_text("output,expected\n" + "".join(f"out {n},want {n}\n" for n in range(300)))
    workspace.cases.import_file("support", tmp_path / "rows.csv")
    async with open_tui(workspace) as tui:
        await walk(tui, f"{OPEN} 5 <1 of 6> <o lists all 300 cases> o <1 of 300> G <expected: want 299>")
        await walk(tui, "/ 't 17' <1 of 11> <expected: want 17>")


async def test_blame_gives_the_why_that_a_form_was_given_and_leads_to_the_operation(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await walk(
            tui, f"{OPEN} 2 <gate> G k e <Least pass rate> ctrl+u '.5' shift+tab shift+tab shift+tab 'odd' enter"
        )
        await tui.loses("Least pass rate")
        assert workspace.suites.get("support").gate == GateSpec(min_pass_rate=0.5)
        await walk(tui, "b <last changes> <odd> o <#6 suite gate> <0.95 → 0.5>")


async def test_the_log_is_verified_rebuilt_and_backed_up(workspace, tmp_path):
    with closing(sqlite3.connect(tmp_path / ".evaltrail" / "log.db")) as db, db:
        db.execute("update operations set actor = 'Eve' where number = 3")
    async with open_tui(workspace) as tui:
        await walk(tui, f"{OPEN} 5 <Eve> V <Earlier head> enter <does not verify>")
        await walk(tui, "ctrl+p 'rebu' <from its events> enter <Rebuilt from>")
        await tui.loses("Eve")
        await walk(tui, "V <Earlier head> enter <The log verifies> B <Back up the log> 'b.db' enter <Backed up>")
    with closing(sqlite3.connect(tmp_path / "b.db")) as copy:
        assert copy.execute("select count(*) from events").fetchone() == (workspace.verify().events,)
