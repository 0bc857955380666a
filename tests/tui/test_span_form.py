import pytest
from textual.widgets import Select

from support.agent_spans import tool
from support.projects import write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def test_a_span_evaluator_is_tried_and_saved(tmp_path):
    target = {"name": "old", "kind": "recorded", "inputs": {"spans": "case.spans"}}
    workspace = write_suite(tmp_path, cases=[{"spans": [tool("rm", 0, 1)]}], targets=[target], evaluators=[])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        await tui.press("down", "a")
        await tui.sees("New evaluator")
        tui.app.screen.query_one(Select).value = "span"
        for key, text in {"options.kind": "tool", "options.max": "0"}.items():
            await tui.until(lambda key=key: key in tui.fields and tui.fields[key].is_mounted)
            tui.fields[key].fill(tui.fields[key].mode, text)
        await tui.press("ctrl+r")
        await tui.sees('1 span with kind "tool"')
        await tui.press("escape", "ctrl+s")
        await tui.until(lambda: workspace.evaluators.list("s"))
    assert workspace.evaluators.get("s", "span").options == {"kind": "tool", "max": 0}
