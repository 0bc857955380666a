"""The screen of a run's confusion matrix, and the gate's form for a classification."""

import pytest

from evaltrail.tui.runs.screen import RunScreen
from support.classifying import BOT, TICKETS, classified
from support.projects import MATCH, run_suite
from support.tui import open_tui

pytestmark = pytest.mark.slow


async def test_a_cell_or_a_class_opens_its_trials_and_the_cursor_stays(tmp_path):
    oracle = {"name": "oracle", "kind": "recorded", "inputs": {"output": "case.label"}}
    workspace = classified(tmp_path, TICKETS, targets=[BOT, oracle])
    async with open_tui(workspace, (80, 24)) as tui:
        await tui.app.push_screen(RunScreen(run_suite(workspace)))
        await tui.sees("K confusion matrix")
        await tui.press("K")
        await tui.sees("accuracy 60.0%", "billing → billing: 4 of 7", "72.7%")
        await tui.press("j", "enter")
        await tui.sees("This cell has no trials.")
        await tui.press("n", "enter")
        await tui.sees("expected billing · predicted refund", "c4", "c5", "1 of 2")
        await tui.press("escape", "l")
        await tui.sees("billing → no label: 1 of 7")
        await tui.press("tab", "j", "enter")
        await tui.sees("expected refund", "1 of 3")
        await tui.press("escape", "t")
        await tui.sees("oracle › intent", "accuracy 100%")
        workspace.runs.prune(1, outputs=True)
        await tui.sees("lack 10 trials whose labels were erased", "accuracy 100%")


async def test_a_large_matrix_scrolls_with_the_cursor_and_shows_labels_as_text(tmp_path):
    names = [f"[/]類{number:02}" for number in range(40)]
    workspace = classified(tmp_path, [(name, name) for name in names])
    async with open_tui(workspace, (80, 24)) as tui:
        await tui.app.push_screen(RunScreen(run_suite(workspace)))
        await tui.press("K")
        await tui.sees("rows 1–")
        await tui.press("G")
        await tui.sees("[/]類39 → [/]類39: 1 of 1", "–40 of 40 · columns")
        await tui.pilot.click("ConfusionGrid", offset=(26, 2))
        await tui.sees(": 0 of 1")


async def test_the_gates_form_sets_thresholds_and_the_key_says_why_a_run_has_no_matrix(tmp_path):
    workspace = classified(tmp_path, TICKETS, evaluators=[MATCH | {"inputs": {"expected": "case.label"}}])
    without = run_suite(workspace)
    classified(tmp_path, TICKETS).suites.apply("suite.json")
    async with open_tui(workspace) as tui:
        await tui.open_suite("2", "intent")
        await tui.press("/", *"pass rate", "enter", "e")
        await tui.sees("Edit the gate", "intent.macro_f1")
        for key, text in {"metrics.intent.accuracy": ">= 0.9", "others": "intent.recall.refund>=0.5"}.items():
            tui.fields[key].query_one("Input").value = text
        await tui.press("ctrl+s")
        await tui.loses("Edit the gate")
        least = {"intent.accuracy": {"at_least": 0.9}, "intent.recall.refund": {"at_least": 0.5}}
        assert workspace.suites.get("s").gate.metrics == least
        await tui.app.push_screen(RunScreen(without))
        await tui.press("K")
        await tui.sees("no evaluator of the kind classification")
