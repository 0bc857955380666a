"""Erasure where one trace is stored as references to another trace, a case or an output."""

import json

import pytest

from evaltrail.engine import Workspace
from support.erasure import stored_bytes
from support.histories import sql
from support.long_traces import JUDGES_PHRASE, TraceHistory, details, model, project, prose, run, shown, trace_bytes
from support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer(model) as server:
        yield server


@pytest.fixture
def workspace(tmp_path, server):
    """Run 2 reused run 1, and run 3 reused run 2."""
    with project(tmp_path, server) as workspace:
        for reuse in (False, True, True):
            run(workspace, reuse=reuse)
        yield workspace
        assert workspace.verify().problem is None


@pytest.mark.parametrize("outputs", [False, True])
@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2), (2, 3, 1)])
def test_pruning_a_run_leaves_the_others_whole_and_the_last_takes_the_text_with_it(workspace, order, outputs):
    before, head = shown(workspace, 1), workspace.verify().head
    output = details(workspace, 1)[0].trial.output[:8].encode()
    for index, number in enumerate(order):
        assert JUDGES_PHRASE.encode() in stored_bytes(workspace.root)
        workspace.runs.delete(number)
        assert workspace.runs.prune(number, outputs=outputs).runs == [number]
        assert [shown(workspace, other) for other in order[index + 1 :]] == [before] * (2 - index)
        assert workspace.verify(head).ok
    assert JUDGES_PHRASE.encode() not in stored_bytes(workspace.root)
    assert (output in stored_bytes(workspace.root)) != outputs


def test_the_runs_that_reused_a_pruned_run_still_store_its_text_once(workspace):
    sizes = [trace_bytes(workspace, number) for number in (1, 3)]
    workspace.runs.prune(1)
    assert [trace_bytes(workspace, number) for number in (2, 3)] == pytest.approx(sizes, rel=0.1)


def test_redacting_the_case_whose_trace_holds_the_shared_prompts_leaves_the_other_cases_whole(workspace):
    before, size = shown(workspace, 1), trace_bytes(workspace, 1)
    output = next(each.trial.output for each in details(workspace, 1) if each.trial.case == "c1")
    assert workspace.cases.redact("s", "c1").also_in == []
    for number in (1, 2, 3):
        assert [shown(workspace, number)[name] for name in ("c2", "c3")] == [before["c2"], before["c3"]]
    assert not [text for text in (prose(1), output) if text[:8].encode() in stored_bytes(workspace.root)]
    assert trace_bytes(workspace, 1) < size


def test_redacting_a_lender_erases_the_traces_that_another_case_reused(workspace):
    workspace.cases.add("s", "twin", {"context": prose(2)})
    number = run(workspace, reuse=True)
    output = next(each.trial.output for each in details(workspace, number) if each.trial.case == "twin")
    workspace.cases.redact("s", "c2")
    assert json.loads(shown(workspace, number)["twin"]) == [{}, {}]
    assert output[:8].encode() not in stored_bytes(workspace.root)


def test_a_redaction_reports_its_text_in_another_case_s_trace_that_only_refers_to_it(tmp_path, server):
    workspace = project(tmp_path, server, [prose(1), prose(2) + prose(1)])
    run(workspace)
    assert "other cases' trials, or the tags, of run 1" in workspace.cases.redact("s", "c1").also_in


@pytest.mark.parametrize(
    "text",
    [prose(2)[:8], f"Context: {prose(2)[:8]}", f"Context: {prose(1)[:8]}", JUDGES_PHRASE],
    ids=["in a case", "across a reference's start", "in the first trace", "only in traces"],
)
def test_a_redacted_text_is_replaced_in_every_trace_and_nothing_else_changes(workspace, text):
    before, size = shown(workspace, 1), sum(trace_bytes(workspace, number) for number in (1, 2, 3))
    marker = workspace.history.redact_text(text).marker
    expected = {case: trace.replace(text, marker) for case, trace in before.items()}
    assert expected != before
    assert [shown(workspace, number) for number in (1, 2, 3)] == [expected] * 3
    assert text.encode() not in stored_bytes(workspace.root)
    assert sum(trace_bytes(workspace, number) for number in (1, 2, 3)) < 1.2 * size


def test_a_trace_keeps_its_text_when_a_text_that_it_lacks_is_redacted_from_its_case(workspace):
    workspace.cases.edit("s", "c2", new_name="a-long-secret-name")
    before = shown(workspace, number := run(workspace))
    workspace.history.redact_text("long-secret-name")
    assert sorted(shown(workspace, number).values()) == sorted(before.values())


def test_a_damaged_trace_prevents_no_redaction_or_pruning(tmp_path, server):
    workspace = project(tmp_path, server)
    run(workspace)
    sql(workspace, "update events set trace = json_replace(trace, '$[0]', 7) where type = 'TrialJudged'")
    workspace.cases.redact("s", "c1")
    assert "has had its trace altered" in workspace.verify().problem
    workspace.runs.prune(1)
    assert workspace.verify().ok


def test_a_log_that_is_not_in_wal_mode_can_be_erased(tmp_path, workspace):
    before = shown(workspace, 2)
    (copy := tmp_path / "copy" / ".evaltrail").mkdir(parents=True)
    sql(workspace, "vacuum into ?", str(copy / "log.db"))
    with Workspace(copy.parent, search=False) as copied:
        assert sql(copied, "pragma journal_mode") == [("delete",)]
        copied.runs.prune(1)
        assert shown(copied, 2) == before


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_every_trace_reads_as_it_was_sent_after_any_erasures_that_do_not_cover_it(tmp_path, server, seed):
    history = TraceHistory(tmp_path, server, seed)
    for _ in range(20 if seed else 8):
        history.step()
    assert history.compared
