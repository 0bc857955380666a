import json
import re
import sqlite3
import threading
from contextlib import closing

import pytest

from evaltrail.domain.events.runs import RunEnded, RunOutputTried
from evaltrail.engine import Refused, Workspace
from evaltrail.eventstore.log import Log
from support.cli import cli, ok, start_cli
from support.erasure import case, project, secret, stored_bytes
from support.model_server import ModelServer
from support.projects import MATCH, run_suite, until, write_suite

ONE, THREE = case(1)["name"], case(3)["name"]


def log_of(folder):
    return closing(sqlite3.connect(folder / ".evaltrail/log.db", isolation_level=None))


def names(workspace):
    return [each.name for each in workspace.cases.list("s")]


def source(folder, rows, name="rows"):
    (folder / f"{name}.csv").write_text("id,output\n" + "".join(f"{key},{text}\n" for key, text in rows))
    return {"name": name, "path": f"{name}.csv", "key": "id"}


@pytest.fixture(scope="module")
def redacted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redacted")
    workspace = project(folder)
    workspace.cases.edit("s", ONE, {"question": f"{secret(1)} again"}, message=f"asked by {secret(1)}")
    workspace.suites.rename("s", "t", message=f"since {ONE} is odd")
    workspace.suites.rename("t", "s", message="back")
    workspace.cases.remove("s", THREE)
    workspace.runs.export(1, "before.evaltrail")
    (folder / ".evaltrail/stray.txt").write_text(f"saw {secret(1)} asked here")
    before = workspace.verify().head, workspace.runs.get(1).targets
    assert secret(1).encode() in stored_bytes(folder)
    return workspace, workspace.cases.redact("s", ONE, THREE, message="asked to"), *before


def test_the_text_leaves_every_file_and_that_of_other_cases_stays(redacted):
    workspace, done, _, _ = redacted
    assert set(re.findall(rb"secret-\d+", stored_bytes(workspace.root))) == {secret(0).encode(), secret(2).encode()}
    assert (done.cases, done.trials, done.messages, done.unfinished) == (2, 2, [3, 4], None)
    assert done.files == [".evaltrail/stray.txt"] and "the suite file, and its history in git" in done.out_of_reach


def test_scores_and_the_chain_survive_and_the_erasure_is_in_history(redacted):
    workspace, done, head, scores = redacted
    assert workspace.verify(head).ok and workspace.runs.get(1).targets == scores
    history = {each.operation: each for each in workspace.history.list()}
    assert (history[done.operation].summary, history[done.operation].message) == ("redacted 2 cases", "asked to")
    assert [history[number].message for number in (3, 4, 5)] == ["(erased)", "(erased)", "back"]
    trials = list(workspace.trials.list(1))
    assert [(each.output, each.error, each.erased) for each in trials[1::2]] == [
        ("(erased)", None, "redacted"),
        (None, "(erased)", "redacted"),
    ]
    assert "redacted" in workspace.trials.get(1, trials[1].key).erasure


@pytest.mark.parametrize(
    "command",
    [
        *(f"run export 1 -o out.{ending}" for ending in ("xlsx", "csv", "jsonl", "xml", "md", "html", "evaltrail")),
        *("run show 1", "run results 1", "run results 1 --json", "case list s --at 1", "history s", "blame s"),
        *("show 1", "show 3", "show 6", "show 7", "diff s 1 7", "diff s 1 3", "blame s --at 3"),
    ],
)
def test_every_read_copes_with_erased_cases(redacted, command):
    result = cli(redacted[0].root, *command.split())
    assert result.code == 0 and secret(1) not in result.out + result.err, result.err


def test_an_export_of_the_past_leaves_erased_cases_out(redacted):
    ok(redacted[0].root, "suite", "export", "s", "--at", 1, "-o", "past.json")
    assert json.loads((redacted[0].root / "past.json").read_text())["cases"] == [case(0), case(2)]


