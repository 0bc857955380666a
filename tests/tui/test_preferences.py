"""Pairwise judging from the Compare tab: a judge's result and reasons, and a person's blind vote."""

import asyncio
import re

import pytest

from evaltrail.tui.widgets.typeahead import MIN_READ_SECONDS
from support.model_server import ModelServer
from support.preferences import SIDES, by_quality, counts, pairs_project
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui

pytestmark = pytest.mark.slow

PAIRS = [("bad", f"good {AWKWARD}"), ("good", "bad"), ("same", "same")]


async def open_preferences(tui):
    await tui.open_suite("4", "Inconclusive")
    await tui.press("P")
    await tui.sees("Press a to ask a judge")


async def vote_for_good(tui):
    await asyncio.sleep(MIN_READ_SECONDS + 0.02)
    await tui.press("1" if re.search(r"good.* │ bad", tui.text) else "2")


async def test_a_person_votes_blind_and_then_sees_how_far_a_judge_agrees(tmp_path):
    with ModelServer(by_quality) as server:
        workspace = pairs_project(tmp_path, PAIRS, server)
        async with open_tui(workspace) as tui:
            await open_preferences(tui)
            await tui.press("v")
            await tui.sees("Criterion")
            await tui.press("enter")
            await tui.sees("0 of 2 voted on", "question 000")
            assert not re.search(r"\b(old|new)\b", tui.text)
            await vote_for_good(tui)
            await tui.sees("1 of 2 voted on")
            await tui.until(lambda: workspace.preferences.list(*SIDES))
            await tui.press("u")
            await tui.sees("0 of 2 voted on", "vote was taken back")
            for shown in ("1 of 2 voted on", "Every pair has a vote."):
                await vote_for_good(tui)
                await tui.sees(shown)
            await tui.press("escape")
            await tui.sees("judged by people", "For new: 1 won, 1 lost, 1 tied")
            assert not server.requests

            await tui.press("a")
            await tui.sees("Max cost")
            await tui.press("down", *"x", "enter")
            await tui.sees("✗", "'x'")
            await tui.press("ctrl+u", *"local", "enter")
            await tui.sees("judged by small", "Agrees with people: 100% of 2", "good against bad")
            await tui.press("j")
            await tui.sees(*AWKWARD_SHOWN.split())
            await tui.press("t")
            await tui.sees("judged by people")


async def test_a_judge_can_be_stopped_and_its_answers_are_kept(tmp_path):
    with ModelServer() as server:
        server.script = [by_quality, by_quality, lambda request: server.closing.wait(0.1) or by_quality(request)]
        workspace = pairs_project(tmp_path, [("bad", "good")] * 200, server)
        async with open_tui(workspace, NARROW) as tui:
            await open_preferences(tui)
            await tui.press("a")
            await tui.sees("Max cost")
            await tui.press("up", "up", "up", "up", "ctrl+u", "1", "enter")
            await tui.sees("▶ judging", "new wins")
            await tui.press("s")
            await tui.sees("The judging stopped.", "the judge has yet to be asked")
        (result,) = workspace.preferences.list(*SIDES)
        assert counts(result) == (len(server.requests) // 2, 0, 0, 0)
        assert result.usage.replies == len(server.requests) < 400
