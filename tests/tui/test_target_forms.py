"""The forms of `http` and `command` targets."""

from textual.widgets import Select

from evaltrail.tui.widgets.fields import Field
from support.model_server import ModelServer, error
from support.projects import write_suite
from support.tui import NARROW, open_tui


async def fill(tui, kind, texts):
    tui.app.screen.query_one(Select).value = kind
    for key, text in texts.items():

        def mounted(key=key):
            return [field for field in tui.app.screen.query(Field) if field.key == key and field.is_mounted]

        await tui.until(mounted)
        mounted()[0].fill(mounted()[0].mode, text)


async def test_a_command_and_a_service_are_tried_and_saved(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"question": "hi"}], targets=[], evaluators=[])
    workspace.suites.apply("suite.json")
    with ModelServer(error(401, "Who?"), lambda request: {"answer": request.body["q"].upper()}) as server:
        async with open_tui(workspace, NARROW) as tui:
            await tui.sees("1 of 1")
            await tui.press("enter")
            await tui.sees("2 Setup")
            await tui.press("2")
            await tui.sees("gate")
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
