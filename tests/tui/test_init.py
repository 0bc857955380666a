"""Writing a first suite from the empty first screen."""

import pytest

from evaltrail.engine import Workspace
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def test_the_form_shows_its_guesses_and_writes_and_opens_the_suite(tmp_path):
    (tmp_path / "bot.py").write_text("def answer(question):\n    return 'In 30 days.'")
    (tmp_path / "rows.csv").write_text("id,question,expected,[/]other\nrefund,When?,30 days,never\n")
    workspace = Workspace(tmp_path, search=False)
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("Press n to write one")
        await tui.press("n")
        await tui.sees("It tests bot.py:answer on 1 case from")
        assert not tui.fields["url"].display and not (tmp_path / "suite.yaml").exists()
        tui.fields["expected"].fill("question")
        await tui.sees("The target gets the column 'question'")
        tui.fields["expected"].fill("[/]other")
        await tui.press("ctrl+s")
        await tui.sees("Wrote suite.yaml", "1 Cases", "refund")
    [suite] = workspace.suites.list()
    assert workspace.runs.start(suite.name).targets[0].failed == 1


async def test_the_fields_follow_what_is_being_tested(tmp_path):
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.sees("No suites here yet")
        await tui.press("n")
        await tui.sees("It tests")
        tui.fields["testing"].control.value = "service"
        await tui.sees("This needs an answer")
        assert tui.fields["url"].display and not tui.fields["function"].display
        tui.fields["url"].fill("http://127.0.0.1:8000/ask")
        await tui.sees("It tests http://127.0.0.1:8000/ask")


async def test_a_clone_that_has_a_suite_file_is_told_to_apply_it(tmp_path):
    (tmp_path / "suite.yaml").write_text("name: s")
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.sees("Press i to apply suite.yaml.")
        await tui.press("r")
        await tui.sees("There is no suite to run. Press i")
