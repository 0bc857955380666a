import pytest
from textual.widgets import Select

from support.projects import write_suite
from support.targets import write
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def fill(tui, texts):
    for key, text in texts.items():
        await tui.until(lambda key=key: key in tui.fields and tui.fields[key].is_mounted)
        tui.fields[key].fill("value", text)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("javascript", {"function": "a.js", "code": "({pass: false, reason: fn(output)})"}),
        ("python", {"code": "{'pass': False, 'reason': 'saw ' + output}", "threshold": 0.5}),
    ],
)
async def test_an_evaluator_with_code_and_a_transform_is_tried_and_saved(tmp_path, kind, options):
    write(tmp_path, {"a.js": "module.exports = (output) => 'saw ' + output"})
    workspace = write_suite(tmp_path, cases=[{"output": "abc"}], evaluators=[])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        await tui.press("down", "a")
        await tui.sees("New evaluator")
        tui.app.screen.query_one(Select).value = kind
        await fill(tui, {f"options.{name}": str(value) for name, value in options.items()})
        await fill(tui, {"transform": "python=output.upper()\ntext"})
        await tui.press("ctrl+r")
        await tui.sees("saw ABC")
        await tui.press("escape", "ctrl+s")
        await tui.until(lambda: workspace.evaluators.list("s"))
    saved = workspace.evaluators.get("s", kind)
    assert (saved.options, saved.transform) == (options, [{"python": "output.upper()"}, "text"])


async def test_a_targets_form_keeps_the_steps_that_it_shows(tmp_path):
    steps = [{"javascript": "const a = 1\nreturn output"}, {"function": "a.py:f", "python": "fn(output)"}]
    target = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}, "transform": steps}
    workspace = write_suite(tmp_path, cases=[{"output": "abc"}], targets=[target])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace) as tui:
        await tui.open_suite("2", "gate")
        await tui.sees("Transform")
        await tui.press("e")
        await tui.until(lambda: "transform" in tui.fields)
        await fill(tui, {"transform": tui.fields["transform"].text + "\ntext"})
        await tui.press("ctrl+s")
        await tui.until(lambda: workspace.targets.get("s", "bot").transform != steps)
    assert workspace.targets.get("s", "bot").transform == [*steps, "text"]
