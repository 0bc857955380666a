"""Traces that are stored as references to their cases, their outputs and each other."""

import json
import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import ColumnSpec, Refused, ResumeOptions, Workspace
from support.histories import sql
from support.long_traces import details, model, project, prose, requests_in, run, shown, trace_bytes
from support.model_server import ModelServer, error
from support.projects import run_suite, write_suite

LAST_TRACE = "(select max(position) from events where trace is not null)"


@pytest.fixture
def server():
    with ModelServer(model) as server:
        yield server


@pytest.fixture
def workspace(tmp_path, server):
    with project(tmp_path, server) as workspace:
        run(workspace)
        yield workspace


def sorted_json(bodies):
    return sorted(map(json.dumps, bodies))


def assert_shows_what_was_sent(workspace, server):
    requests = [request for text in shown(workspace, 1).values() for request in requests_in(text)]
    assert sorted_json(requests) == sorted_json(request.body for request in server.requests)
    assert workspace.verify().ok


@pytest.mark.parametrize(
    "context",
    [
        lambda seed: prose(seed, 2000),
        lambda seed: [prose(f"{seed} {number}", 400) for number in range(5)],
        lambda seed: {"title": "x", "text": prose(seed, 2000)},
    ],
    ids=["text", "list", "map"],
)
def test_a_trace_stores_little_of_what_the_log_has_and_reads_as_it_was_sent(tmp_path, server, context):
    workspace = project(tmp_path, server, list(map(context, range(4))))
    run(workspace)
    assert_shows_what_was_sent(workspace, server)
    assert sum(map(len, shown(workspace, 1).values())) > 4 * 60_000
    assert trace_bytes(workspace, 1) < 3000 + 4 * 1600


def test_what_a_function_echoes_is_stored_once(tmp_path):
    code = "def answer(context):\n    print('Looking at', context)\n    return 'yes'"
    workspace = write_suite(tmp_path, code, cases=[{"context": prose(1)}])
    run_suite(workspace)
    assert details(workspace, 1)[0].trace["printed"].rstrip() == f"Looking at {prose(1)}".rstrip()
    assert trace_bytes(workspace, 1) < 200


def test_text_that_looks_like_references_stays_text(tmp_path, server):
    lookalike = [1, [[5, "content"]], [[0, 0, 50], prose(1)]]
    workspace = project(tmp_path, server, [lookalike, {"text": json.dumps(lookalike)}])
    run(workspace)
    assert_shows_what_was_sent(workspace, server)


def test_a_reused_trace_is_one_reference_to_the_original_however_often_it_is_reused(workspace):
    for _ in range(3):
        number = run(workspace, reuse=True)
    assert shown(workspace, number) == shown(workspace, 1)
    stored = [json.loads(trace) for (trace,) in sql(workspace, "select trace from events where trace is not null")]
    assert stored[6:] and sorted_json(stored[6:12]) == sorted_json(stored[18:])
    assert {len(pieces) for _, _, pieces in stored[6:]} == {1}


def test_later_edits_change_no_trace(workspace):
    before = shown(workspace, 1)
    workspace.cases.edit("s", "c1", {"context": prose(9)})
    workspace.cases.remove("s", "c2")
    workspace.columns.edit("s", "context", ColumnSpec(name="passage", type="json"))
    assert shown(workspace, 1) == before
    workspace.history.undo()
    workspace.rebuild()
    assert shown(workspace, 1) == before


def test_a_further_attempt_shows_its_own_exchange(tmp_path):
    with ModelServer(error(400, "No."), model) as server:
        workspace = project(tmp_path, server)
        run(workspace)
        workspace.runs.resume(1, ResumeOptions(errors=True))
        del server.requests[0]
        assert_shows_what_was_sent(workspace, server)


def test_a_log_keeps_the_first_format_until_a_trace_is_packed(tmp_path, server):
    workspace = project(tmp_path, server)
    assert sql(workspace, "pragma user_version") == [(1,)]
    run(workspace)
    assert sql(workspace, "pragma user_version") == [(2,)]


def test_a_bundle_holds_whole_traces_and_its_import_packs_them(workspace, tmp_path):
    number = run(workspace, reuse=True)
    expected = shown(workspace, number)
    for name in ("second", "third"):
        workspace.runs.export(number, bundle := tmp_path / f"{name}.evaltrail")
        with closing(sqlite3.connect(bundle)) as db:
            assert db.execute("select distinct substr(trace, 1, 1) from events where trace not null").fetchall() == [
                ("{",)
            ]
        (tmp_path / name).mkdir()
        workspace = Workspace(tmp_path / name, search=False)
        number = workspace.runs.import_bundle(bundle).run
        assert shown(workspace, number) == expected
        assert workspace.verify().ok
        assert trace_bytes(workspace, number) < sum(map(len, expected.values())) / 5


@pytest.mark.parametrize(
    "change",
    [
        "json_replace(trace, '$[0]', 7)",
        "json_replace(trace, '$[1][0][0]', 1000000)",
        "json_replace(trace, '$[1][0]', json_array(position, 'trace'))",
        "json_replace(trace, '$[2][0][1]', 1)",
        "json_replace(trace, '$[2][0][2]', 10000000000000)",
        "json_replace(trace, '$[2][0][2]', -1)",
        "'[1, 2'",
    ],
)
def test_a_broken_reference_fails_verification_and_is_never_shown(workspace, change):
    sql(workspace, f"update events set trace = {change} where position = {LAST_TRACE}")
    found = workspace.verify()
    assert "has had its trace altered" in found.problem
    assert [(found.position,)] == sql(workspace, f"select {LAST_TRACE}")
    with pytest.raises(Refused, match="a trace refers to text that is missing or has been altered"):
        shown(workspace, 1)


def test_a_trace_is_not_shown_with_the_text_of_an_altered_case(workspace):
    sql(workspace, "update events set content = replace(content, ?, 'tampered')", prose(2)[:8])
    with pytest.raises(Refused, match="a trace refers to text"):
        shown(workspace, 1)
