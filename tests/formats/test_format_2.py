"""What was stored with packed traces, after two reuses, a pruning and a redaction, and with a decided run."""

import json

import pytest

from evaltrail.engine import Workspace
from support.formats import FORMATS, stored_log
from support.histories import sql
from support.long_traces import requests_in, shown


@pytest.fixture
def stored(tmp_path):
    with stored_log(tmp_path, "2") as workspace:
        workspace.rebuild()
        yield workspace


def check_requests(workspace, run):
    traces = shown(workspace, run)
    for case in (1, 2):
        notes = " ".join(f'Größe "{case}-{line}" is {line**5}.\n' for line in range(50))
        as_json = json.dumps([notes], ensure_ascii=False)
        asked, judged = (request["messages"][-1]["content"] for request in requests_in(traces[f"n{case}"]))
        assert asked == f"Notes: {as_json}"
        assert as_json in judged
    assert workspace.verify().ok


def test_the_log_has_every_form_of_reference(stored):
    query = """select distinct json_extract(value, '$[1]') from events, json_each(trace, '$[1]')
        where json_type(trace) = 'array' order by 1"""
    assert sql(stored, query) == [("content",), ("escaped",), ("trace",)]
    assert sql(stored, "pragma user_version") == [(2,)]


def test_its_packed_traces_read_whole_and_outlast_the_trace_that_they_refer_to(stored):
    last, middle, first = (run.run for run in stored.runs.list("long"))
    assert not [text for text in shown(stored, first).values() if requests_in(text)]
    check_requests(stored, middle)
    stored.runs.prune(middle, outputs=True)
    check_requests(stored, last)


def test_the_bundle_imports_with_its_judges_exchanges(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        run = workspace.runs.import_bundle(FORMATS / "2" / "run.evaltrail").run
        _, judged = requests_in(shown(workspace, run)["refund"])
        assert "30 days" in judged["messages"][-1]["content"]
        assert workspace.verify().ok


def check_decision(run):
    evidence = run.until_decided.evidence["new"]
    assert (run.status, run.decision, run.passed, run.scored) == ("decided", "worse", False, 8)
    assert (evidence.regressed, run.until_decided.calls_saved) == (evidence.cases, 4)
    assert evidence.high < 0


def test_a_decided_run_keeps_its_decision_in_the_log_and_in_its_bundle(stored, tmp_path_factory):
    check_decision(stored.runs.get("early@latest"))
    with Workspace(tmp_path_factory.mktemp("other"), search=False) as workspace:
        check_decision(workspace.runs.get(workspace.runs.import_bundle(FORMATS / "2" / "early.evaltrail").run))
