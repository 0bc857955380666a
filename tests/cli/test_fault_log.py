"""Unexpected errors are written to .evaltrail/faults.log. A damaged table or a sitecustomize.py causes them here."""

import os
import re
import subprocess
import sys

import pytest

from evaltrail.engine import RagOptions, Unfinished
from evaltrail.engine.project.fault_log import FAULT_NOTE, log_text
from support.cli import cli_process, finish, ok, start_cli
from support.histories import sql
from support.projects import until, write_suite

DAMAGE = "update suites set settings = '{' || settings"
BOT = f"""
    import os, sqlite3, time
    def answer(question):
        while os.path.exists("hold"):
            time.sleep(0.01)
        if os.path.exists("damage"):
            with sqlite3.connect(".evaltrail/log.db", timeout=30) as db:
                db.execute({DAMAGE!r})
            time.sleep(float(open("damage").read()))
        return question
"""
QUESTION = "Where does\\n'Ada Lovelace' live?"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.delenv("EVALTRAIL_DEBUG", raising=False)
    connections = [{"name": "local", "base_url": "http://127.0.0.1:1/{env.TENANT}", "api_key_env": "LOCAL"}]
    with write_suite(tmp_path, BOT, cases=[{"question": QUESTION}], connections=connections) as workspace:
        workspace.suites.apply("suite.json")
        yield workspace


def faults(workspace):
    return "".join(file.read_text() for file in sorted(workspace.root.glob(".evaltrail/faults.log*")))


def before_each_detached_run(workspace, monkeypatch, code):
    (folder := workspace.root / "site").mkdir()
    condition = "'evaltrail.engine.runner.launch.detached' in sys.orig_argv"
    (folder / "sitecustomize.py").write_text(f"import os, sys\nif {condition}:\n    {code}\n")
    monkeypatch.setenv("PYTHONPATH", str(folder))


def test_a_commands_fault_is_logged_with_its_time_version_command_and_traceback(workspace):
    sql(workspace, DAMAGE)
    (below := workspace.root / "below").mkdir()
    result = cli_process(below, "case", "list", "s", "--json")
    assert result.code == 3 and FAULT_NOTE in result.err and FAULT_NOTE in result.json["hint"]
    heading, first, *_ = faults(workspace).splitlines()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}Z evaltrail \d[\w.]+: evaltrail case list s --json", heading)
    assert first == "  Traceback (most recent call last):"


@pytest.mark.parametrize("module", ["presentation.literal", "domain.text.control_characters", "eventstore.log"])
def test_a_module_that_cannot_be_imported_is_reported_like_any_fault(workspace, monkeypatch, module):
    (folder := workspace.root / "site").mkdir()
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules['evaltrail.{module}'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    result = cli_process(workspace.root, "suite", "list")
    assert result.code == 3 and module in result.err
    assert "A fault in evaltrail" in result.err and "Traceback" not in result.err


def test_a_refusal_or_a_healthy_detached_run_is_no_fault(workspace):
    assert cli_process(workspace.root, "suite", "show", "missing").code == 2
    workspace.runs.spawn("s")
    until(lambda: workspace.runs.get(1).status == "completed")
    assert not faults(workspace)


def test_a_file_that_could_not_be_written_is_not_named(workspace):
    sql(workspace, DAMAGE)
    (workspace.root / ".evaltrail/faults.log").mkdir()  # permissions would not stop root
    result = cli_process(workspace.root, "suite", "list")
    assert result.code == 3 and "faults.log" not in result.err and "EVALTRAIL_DEBUG=1" in result.err
    with pytest.raises(Unfinished, match="A fault in evaltrail") as raised:
        workspace.runs.spawn("s")
    assert "faults.log" not in str(raised.value)


def test_a_folder_without_a_project_stays_empty(tmp_path):
    assert log_text(tmp_path, "context", "text") == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["run start s", "run resume 1", "run rescore 1", "rag rag.csv"])
def test_a_fault_before_a_detached_run_begins_reaches_the_parent_and_the_file(workspace, command):
    workspace.runs.start("s")
    (workspace.root / "rag.csv").write_text("question,recall_docs,model_answer\na,b,c\n")
    sql(workspace, DAMAGE)
    spawn = {
        "run start s": lambda: workspace.runs.spawn("s"),
        "run resume 1": lambda: workspace.runs.spawn_resume(1),
        "run rescore 1": lambda: workspace.runs.spawn_rescore(1),
        "rag rag.csv": lambda: workspace.rag.spawn("rag.csv", RagOptions(model="m", name="s")),
    }[command]
    with pytest.raises(Unfinished, match="A fault in evaltrail") as raised:
        spawn()
    assert raised.value.hint == FAULT_NOTE
    assert f": detached {command}\n  Traceback" in faults(workspace)


@pytest.mark.parametrize("seconds_until_the_last_answer", [0, 30])
def test_a_detached_run_that_meets_a_fault_names_the_file_in_its_reason(workspace, seconds_until_the_last_answer):
    (workspace.root / "damage").write_text(str(seconds_until_the_last_answer))
    (workspace.root / "hold").touch()
    workspace.runs.spawn("s")
    (workspace.root / "hold").unlink()
    until(lambda: sql(workspace, "select 1 from events where type = 'RunEnded'"))
    until(lambda: not list(workspace.root.glob(".evaltrail/runs/*")))
    workspace.rebuild()
    run = workspace.runs.get(1)
    assert run.status == "failed" and run.reason.startswith("A fault in evaltrail") and run.reason.endswith(FAULT_NOTE)
    assert len(re.findall(r"^\S", faults(workspace), re.MULTILINE)) == 1


