"""The notices that a suite and its file differ, and the keys that apply and save the file."""

import json

from support.git import replace_in
from support.projects import MATCH, write_suite
from support.tui import NARROW, open_tui


async def test_the_header_and_the_run_form_follow_the_file_and_one_key_applies_or_saves(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    file = tmp_path / "suite.json"
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite()
        await tui.press("D")
        await tui.sees("! edits not in suite.json · W saves")
        await tui.press("c", "R")
        await tui.until(lambda: "R rescores a run" in tui.toasts[-1].message)
        await tui.press("W")
        await tui.loses("edits not in")
        assert [case["name"] for case in json.loads(file.read_text())["cases"]] == ["c1", "c1 copy"]

        replace_in(file, '"bot"', '"new"')
        await tui.sees("! suite.json changed · ^l applies")
        await tui.press("W")
        await tui.until(lambda: "Press ^l to apply it" in tui.toasts[-1].message)
        await tui.press("escape", "r")
        await tui.sees("suite.json has changed since it was applied", "[x] bot")
        tui.fields["iterations"].fill("2")
        await tui.press("ctrl+l")
        await tui.sees("[x] new")
        await tui.press("ctrl+s")
        await tui.sees("› run 1")
        await tui.until(lambda: workspace.runs.get(1).status == "completed")
        assert workspace.runs.get(1).iterations == 2

        workspace.cases.edit("s", "c1 copy", new_name="mine")
        workspace.cases.edit("s", "c1", {"expected": "mine"})
        file.write_text(file.read_text().replace('"expected": "a"', '"expected": "theirs"', 1))
        await tui.press("ctrl+l")
        await tui.sees("Apply a suite file", 'file:  "theirs"')
        await tui.press("escape")
        file.unlink()
        await tui.sees("✗ suite.json is missing")
        await tui.press("ctrl+l")
        tui.app.clear_notifications()  # The earlier steps' toasts would cover the form.
        await tui.sees("Detach the suite")
        await tui.press("ctrl+g")
        await tui.loses("suite.json is missing")
