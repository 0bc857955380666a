"""Starting a run that stops once decided, and watching its interval narrow."""

import pytest

from evaltrail.engine import Workspace
from support.gates import Repo
from support.tui import NARROW, open_tui

WAITS = """
def wait(question):
    import os, time
    with open("calls", "a") as calls:
        calls.write(".")
    while os.path.getsize("calls") > 40 and not os.path.exists("go"):
        time.sleep(0.02)
    return RIGHT
"""


@pytest.mark.slow
async def test_the_interval_narrows_until_the_run_is_decided_and_the_rest_can_be_run(tmp_path):
    repo = Repo(tmp_path, 200)
    repo.run()
    repo.returns, repo.more_code = "wait(question)", WAITS
    repo.write()
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.open_suite()
        await tui.press("r")
        await tui.sees("Run 200 cases")
        tui.fields["baseline"].fill("latest")
        tui.fields["margin"].fill("6")
        await tui.press("ctrl+s")
        await tui.sees("A margin is only for")
        tui.fields["until_decided"].control.value = "yes"
        await tui.press("ctrl+s")
        await tui.sees("undecided after 40 cases", "−11.0 to +12.9", "╎ −6 points")
        (tmp_path / "go").touch()
        await tui.sees("decided · ✓ gate holds · 80 of 200 trials", "decided after 76", "saved 120 of 200 calls")
        await tui.press("c")
        await tui.sees("Resume run 2")
        await tui.press("ctrl+s")
        await tui.sees("completed", "Every case was run")


@pytest.mark.slow
async def test_a_decided_run_is_not_shown_as_one_that_is_still_to_be_scored(tmp_path):
    repo = Repo(tmp_path, 200)
    repo.run()
    repo.run("--baseline", 1, "--until-decided")
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.sees("✓ passed  decided on 100 cases")
        await tui.open_suite("4", then="100 unpaired")
        assert "not scored yet" not in tui.text
