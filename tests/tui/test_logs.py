"""Turning a log into cases in the TUI, and editing a source's case in its file."""

import json
import sys
from pathlib import Path

import pytest

from evaltrail.engine import Workspace
from evaltrail.tui.widgets.editor import editor_arguments
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("vi", "vi +7 /a.csv"),
        ("/usr/bin/nano -w", "/usr/bin/nano -w +7 /a.csv"),
        ("emacs -nw", "emacs -nw +7 /a.csv"),
        ("code", "code --wait --goto /a.csv:7"),
        ("subl -w", "subl -w /a.csv:7"),
        ("hx", "hx /a.csv:7"),
        ("unheard-of", "unheard-of /a.csv"),
    ],
)
def test_each_editor_is_given_the_line_in_its_own_way(command, arguments):
    assert editor_arguments(command, Path("/a.csv"), 7) == arguments.split()


async def test_a_log_becomes_a_source_whose_case_is_edited_at_its_line(tmp_path, monkeypatch):
    rows = ({"id": f"r{n}", "input": [{"text": f"why {n}"}], "ms": n} for n in range(9))
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (editor := tmp_path / "vi").write_text(
        f"""#!{sys.executable}
import pathlib, sys
line, file = int(sys.argv[1]), pathlib.Path(sys.argv[2])
lines = file.read_text().splitlines()
lines[line - 1] = lines[line - 1].replace("why", "how")
file.write_text("\\n".join(lines))
"""
    )
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("s")
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite("1", "No cases yet")
            await tui.press("i")
            await tui.sees("Import cases")
            fields = tui.fields
            fields["path"].control.value, fields["key"].control.value = "log.jsonl", "id"
            fields["how"].control.value = "keep the file as a source: the cases follow it"
            fields["choose"].query_one("Checkbox").value = True
            fields["columns"].control.text, fields["where"].control.text = "question = input.0.text\nms", "sm>3"
            await tui.sees("no field named 'sm'")
            fields["where"].control.text, fields["sample"].control.value = "ms>3\nquestion!=why 8", "2"
            await tui.sees("Seed", "9 rows read, 4 matched, 2 taken")
            await tui.press("ctrl+s")
            await tui.sees("linked to log.jsonl")
            first, second = workspace.cases.list("s")
            await tui.press("G", "E")
            await tui.sees(f"how {second.values['ms']}", f"why {first.values['ms']}")

            saved = workspace.history.latest()
            await tui.press("2")
            await tui.sees("gate")
            tui.app.screen.tab.browser.table.select(("sources", "log"))
            await tui.press("e")
            await tui.sees("Edit source log")
            assert (tui.fields["where"].value, tui.fields["sample"].value) == ("ms>3\nquestion!=why 8", "2")
            await tui.press("ctrl+s")
            await tui.loses("Edit source")
            assert workspace.history.latest() == saved
