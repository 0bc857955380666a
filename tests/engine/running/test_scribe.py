import shutil
import signal
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import psutil
import pytest

from evaltrail.domain.events.runs import RunResumed, TrialExecuted, TrialJudged, TrialScored
from evaltrail.engine import RunOptions, Unfinished
from evaltrail.engine.running.scribe import Batch, Scribe
from evaltrail.eventstore.log import Log
from support.projects import MATCH, run_suite, until, write_suite

BOT = """
    import asyncio, os
    async def answer(n):
        while n == "0" and os.path.exists("hold"):
            await asyncio.sleep(0.01)
        return "a"
"""


def scribes():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "evaltrail.engine.running.scribing" in child.cmdline() else []
    return found


@pytest.fixture
def handing(tmp_path):
    """A ready scribe, its log, and a maker of further attempts at the run's one trial."""
    run_suite(write_suite(tmp_path, cases=[{"output": "a"}]))
    with closing(Log(tmp_path / ".evaltrail/log.db")) as log:
        [first] = [each for page in log.events(1, log.head()[0]) for each in page if type(each.event) is TrialExecuted]
        scribe = Scribe(log, first.event.run, first.operation)
        until(lambda: scribe.ready)
        yield scribe, log, lambda n: replace(first.event, attempt=n, execution=f"e{n}", output={"é": [n, 0.5, None]})
        scribe.dismiss()


def test_the_scribe_stores_events_as_they_were_and_what_it_did_not_store_comes_back(handing):
    scribe, log, attempt = handing
    executed, committed = attempt(2), []
    ids = executed.stream, executed.run, executed.case, executed.execution
    events = [executed, TrialJudged(*ids, "j", {"m": 1}, lenders=["x"]), TrialScored(*ids, "passed", {"j": {"m": 1}})]
    scribe.hand(Batch(events, lambda: committed.append(1)))
    until(lambda: committed)
    assert [stored.event for stored in log.stream(executed.stream)[2:]] == events

    with log.writing():
        scribe.hand(waiting := Batch([attempt(3)], lambda: committed.append(2)))
        assert scribe.dismiss() == [waiting]
    assert committed == [1]


def test_a_batch_that_landed_without_an_answer_does_not_come_back(handing):
    scribe, log, attempt = handing
    committed = []
    scribes()[0].suspend()
    scribe.hand(landed := Batch([attempt(2), attempt(3)], lambda: committed.append(1)))
    scribe.hand(lost := Batch([attempt(4)], lambda: committed.append(2)))
    with log.writing():
        log.append(log.stream(attempt(2).stream)[0].operation, landed.events)
    assert (scribe.dismiss(), committed) == ([lost], [1])


def test_the_scribe_stores_nothing_once_another_process_has_resumed_the_run(handing):
    scribe, log, attempt = handing
    with log.writing():
        head = log.append(1, [RunResumed(attempt(2).run, "2026-01-05T09:30:00.000Z", 0, 1, 1.0)])
    scribe.hand(Batch([attempt(2)], list))
    until(lambda: scribe.ended)
    assert log.head()[0] == head


def test_a_long_run_takes_on_a_scribe_and_stores_every_trial_once_though_it_is_killed(tmp_path):
    (tmp_path / "rows.csv").write_text("n,expected\n" + "".join(f"{n},a\n" for n in range(3000)))
    workspace = write_suite(tmp_path, BOT, sources=[{"name": "rows", "path": "rows.csv"}], evaluators=[MATCH])
    (hold := tmp_path / "hold").touch()

    def kill(run):
        if hold.exists() and (found := scribes()):
            found[0].kill()
            hold.unlink()

    run = workspace.runs.start("suite.json", RunOptions(concurrency=4, timeout=30), on_progress=kill)
    assert not hold.exists()
    assert (run.status, run.executed, run.targets[0].passed, scribes()) == ("completed", 3000, 3000, [])


def test_a_second_ctrl_c_ends_the_wait_for_a_locked_log_and_the_run_can_be_resumed(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    with ExitStack() as held, pytest.raises(Unfinished, match="is locked by another process"):

        def lock(_):
            held.enter_context(held.enter_context(closing(Log(tmp_path / ".evaltrail/log.db"))).writing())
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

        workspace.runs.start("suite.json", on_progress=lock)
    assert workspace.runs.resume(1).scored == 1


def test_a_run_whose_log_is_deleted_says_so_and_makes_no_new_one(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    with pytest.raises(Unfinished, match="was deleted or moved") as raised:
        workspace.runs.start("suite.json", on_progress=lambda _: shutil.rmtree(tmp_path / ".evaltrail"))
    assert (raised.value.hint, (tmp_path / ".evaltrail").exists()) == (None, False)
