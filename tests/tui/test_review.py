import asyncio
import sqlite3
from contextlib import closing

import pytest
from textual import events

from evaltrail.tui.past.page import PastPage
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.widgets.typeahead import MIN_READ_SECONDS
from support.projects import run_suite, write_suite
from support.snapshots import walk
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow

SAME = {"name": "same", "kind": "exact_match", "options": {"expected": "right"}}


@pytest.fixture
def workspace(tmp_path):
    cases = [{"output": text} for text in ("right", "wrong [/]", "right", "wrong [/]")]
    with write_suite(tmp_path, cases=cases, evaluators=[SAME]) as workspace:
        run_suite(workspace)
        yield workspace


async def open_run(tui):
    await tui.app.push_screen(RunScreen(tui.app.workspace.runs.get(1)))
    await tui.sees("reason or output")


async def read_then(tui, *keys):
    """All the keys come at once, after time enough to read the screen."""
    await tui.settle()
    await asyncio.sleep(MIN_READ_SECONDS + 0.02)
    for key in keys:
        tui.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await tui.settle()


def labels(workspace):
    return {trial.key: (trial.label.verdict, trial.label.reason) for trial in workspace.reviews.list(1)}


async def test_a_label_shows_beside_the_score_and_can_be_removed(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await open_run(tui)
        await read_then(tui, "P", *"fine", "enter")
        await tui.sees("✗ c2", "◆ labelled pass")
        await walk(tui, "enter <✗ failed> <: fine> d")
        await tui.loses("labelled")
    assert labels(workspace) == {}


async def test_the_queue_hides_scores_moves_on_is_corrected_resumed_and_summed_up(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await open_run(tui)
        await walk(tui, "L <Seed> 'x' enter <whole number> ctrl+u '2' tab '7' enter <0 of 2 labelled> <scores hidden>")
        queue = workspace.reviews.queue(1)
        assert queue.sample.seed == 7
        assert not any(word in tui.text for word in ("same", "passed", "failed", "✓", "✗"))
        await read_then(tui, "p")
        await walk(tui, "<1 of 2 labelled> [ <◆ labelled pass> <exact_match>")
        await read_then(tui, "f", "escape", "L")
        await tui.sees("1 of 2 labelled", "scores hidden")
        await read_then(tui, "F", *"poor", "enter")
        await walk(tui, "<The whole sample is labelled> A <Labelled pass> <Corrected by the labels of 2 cases>")
    assert labels(workspace) == {queue.keys[0]: ("fail", None), queue.keys[1]: ("fail", "poor")}


async def test_keys_typed_ahead_label_nothing_unseen_and_quitting_loses_no_label(workspace):
    first = workspace.reviews.draw(1, 4).keys[0]
    async with open_tui(workspace, NARROW) as tui:
        await open_run(tui)
        await walk(tui, "L <scores hidden>")
        await read_then(tui, *"pppf", "F", "x", "enter")
        await walk(tui, "<Not labelled yet> escape <Not labelled: that key> <1 of 4 labelled>")
        assert labels(workspace) == {first: ("pass", None)}
        await walk(tui, "u <label was taken back> <0 of 4 labelled>")
        await read_then(tui, "f", "q")
    assert labels(workspace) == {first: ("fail", None)}


async def test_labels_that_wait_for_another_writer_keep_their_order(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await open_run(tui)
        with closing(sqlite3.connect(next(workspace.root.glob(".evaltrail/*.db")))) as other:
            other.execute("begin immediate")
            await read_then(tui, *"fpfpfp")
    assert list(labels(workspace).values()) == [("pass", None)]


async def test_imported_labels_give_disagreements_that_open_but_no_corrected_rate(workspace):
    (workspace.root / "l.csv").write_text("case,label,reason\nc1,fail,rude [/]\nc2,fail,\n")
    async with open_tui(workspace, NARROW) as tui:
        await open_run(tui)
        await walk(tui, "A <No trial has a label> i 'l.csv' <Would label 2 trials> enter <Agrees with 1 of 2>")
        tui.app.clear_notifications()
        await walk(tui, "<No corrected pass rate> <rude [/]> j enter <Output> <✓ passed> <◆ labelled fail>")


async def test_nothing_is_labelled_in_the_past(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await tui.app.push_screen(PastPage(workspace.suites.get("s"), workspace.runs.get(1).operation))
        await open_run(tui)
        await read_then(tui, "p")
        await tui.sees("This is the past")
    assert labels(workspace) == {}
