from textual import events

from evaltrail.engine import ColumnSpec, Workspace
from support.projects import until
from support.snapshots import walk
from support.tui import NARROW, open_tui


async def test_a_burst_of_keys_fills_the_fields_that_slow_typing_would(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("support")
        for column in ("question", "expected"):
            workspace.columns.add("support", ColumnSpec(name=column))
        async with open_tui(workspace, NARROW) as tui:
            await walk(tui, "<1 of 1> enter <1 Cases> a <Add a case>")
            for key in [*"onex", "backspace", "tab", *"two", "tab", *"three", "ctrl+s"]:
                tui.app.post_message(events.Key(key, key if len(key) == 1 else None))
            await tui.sees("▌ one")
        (case,) = until(lambda: list(workspace.cases.list("support")))
        assert (case.name, case.values) == ("one", {"question": "two", "expected": "three"})
