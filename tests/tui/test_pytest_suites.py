"""A suite that pytest records, in the TUI."""

import pytest

from support.pytest_project import ANSWERS, PytestProject
from support.tui import NARROW, open_tui


@pytest.mark.slow
async def test_lists_tell_a_tests_rows_apart_and_r_says_that_pytest_runs_them(tmp_path, monkeypatch):
    project = PytestProject(tmp_path, monkeypatch)
    project.write({"test_with_a_very_long_file_name.py": ANSWERS})
    assert project.pytest_process().code == 0
    async with open_tui(project.workspace, NARROW) as tui:
        await tui.open_suite(then="test_answers[qb]")
        await tui.press("r")
        await tui.sees("pytest runs this suite's tests")
        await tui.press("3")
        await tui.sees("completed")
        await tui.press("enter")
        await tui.sees("✓ test_answers[qb]")
