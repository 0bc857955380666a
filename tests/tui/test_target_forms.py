"""The forms of `http` and `command` targets."""

import pytest
from textual.widgets import Select

from support.model_server import ModelServer, error
from support.projects import write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def fill(tui, kind, texts):
    tui.app.screen.query_one(Select).value = kind
    for key, text in texts.items():
        await tui.until(lambda key=key: key in tui.fields and tui.fields[key].is_mounted)
        tui.fields[key].fill(tui.fields[key].mode, text)


async def test_a_command_and_a_service_are_tried_and_saved(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"question": "hi"}], targets=[], evaluators=[])
    workspace.suites.apply("suite.json")
    with ModelServer(error(401, "Who?"), lambda request: {"answer": request.body["q"].upper()}) as server:
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite("2", "gate")
            await tui.press("a")
            await tui.sees("New target")
            await fill(tui, "command", {"options.argv": '["cat"]', "inputs.question": "case.question"})
            await tui.press("ctrl+r")
            await tui.sees('{"question":"hi"}')
            await tui.press("escape")
            await fill(tui, "http", {"options.url": server.url, "options.body": '{"q": "{question}"}'})
            await tui.press("ctrl+r")
            await tui.sees("denies access")
            await tui.press("]")
            await tui.sees("HI")
            await tui.press("escape", "ctrl+s")
            await tui.until(lambda: workspace.targets.list("s"))
    saved = workspace.targets.get("s", "http")
    assert (saved.options, saved.inputs) == ({"url": server.url, "body": {"q": "{question}"}}, {})