def test_neither_undo_nor_apply_nor_adding_brings_it_back(redacted):
    workspace, done, _, _ = redacted
    with pytest.raises(Refused, match="can't be undone"):
        workspace.history.undo(done.operation)
    assert not workspace.history.undo(6).changed and not workspace.history.undo(3).changed
    applied = ok(workspace.root, "apply", "suite.json", "--force")
    assert "nothing to change" in applied.out and "Left out 2 redacted cases" in applied.err
    for name, values in ((ONE, {}), ("another name", case(1)["values"])):
        with pytest.raises(Refused, match="was redacted"):
            workspace.cases.add("s", name, values)
    assert workspace.cases.redact("s", ONE).operation is None
    assert secret(1).encode() not in stored_bytes(workspace.root)


def test_imported_runs_are_reached_and_a_later_bundle_is_screened(redacted, tmp_path):
    workspace = Workspace(tmp_path, search=False)
    ok(tmp_path, "run", "import", redacted[0].root / "before.evaltrail")
    assert workspace.cases.redact("s", ONE).trials == 1
    (tmp_path / "ci").mkdir()
    project(tmp_path / "ci").runs.export(1, "ci.evaltrail")
    ok(tmp_path, "run", "import", tmp_path / "ci/ci.evaltrail")
    assert secret(1).encode() not in stored_bytes(tmp_path)
    ok(tmp_path, "apply", tmp_path / "ci/suite.json")
    assert workspace.cases.redact("s", THREE).trials == 2
    assert not re.search(rb"secret-0000[13]", stored_bytes(tmp_path)) and workspace.verify().ok


def test_a_row_stays_out_whatever_it_now_says_but_another_source_keeps_its_key(tmp_path):
    workspace = write_suite(tmp_path, sources=[source(tmp_path, [(7, secret(1)), (8, "b")])])
    ok(tmp_path, "apply", "suite.json")
    assert "the source 'rows' (rows.csv)" in workspace.cases.redact("s", "7").out_of_reach
    first = source(tmp_path, [(7, secret(1) + " changed"), (8, "b")])
    latest = workspace.history.latest()
    ok(tmp_path, "source", "sync", "s")
    assert workspace.history.latest() == latest
    workspace.cases.import_file("s", "rows.csv", key="id")
    write_suite(tmp_path, sources=[first, source(tmp_path, [(7, "unrelated")], "more")])
    ok(tmp_path, "apply", "suite.json")
    assert sorted(each.values["output"] for each in workspace.cases.list("s")) == ["b", "b", "unrelated"]
    assert secret(1).encode() not in stored_bytes(tmp_path)


