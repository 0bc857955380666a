import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.runs import RunStarted, TrialExecuted, TrialScored
from evaltrail.engine import Refused, Workspace
from evaltrail.eventstore.codec import decode, to_event, type_version
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.projections.registry import TABLES
from evaltrail.eventstore.queries import runs
from evaltrail.eventstore.verification import verify
from support.histories import log_file, projections, small_suite, sql

FROM_THE_FUTURE = [
    "pragma user_version = 3",
    "update events set type = 'CaseTeleported' where position = 6",
    "update events set type_version = 99 where position = 6",
]


@pytest.fixture
def workspace(tmp_path):
    with small_suite(tmp_path) as made:
        yield made


def test_the_log_is_in_wal_mode_and_syncs_fully(workspace):
    with closing(Log(log_file(workspace))) as log:
        assert (log.value("pragma journal_mode"), log.value("pragma synchronous")) == ("wal", 2)
        assert log.value("pragma busy_timeout") == 30_000


@pytest.mark.parametrize("change", FROM_THE_FUTURE)
def test_a_newer_log_is_refused_and_untouched(workspace, change):
    workspace.close()
    sql(workspace, change)
    sql(workspace, "update projections set version = 99")
    before = log_file(workspace).read_bytes()
    for use in (workspace.suites.list, workspace.rebuild, lambda: workspace.suites.create("t")):
        with pytest.raises(Refused, match="upgrade evaltrail"):
            use()
    assert log_file(workspace).read_bytes() == before
    assert sorted(file.name for file in log_file(workspace).parent.iterdir()) == [".gitignore", "log.db"]


@pytest.mark.parametrize("change", FROM_THE_FUTURE)
def test_a_log_that_became_newer_while_it_was_open_takes_no_more_writes(workspace, change):
    sql(workspace, change)
    with pytest.raises(Refused, match="upgrade evaltrail"):
        workspace.suites.create("t")
    assert sql(workspace, "select count(*) from events") == [(8,)]


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda _: b"notes" * 500, lambda whole: whole[:5000]])
def test_a_file_that_is_no_whole_log_is_refused_and_untouched(workspace, spoil):
    workspace.close()
    file = log_file(workspace)
    file.write_bytes(spoilt := spoil(file.read_bytes()))
    with pytest.raises(Refused, match="left untouched"):
        workspace.suites.create("t")
    assert file.read_bytes() == spoilt


def test_an_old_event_goes_through_each_later_upcast_in_turn():
    class Timed(Event, frozen=True):
        event_type = "Timed"
        upcasts = (lambda old: {"seconds": old["minutes"] * 60}, lambda old: {"millis": old["seconds"] * 1000})
        millis: int

    assert type_version(Timed) == 3
    for version, stored in enumerate(['{"minutes":2}', '{"seconds":120}', '{"millis":120000}'], 1):
        assert decode(Timed, "id", version, stored, None, None) == Timed("id", 120_000)
    with pytest.raises(Refused, match="upgrade evaltrail"):
        to_event("id", "SuiteArchived", 2, "{}", None, None)


@pytest.mark.parametrize("version", [0, 99])
def test_projections_of_another_version_are_rebuilt_on_opening(workspace, version):
    before = projections(workspace)
    sql(workspace, "delete from cases")
    assert len(list(Workspace(workspace.root).cases.list("s"))) == 0
    sql(workspace, "update projections set version = ? where name = 'cases'", version)
    assert len(list(Workspace(workspace.root).cases.list("s"))) == 2
    assert projections(workspace) == before


def test_a_writer_rebuilds_projections_that_another_release_left(workspace):
    sql(workspace, "delete from cases")
    sql(workspace, "update projections set version = 99")
    with pytest.raises(Refused, match="already exists"):
        workspace.cases.add("s", "right", {})
    workspace.cases.add("s", "third", {})
    assert len(list(workspace.cases.list("s"))) == 3


def test_every_projection_can_be_dropped(workspace):
    before = projections(workspace)
    for table in [*TABLES, "projections"]:
        sql(workspace, f"drop table {table}")
    assert Workspace(workspace.root).verify().ok
    assert projections(workspace) == before


def test_a_revision_holds_from_its_event_up_to_the_next(workspace):
    workspace.cases.edit("s", "right", new_name="fine")
    workspace.cases.remove("s", "fine")
    assert sql(workspace, "select name, valid_from, valid_to from cases order by place, valid_from") == [
        ("right", 6, 10),
        ("fine", 10, 12),
        ("wrong", 8, OPEN),
    ]
    names = [[case.name for case in workspace.cases.page("s", 0, 9, at=at)] for at in range(1, 6)]
    assert names == [[], ["right"], ["right", "wrong"], ["fine", "wrong"], ["wrong"]]


def test_versions_count_up_in_each_stream_and_are_unique(workspace):
    suite = workspace.suites.get("s").id
    assert sql(workspace, "select version from events where stream = ?", suite) == [(1,), (2,), (3,)]
    with pytest.raises(sqlite3.IntegrityError):
        sql(workspace, "update events set version = 1 where stream = ?", suite)


def test_writers_that_race_for_a_new_project_all_get_in(tmp_path):
    def write(name):
        with small_suite(tmp_path, name):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    found = Workspace(tmp_path).verify()
    assert (found.ok, found.events) == (True, 32)


def test_what_a_deleted_log_left_behind_does_not_spoil_the_next(workspace):
    file = log_file(workspace)
    wal = file.with_name("log.db-wal")
    leftover = wal.read_bytes()
    workspace.close()
    file.unlink()
    wal.write_bytes(leftover)
    workspace.suites.create("anew")
    assert [suite.name for suite in workspace.suites.list()] == ["anew"]
    assert workspace.verify().ok


def test_only_a_trials_latest_attempt_counts(tmp_path):
    def executed(attempt):
        return TrialExecuted("trial", "run", "case", f"e{attempt}", 0, "bot", 1, attempt, False, usage={"cost": 1})

    def scored(attempt, outcome):
        return TrialScored("trial", "run", "case", f"e{attempt}", outcome, {"same": {"match": outcome == "passed"}})

    started = RunStarted("run", 1, "suite", 0, "2026", ["bot"], 1, 1, 1, 1.0)
    story = [started, executed(1), scored(1, "failed"), executed(2), executed(3), scored(3, "passed")]
    with closing(Log(tmp_path / "log.db", create=True)) as log:
        with log.writing():
            operation = log.begin(OperationStarted("operation", "run start", "tester", "2026"))
            for event in [*story, scored(2, "failed")]:
                log.append(operation, [event])
        tally = runs.tallies(log, started)["bot"]
        assert (tally.executed, tally.finished, tally.outcomes) == (1, 1, {"failed": 0, "passed": 1})
        assert (tally.metrics["same"]["match"].mean, tally.spent().cost) == (1, 3)
        assert verify(log).ok
