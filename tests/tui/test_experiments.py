"""A grid and a baseline, from the start form to the run's screen."""

import pytest

from evaltrail.engine import RunOptions
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.runs.start import StartForm
from support.model_server import ModelServer
from support.projects import MATCH, run_suite, write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def test_the_form_starts_a_gated_grid_and_the_screen_ranks_it(tmp_path):
    with ModelServer(lambda request: "a" if request.body["model"] == "good" else "b") as server:
        target = {
            "name": "bot",
            "kind": "chat",
            "options": {"connection": "c", "model": "good", "prompt": "{expected}"},
        }
        workspace = write_suite(
            tmp_path,
            cases=[{"expected": "a"}] * 8,
            targets=[target],
            connections=[{"name": "c", "base_url": server.url}],
            evaluators=[MATCH],
        )
        first = run_suite(workspace)
        async with open_tui(workspace, NARROW) as tui:
            await tui.app.push_screen(StartForm(workspace.suites.get("s"), RunOptions(), first, may_cost=False))
            for key, text in (("vary", "model=bad,good"), ("baseline", "latest")):
                tui.fields[key].take_focus()
                await tui.settle()
                await tui.press(*text)
            await tui.press("ctrl+s")
            await tui.until(lambda: workspace.runs.count() == 2 and workspace.runs.get(2).finished)
            await tui.app.push_screen(RunScreen(workspace.runs.get(2)))
            await tui.sees(
                "run 1 · 1 worse · 1 inconclusive", "bot → bot/model=bad: worse", "The leader beats every other target"
            )
            assert "! rerun ✗  C compare" in tui.lines[-1]
            assert any(line.strip("│ ").startswith("1  bot/model=good") and "leader" in line for line in tui.lines)