def test_what_is_not_the_cases_own_is_named_and_left(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": secret(1)}])
    ok(tmp_path, "apply", "suite.json")
    workspace.cases.duplicate("s", "c1", message=f"more of {secret(1)}")
    workspace.backup("copy.db")
    (tmp_path / "copy.db").rename(tmp_path / ".evaltrail/copy.db")
    assert "quotes the case" in cli(tmp_path, "redact", "s", "c1", "--yes", "-m", secret(1)).err
    assert cli(tmp_path, "redact", "s", "c1").code == 2 and names(workspace) == ["c1", "c1 copy"]
    result = cli(tmp_path, "redact", "s", "c1", "--yes", "--json")
    assert result.json["also_in"] == ["1 other case, now or earlier: s: 'c1 copy'", "what was said of operation 2"]
    assert result.code == 3 and ".evaltrail/copy.db" in result.err


def test_a_judges_exchange_a_runs_reason_and_its_outputs_error_go_too(tmp_path):
    with ModelServer(json.dumps({"reason": f"It says {secret(1)}.", "verdict": True})) as server:
        judge = {"name": "j", "kind": "judge", "options": {"connection": "c", "model": "m", "condition": "Polite."}}
        connections = [{"name": "c", "base_url": server.url}]
        workspace = write_suite(tmp_path, cases=[{"output": secret(1)}], connections=connections, evaluators=[judge])
        run = run_suite(workspace)
    with closing(Log(tmp_path / ".evaltrail/log.db")) as log, log.writing():
        log.append(2, [RunOutputTried(run.id, "out.csv", "The case 'c1' doesn't fit.")])
        log.append(2, [RunEnded(run.id, "failed", run.finished, f"It choked on {secret(1)}.")])
    assert workspace.cases.redact("s", "c1").messages == [2]
    assert not re.search(rb"secret-|doesn't fit", stored_bytes(tmp_path)) and workspace.verify().ok
    assert (workspace.runs.get(1).reason, workspace.runs.get(1).targets) == ("(erased)", run.targets)
    assert workspace.trials.get(1, next(workspace.trials.list(1)).key).checks[0].outcome == "passed"


def test_a_live_run_writes_none_of_it(tmp_path):
    code = """
    import os, time
    def answer(question):
        open("asked", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
        return question
    """
    workspace = write_suite(tmp_path, code, cases=[case(0), case(1)], evaluators=[MATCH])
    running = threading.Thread(target=run_suite, args=(workspace,))
    running.start()
    try:
        until((tmp_path / "asked").exists)
        assert workspace.runs.prune(keep=0, outputs=True).live == [1]
        assert not workspace.cases.redact("s", ONE).unfinished
    finally:
        (tmp_path / "go").touch()
        running.join()
    assert workspace.runs.get(1).scored == 2 and workspace.verify().ok
    assert set(re.findall(rb"secret-\d+", stored_bytes(tmp_path))) == {secret(0).encode()}


def test_a_part_that_no_erasure_licenses_is_tampering(redacted, tmp_path):
    (tmp_path / ".evaltrail").mkdir()
    redacted[0].backup("copy.db")
    for where in ("type = 'CaseAdded'", "type = 'TrialExecuted'", "type = 'OperationStarted'"):
        (tmp_path / ".evaltrail/log.db").write_bytes((redacted[0].root / "copy.db").read_bytes())
        with log_of(tmp_path) as db:
            [(at,)] = db.execute(f"select min(position) from events where {where} and content is not null")
            db.execute("update events set content = null, content_salt = null where position = ?", (at,))
        with Workspace(tmp_path, search=False) as workspace:
            assert workspace.verify().position == at


def test_many_cases_of_a_large_log_with_a_kill_before_the_files_are_clean(tmp_path):
    rows = [(secret(n), f"{secret(n)} said " * (1 + n % 7 * 60)) for n in range(900)]
    workspace = write_suite(tmp_path, sources=[source(tmp_path, rows)])
    run_suite(workspace)
    gone = {secret(n) for n in range(0, 900, 3)}
    with log_of(tmp_path) as reader:
        # It holds the checkpoint up, so the kill lands after the commit and before the end.
        reader.execute("begin").execute("select count(*) from events").fetchall()
        process = start_cli(tmp_path, "redact", "s", *gone, "--yes")
        until(lambda: workspace.history.latest() == 3)
        process.kill()
        process.communicate()
    assert workspace.verify().ok and secret(0).encode() in stored_bytes(tmp_path)
    workspace.cases.add("s", "the next write", {})
    left = {each.decode() for each in re.findall(rb"secret-\d{5}", stored_bytes(tmp_path))}
    assert not left & gone and len(left) >= 600 and workspace.verify().ok


def test_a_reader_that_holds_it_up_is_reported_and_asking_again_finishes(tmp_path):
    write_suite(tmp_path, cases=[{"output": secret(1)}])
    ok(tmp_path, "apply", "suite.json")
    with log_of(tmp_path) as reader:
        reader.execute("begin").execute("select count(*) from events").fetchall()
        result = cli(tmp_path, "redact", "s", "c1", "--yes")
        assert (
            result.code == 3
            and "still in the log's files" in result.err
            and secret(1).encode() in stored_bytes(tmp_path)
        )
        reader.execute("rollback")
        assert "already redacted" in ok(tmp_path, "redact", "s", "c1", "--yes").out
        assert secret(1).encode() not in stored_bytes(tmp_path)
