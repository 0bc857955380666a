"""An app that nobody touches does almost nothing, and still notices what the log can't tell it."""

import os
import signal

import pytest

from support.projects import until, write_suite
from support.tui import open_tui

BOT = """
    import os, pathlib, time

    def answer(question):
        pathlib.Path("run's process").write_text(str(os.getppid()))
        time.sleep(60)
"""


async def test_the_cursor_of_a_focused_field_does_not_blink(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace) as tui:
        await tui.open_suite()
        await tui.press("a")
        await tui.sees("a message for the history")
        assert tui.app.focused.cursor_blink is False
        await tui.press("tab")
        assert tui.app.focused.cursor_blink is False


@pytest.mark.slow
async def test_a_run_whose_process_is_killed_shows_as_interrupted(tmp_path):
    workspace = write_suite(tmp_path, BOT, cases=[{"question": "a"}])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace) as tui:
        await tui.open_suite()
        workspace.runs.spawn("s")
        file = tmp_path / "run's process"
        process = int(until(lambda: file.exists() and file.read_text()))
        await tui.sees("▶ run 1")
        assert workspace.runs.any_running()
        os.kill(process, signal.SIGKILL)
        await tui.sees("interrupted")
        assert not workspace.runs.any_running()
