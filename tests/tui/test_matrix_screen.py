"""The TUI's matrix of cases by targets."""

import re

from evaltrail.engine import RunOptions
from evaltrail.tui.matrix.table import MatrixTable
from support.conversations import BOT, bot
from support.matrix_project import twelve_targets, two_targets, write_held
from support.projects import run_suite, write_suite
from support.snapshots import walk
from support.tui import NARROW, open_tui


async def open_matrix(tui):
    await tui.open_suite("3", "data file")
    await tui.press("M")


async def test_the_matrix_filters_and_previews_a_case_on_every_target(tmp_path):
    async with open_tui(workspace := two_targets(tmp_path)) as tui:
        await tui.open_suite("3", "data file")
        await walk(tui, "enter <─ trials> M <targets disagree on 3 of 6> <1 of 6>")
        assert re.search(r"case +question +old +new +│\n│ +pass rate +40.0% +40.0%", tui.text)
        assert re.search(r"fixed +Refund\? +✗ 14 days +✓ 30 days", tui.text)
        assert r"✗ @team <b>x</b> [/] `a|b` \x1b" in tui.text
        await walk(tui, "j j D <only disagreements: 3 of 6> <1 of 3> <─ fixed ─>")
        assert re.search(r"✗ failed.*│ ✓ passed", tui.text)
        assert re.search(r"│ same: .*│ 30 days(.|\n)*│ 14 days +│", tui.text)
        await walk(tui, "j D <4 of 6> / 'topic=billing day' enter <on 1 of 1> <─ fixed ─>")
        await walk(tui, "escape <on 3 of 6> / 'topic>' enter <has nothing to compare with>")
        await walk(tui, "escape <on 3 of 6> / 'Hello' enter <on 0 of 1> D <disagree on none of 1 case> D escape")
        await tui.sees("on 3 of 6")
        workspace.cases.redact("s", "fixed")
        await tui.sees("✗ (erased)")
        workspace.runs.delete(1)
        await tui.sees("No runs yet")


async def test_many_targets_scroll_beside_all_their_marks_and_can_be_chosen(tmp_path):
    async with open_tui(workspace := twelve_targets(tmp_path), NARROW) as tui:
        await open_matrix(tui)
        await tui.sees("columns 1–2 of 12", "✓✓✓✓✓✓✓✓✓✓✓✗", "large-2026-a,0.5")
        await tui.press(*"l" * 11)
        await tui.sees("columns 11–12 of 12", "large-2026-d,1", "66.7%", "✗ Never.")
        await walk(tui, "j enter <bot/model=large-2026-d,> <temperature=1> <Never.> escape")
        await walk(tui, "t <Space ticks> space ctrl+s <1 of 12 targets> D <can't disagree>")
        await walk(tui, "t <Space ticks> down space ctrl+s <disagree on 0 of 3 · 2 of 12 targets>")
    names = [target.name for target in workspace.runs.get(1).targets]
    columns = MatrixTable(workspace.trials.matrix(1, targets=names[:4]), 66, 0).columns()
    assert [column.title for column in columns[1:]] == ["…ge-2026-a,0", "…-2026-a,0.5", "…ge-2026-a,1", "…ge-2026-b,0"]


async def test_the_matrix_follows_a_live_run(tmp_path):
    workspace = write_held(tmp_path)
    workspace.suites.apply(tmp_path / "suite.json")
    workspace.runs.spawn("s", RunOptions(concurrency=1))
    try:
        async with open_tui(workspace, NARROW) as tui:
            await open_matrix(tui)
            await walk(tui, "<… waiting> <running, > j <2 of > enter <─ c2 ─>")
            (tmp_path / "go").touch()
            await tui.sees("✗ failed")
            await walk(tui, "escape <disagree on 40 of 40> <2 of 40>")
    finally:
        (tmp_path / "go").touch()


async def test_a_conversation_shows_its_last_reply_and_opens_as_a_chat(tmp_path):
    workspace = write_suite(tmp_path, BOT, cases=[{"turns": ["hello", "bye"]}], targets=[bot()])
    run_suite(workspace)
    async with open_tui(workspace) as tui:
        await open_matrix(tui)
        await tui.sees("· 2: bye", "unscored", "user: hello", "reply: 1: hello", "reply: 2: bye")
        await walk(tui, "D <has one target>")