def test_a_variable_that_a_suite_names_is_masked_even_if_the_suites_table_is_unreadable(workspace, monkeypatch):
    monkeypatch.setenv("TENANT", "hidden-2")
    sql(workspace, "alter table suites rename column settings to lost")
    log_text(workspace.root, "test", "It is hidden-2.")
    assert "It is [$TENANT]." in faults(workspace)


def test_a_failed_runs_stored_reason_has_no_secret(workspace, monkeypatch):
    (workspace.root / ".env").write_text("PLAIN=hidden-1\n")
    monkeypatch.setenv("LOCAL", "hidden-2")
    sql(workspace, 'create trigger fault before insert on tallies begin select "hidden-1 hidden-2"(); end')
    workspace.runs.spawn("s")
    reason = until(lambda: workspace.runs.get(1).reason)
    assert "[$PLAIN] [$LOCAL]" in reason and "hidden" not in reason + faults(workspace)


def test_a_commands_fault_message_has_no_secret(workspace, monkeypatch):
    monkeypatch.setenv("LOCAL", "hidden-2")
    sql(workspace, 'create trigger fault before insert on tallies begin select "hidden-2"(); end')
    result = cli_process(workspace.root, "run", "start", "s", "--json")
    assert result.code == 3 and "[$LOCAL]" in result.json["error"] and "hidden" not in result.err


def test_an_os_error_names_the_file_too(workspace, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with open("/dev/full", "w") as full:
        result = finish(start_cli(workspace.root, "suite", "list", "--json", stdout=full))
    assert result.code == 3 and FAULT_NOTE in result.err and "No space left" in faults(workspace)


def test_a_detached_process_that_crashes_leaves_its_stack(workspace, monkeypatch):
    before_each_detached_run(workspace, monkeypatch, "os.abort()")
    with pytest.raises(Unfinished, match="ended before the run began") as raised:
        workspace.runs.spawn("s")
    assert raised.value.hint == FAULT_NOTE
    assert "Fatal Python error: Aborted" in faults(workspace) and "ended with code -6" in faults(workspace)


def test_a_detached_runs_stderr_is_logged_without_secrets_or_control_characters(workspace, monkeypatch):
    (workspace.root / ".env").write_bytes(b'PLAIN=hidden-1\nSHADOWED=hidden-2\nPEM="hidden-3\nhidden-4"\n')
    secrets = {"SHADOWED": "hidden-5", "LOCAL": "hidden-6", "TENANT": "hidden-7", "my_token": "hidden/8 '\""}
    for name, value in (secrets | {"STORE": "postgresql://ann:hidden%409@db/x", "CITY": "Lisbon"}).items():
        monkeypatch.setenv(name, value)
    printed = [
        *(f"hidden-{number}" for number in range(1, 8)),
        *(secrets["my_token"], repr(secrets["my_token"]), "hidden%2F8%20%27%22", "hidden@9"),
        *("{'api_key': 'hidden-13'}", "Client(token='hidden-14')", "{'Authorization': 'Basic hidden-15'}"),
        *("https://bob:hidden@10@host/?api_key=hidden-11", "Bearer hidden-12", "\x1b[2J\rLisbon"),
    ]
    before_each_detached_run(workspace, monkeypatch, f"os.write(2, {' '.join(printed).encode()!r} + b'\\xff\\n')")
    workspace.runs.spawn("s")
    text = until(lambda: faults(workspace))
    assert "stderr of detached run start s\n  [$PLAIN] [$SHADOWED] [$PEM]" in text and "hidden" not in text
    assert "https://bob:***@host/?api_key=***" in text and "\\x1b[2J\\rLisbon\\udcff" in text
    until(lambda: workspace.runs.get(1).status == "completed")


def test_the_file_rotates_and_processes_do_not_mix_their_entries(workspace):
    code = (
        "import sys, pathlib; from evaltrail.engine.project.fault_log import log_text\n"
        "for _ in range(20): assert log_text(pathlib.Path.cwd(), 'context', sys.argv[1] * 100_000)"
    )
    writers = [subprocess.Popen([sys.executable, "-P", "-c", code, letter], cwd=workspace.root) for letter in "XY"]
    assert [writer.wait() for writer in writers] == [0, 0]
    files = sorted(workspace.root.glob(".evaltrail/faults.log*"))
    assert [file.name for file in files] == ["faults.log", "faults.log.1", "faults.log.2"]
    assert all(os.path.getsize(file) <= 256_000 for file in files)
    entries = faults(workspace).strip().split("\n\n")
    assert all(re.fullmatch(r".*context\n  ([XY])\1+\n  \[.* left out\]\n  \1+", entry) for entry in entries)


def test_redacting_deletes_the_file_and_its_rotated_copies(workspace):
    for _ in range(30):
        log_text(workspace.root, "context", f"KeyError: {QUESTION[:30]!r}\n" * 1000)
    assert "faults.log.2" in ok(workspace.root, "redact", "s", "c1", "--dry-run").out
    assert "Ada Lovelace" in faults(workspace)
    ok(workspace.root, "redact", "s", "c1", "--yes")
    assert not faults(workspace)
