import asyncio
import shutil
import signal
import threading
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from evaltrail.domain.events.runs import RunResumed, TrialExecuted, TrialJudged, TrialScored
from evaltrail.engine import RunOptions, Unfinished
from evaltrail.engine.runner.pipeline.outbox import Outbox, Work
from evaltrail.engine.runner.pipeline.writer_process import WriterProcess
from evaltrail.eventstore.log import Log
from support.projects import MATCH, run_suite, until, write_suite

BOT = """
    import asyncio, os
    async def answer(n):
        while n == "0" and os.path.exists("hold"):
            await asyncio.sleep(0.01)
        return "a"
"""


def writers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "evaltrail.engine.runner.pipeline.writer_main" in child.cmdline() else []
    return found


class WriterFixture:
    """A ready writer with its outbox, for further attempts at a run's one trial. Two calls may be uncommitted."""

    def __init__(self, log, loop):
        [first] = [each for page in log.events(1, log.head()[0]) for each in page if type(each.event) is TrialExecuted]
        self.log, self.first, self.loop, self.outbox = log, first, loop, Outbox(loop, 1)
        self.writer = WriterProcess(log, first.event.run, first.operation, self.outbox)
        until(lambda: self.writer.ready)
        self.writer.request_commit()

    def attempt(self, n, output=None):
        return self.first.event.replace(attempt=n, execution=f"e{n}", output=output or {"é": [n, 0.5, None]})

    def call(self, *events):
        async def made():
            async with self.outbox.permit(Work.COSTLY) as queued:
                queued += events

        return asyncio.run_coroutine_threadsafe(made(), self.loop)

    def put(self, *events):
        self.call(*events).result(20)

    def left(self):
        return [batch.events for batch in self.writer.stop()]


@pytest.fixture
def setup(tmp_path):
    run_suite(write_suite(tmp_path, cases=[{"output": "a"}]))
    with closing(asyncio.new_event_loop()) as loop, closing(Log(tmp_path / ".evaltrail/log.db")) as log:
        (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
        yield (made := WriterFixture(log, loop))
        made.writer.stop()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def test_the_writer_stores_events_as_they_were_and_what_it_did_not_store_comes_back(setup):
    executed = setup.attempt(2)
    ids = executed.stream, executed.run, executed.case, executed.execution
    events = [executed, TrialJudged(*ids, "j", {"m": 1}, lenders=["x"]), TrialScored(*ids, "passed", {"j": {"m": 1}})]
    setup.put(*events)
    until(lambda: [stored.event for stored in setup.log.stream(executed.stream)[2:]] == events)

    with setup.log.writing():
        setup.put(setup.attempt(3))
        assert setup.left() == [[setup.attempt(3)]]


def test_calls_wait_for_the_writers_commits_and_a_full_pipe_does_not_hold_up_their_loop(setup):
    head = setup.log.head()[0]
    (writer := writers()[0]).suspend()
    setup.put(setup.attempt(2, "a" * 1_000_000))
    setup.put(setup.attempt(3))
    third = setup.call(setup.attempt(4))
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0.05), setup.loop).result(20)
    assert not third.done()
    writer.resume()
    until(lambda: setup.log.head()[0] == head + 3)


def test_a_batch_that_landed_without_an_answer_does_not_come_back(setup):
    writers()[0].suspend()
    setup.put(*(landed := [setup.attempt(2), setup.attempt(3)]))
    setup.put(setup.attempt(4))
    with setup.log.writing():
        setup.log.append(setup.first.operation, landed)
    assert setup.left() == [[setup.attempt(4)]]
    setup.put(setup.attempt(5))  # with the permit of the batch that landed


def test_a_batch_that_cannot_be_sent_ends_the_writer_and_comes_back(setup):
    setup.put(strange := setup.attempt(2, threading.Lock()))
    until(lambda: setup.writer.ended.is_set())
    assert setup.left() == [[strange]]


def test_the_writer_stores_nothing_once_another_process_has_resumed_the_run(setup):
    with setup.log.writing():
        head = setup.log.append(1, [RunResumed(setup.first.event.run, "2026-01-05T09:30:00.000Z", 0, 1, 1.0)])
    setup.put(setup.attempt(2))
    until(lambda: setup.writer.ended.is_set())
    assert setup.log.head()[0] == head


def test_a_long_run_takes_on_a_writer_and_stores_every_trial_once_though_it_is_killed(tmp_path):
    (tmp_path / "rows.csv").write_text("n,expected\n" + "".join(f"{n},a\n" for n in range(3000)))
    workspace = write_suite(tmp_path, BOT, sources=[{"name": "rows", "path": "rows.csv"}], evaluators=[MATCH])
    (hold := tmp_path / "hold").touch()

    def kill(run):
        if hold.exists() and (found := writers()):
            found[0].kill()
            hold.unlink()

    run = workspace.runs.start("suite.json", RunOptions(concurrency=4, timeout=30), on_progress=kill)
    assert not hold.exists()
    assert (run.status, run.executed, run.targets[0].passed, writers()) == ("completed", 3000, 3000, [])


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
