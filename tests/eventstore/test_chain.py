import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import Refused, Workspace
from support.histories import log_file, make_runnable, small_suite, sql, state

CASE = 6  # the position at which the case `right` is added


@pytest.fixture
def workspace(tmp_path):
    with small_suite(tmp_path) as made:
        assert sql(made, "select type from events where position = ?", CASE) == [("CaseAdded",)]
        yield made


def test_an_untouched_log_verifies(workspace):
    found = workspace.verify()
    assert (found.ok, found.events) == (True, 8)
    assert [(found.head,)] == sql(workspace, "select lower(hex(hash)) from events where position = 8")


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("stream = 'other'", "altered"),
        ("version = 9", "altered"),
        ("type = 'CaseEdited'", "altered"),
        ("type = 'CaseTeleported'", "altered"),
        ("stream = cast(x'ff' as text)", "altered"),
        ("type_version = 0", "altered"),
        ("type_version = 99", "altered"),
        ("type_version = 'one'", "altered"),
        ("type = x'ff'", "altered"),
        ("content_digest = zeroblob(32)", "altered"),
        ("trace_digest = zeroblob(32)", "altered"),
        ("trace_digest = x''", "trace altered"),
        ("trace_salt = zeroblob(16)", "trace altered"),
        ("operation = 1", "altered"),
        ("permanent = permanent || ' '", "altered"),
        ("hash = 'text'", "altered"),
        ("content = replace(content, 'right', 'Right')", "content altered"),
        ("content = cast(x'ff' as text)", "content altered"),
        ("content_salt = zeroblob(16)", "content altered"),
        ("content_salt = cast(content_salt || '{' as blob), content = substr(content, 2)", "content altered"),
        ("content = null", "lost its content"),
        ("content = null, content_salt = null", "lost its content"),
        ("content = null, content_salt = null, content_digest = null", "altered"),
        ("trace = '{}'", "trace altered"),
        ("trace = content, trace_salt = content_salt, trace_digest = content_digest", "altered"),
    ],
)
def test_any_change_to_an_event_is_found_at_that_event(workspace, change, problem):
    sql(workspace, f"update events set {change} where position = ?", CASE)
    found = Workspace(workspace.root).verify()
    assert (found.ok, found.position) == (False, CASE)
    assert problem in found.problem


@pytest.mark.parametrize("position", [1, CASE])
def test_a_removed_event_is_found(workspace, position):
    sql(workspace, "delete from events where position = ?", position)
    found = workspace.verify()
    assert (found.ok, found.events, found.problem) == (False, 7, f"Event {position} has been removed.")


def test_closing_the_gap_does_not_hide_a_removal(workspace):
    sql(workspace, "delete from events where position = 6")
    sql(workspace, "update events set position = position - 1 where position > 6")
    assert workspace.verify().position == 6


def test_reordered_events_are_found(workspace):
    for old, new in ((4, 99), (5, 4), (99, 5)):
        sql(workspace, "update events set position = ? where position = ?", new, old)
    assert workspace.verify().position == 4


def test_an_event_put_before_the_first_is_found(workspace):
    sql(workspace, "update events set position = 0 where position = 8")
    assert "before the start" in workspace.verify().problem


def test_only_a_head_kept_elsewhere_shows_a_cut_that_was_covered_up(workspace):
    head = workspace.verify().head
    sql(workspace, "delete from events where operation = 3")
    assert workspace.verify().problem.startswith("Event 7 and any after it have been removed")
    workspace.rebuild()
    assert workspace.verify().ok
    assert "never had the head" in workspace.verify(head).problem


def test_an_index_that_disagrees_with_its_table_is_found(workspace):
    workspace.close()
    with closing(sqlite3.connect(log_file(workspace))) as db:
        db.executescript("""pragma writable_schema = on;
            update sqlite_master set sql = replace(sql, '(name)', '(id)') where name = 'cases_by_name'""")
    assert "cases_by_name" in workspace.verify().problem
    workspace.rebuild()
    assert workspace.verify().ok


def test_an_altered_event_is_named_even_where_it_keeps_the_log_from_opening(workspace):
    workspace.close()
    sql(workspace, "update events set permanent = '[' where position = ?", CASE)
    sql(workspace, "update projections set version = 0")
    assert workspace.verify().position == CASE


def test_what_others_write_meanwhile_is_no_fault(workspace):
    make_runnable(workspace).runs.start("s")
    before, calls = workspace.verify(), []

    def write(*_):
        calls.append(other.cases.edit("s", "right", {"output": str(len(calls) + 2)}))
        other.runs.start("s")
        other.rebuild()

    with Workspace(workspace.root) as other:
        assert workspace.verify(on_progress=write) == before
    assert len(calls) > 1


def test_an_earlier_head_stays_in_the_chain(workspace):
    head = workspace.verify().head
    workspace.cases.remove("s", "wrong")
    assert workspace.verify(head).ok
    assert workspace.verify(head[:8].upper()).ok
    with pytest.raises(Refused, match="not a head"):
        workspace.verify("abc")


@pytest.mark.parametrize(
    "change",
    [
        "update cases set name = 'x'",
        "delete from operations where number = 3",
        "insert into tallies values (1, 0, '')",
        "alter table trials rename column scored to x",
        "update operations set actor = cast(x'ff' as text)",
    ],
)
def test_a_changed_projection_is_found_and_rebuilt(workspace, change):
    before = state(workspace)
    sql(workspace, change)
    assert "evaltrail rebuild" in workspace.verify().problem
    assert workspace.rebuild() == 8
    assert workspace.verify().ok
    assert state(workspace) == before


@pytest.mark.parametrize(
    "change",
    [
        "update events set content = null where type = 'SuiteCreated'",
        "update events set permanent = '[' where position = 6",
        "delete from events where type = 'SuiteCreated'",
    ],
)
def test_rebuilding_from_damaged_events_is_refused_and_keeps_the_projections(workspace, change):
    sql(workspace, change)
    with pytest.raises(Refused, match="damaged"):
        workspace.rebuild()
    assert workspace.suites.get("s").case_count == 2


def test_users_text_is_only_in_the_erasable_part_under_a_fresh_salt(workspace):
    permanent = " ".join(text for (text,) in sql(workspace, "select permanent from events"))
    assert not [text for text in ("right", "wrong", "the first", "expected", '"s"') if text in permanent]
    salts = sql(workspace, "select content_salt from events where content is not null")
    assert len(set(salts)) == len(salts) == 6
