import io
import json
import sqlite3
import sys
from contextlib import closing
from urllib.parse import quote

import pytest

from evaltrail.engine import Refused
from evaltrail.engine.project.run_locks import holding_run_lock
from support.cli import cli, ok
from support.erasure import stored_bytes
from support.model_server import ModelServer, Response
from support.projects import MATCH, run_suite, write_suite

KEY = 'sk-Zq81/x+Wv"7é-Kd40PmTr55uLLs'
PIECES = [b"Zq81", b"Kd40PmTr"]
FORMS = [KEY, quote(KEY, safe=""), quote(KEY), json.dumps(KEY), json.dumps(json.dumps(KEY)), repr(KEY)]
LEAK = {"name": "leak", "kind": "keywords", "options": {"keywords": ["sk-"], "require": "none"}}


def leaky_project(folder):
    cases = [{"output": form, "expected": "no"} for form in FORMS]
    cases += [{"output": "x" * 35 + KEY, "expected": "no"}, {"output": "no", "expected": "no"}]
    cases += [{"name": f"about {KEY}", "values": {"output": "no", "expected": "no"}}]
    workspace = write_suite(folder, cases=cases, evaluators=[MATCH, LEAK])
    run_suite(workspace, tags={"key": KEY})
    return workspace


def test_a_literal_key_is_erased_from_every_file_and_the_project_still_works(tmp_path, monkeypatch):
    key = "sk-Zq81xWv7Kd40PmTr55uLLs"
    with ModelServer({"answer": "hi"}) as server:
        options = {"url": f"{server.url}?key={key}", "headers": {"Authorization": f"Bearer {key}"}}
        target = {"name": "api", "kind": "http", "options": options}
        check = MATCH | {"inputs": {"actual": "output.answer", "expected": "case.expected"}}
        write_suite(tmp_path, cases=[{"expected": "hi"}], targets=[target], evaluators=[check])
        ok(tmp_path, "run", "start", "suite.json", "-m", f"With {key}")
        ok(tmp_path, "case", "add", "s", "more", "--value", "expected=hi")
        head = ok(tmp_path, "verify", "--json").json["head"]
        (tmp_path / ".evaltrail" / "notes.txt").write_text(f"the key is {key}")
        monkeypatch.setattr(sys, "stdin", io.StringIO(key + "\n"))
        done = ok(tmp_path, "redact-text", "--yes")
        assert "the target 'api' of s" in done.out and key not in done.out
        assert not any(piece in stored_bytes(tmp_path) for piece in PIECES)
        for command in (["verify", "--head", head], ["rebuild"], ["verify"], ["show", "4"], ["undo"], ["blame", "s"]):
            ok(tmp_path, *command)
        assert "replaced a text with [$ERASED_4]" in ok(tmp_path, "history").out
        assert "can't be undone" in cli(tmp_path, "undo", "4").err
        assert "was erased" in cli(tmp_path, "run", "start", "s").err
        ok(tmp_path, "run", "rescore", "1")
    ok(tmp_path, "run", "export", "1", "-o", "run.evaltrail")
    assert key.encode() not in (tmp_path / "run.evaltrail").read_bytes()
    (other := tmp_path / "other" / ".evaltrail").mkdir(parents=True)
    ok(other.parent, "run", "import", tmp_path / "run.evaltrail")


def test_escaped_and_cut_copies_go_too_and_scores_stay(tmp_path):
    with leaky_project(tmp_path) as workspace:
        before = [trial.outcome for trial in workspace.trials.list(1)]
        (tmp_path / ".env").write_text(f"LEAKED='{KEY}'\n")
        assert workspace.history.redact_text(variable="LEAKED", dry_run=True).events
        assert PIECES[0] in stored_bytes(tmp_path)
        done = workspace.history.redact_text(variable="LEAKED")
        assert not done.unfinished and not any(piece in stored_bytes(tmp_path) for piece in PIECES)
        assert [trial.outcome for trial in workspace.trials.list(1)] == before
        assert workspace.cases.get("s", f"about {done.marker}")
        assert workspace.history.redact_text(KEY).operation is None
        workspace.history.redact_text("x" * 35)
        workspace.runs.prune(1, outputs=True)
        assert workspace.verify().ok


def test_an_output_that_lost_a_text_never_passes_in_a_rescore_or_a_reuse(tmp_path):
    code = "def answer(q):\n    return 'sk' + '-Zq81xWv7'\n"
    with write_suite(tmp_path, code, cases=[{"q": "a"}], evaluators=[LEAK]) as workspace:
        run_suite(workspace)
        workspace.history.redact_text("sk-Zq81xWv7")
        cli(tmp_path, "run", "rescore", "1")
        run_suite(workspace, reuse=True)
        assert [trial.outcome for run in (2, 3) for trial in workspace.trials.list(run)] == ["failed", "failed"]


@pytest.mark.parametrize("part", ["printed", "reasoning"])
def test_a_part_of_the_trace_that_lost_a_text_never_passes_in_a_rescore(tmp_path, part):
    code = f"""
        def answer(q):
            print("sk" + "-Zq81xWv7")
            return "ok"
        def check(actual):
            return "sk-" not in actual[{part!r}]
    """
    events = Response(body='{"t": "<think>sk-Zq81xWv7</think>"}\n{"t": "ok"}\n')
    with ModelServer(events) as server:
        targets = {
            "printed": {"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}},
            "reasoning": {"name": "bot", "kind": "http", "options": {"url": server.url, "stream": {"text": "t"}}},
        }
        check = {"name": "leak", "kind": "python", "options": {"function": "bot.py:check"}}
        check |= {"inputs": {"actual": "trace"}}
        with write_suite(tmp_path, code, cases=[{"q": "a"}], targets=[targets[part]], evaluators=[check]) as workspace:
            run_suite(workspace)
            workspace.history.redact_text("sk-Zq81xWv7")
            workspace.runs.rescore(1)
            assert [trial.outcome for run in (1, 2) for trial in workspace.trials.list(run)] == ["failed", "failed"]


def test_verify_still_notices_a_change_to_an_event_that_lost_a_text(tmp_path):
    with leaky_project(tmp_path) as workspace:
        workspace.history.redact_text(KEY)
    with closing(sqlite3.connect(tmp_path / ".evaltrail" / "log.db")) as db, db:
        db.execute("update events set content = replace(content, 'ERASED', 'CHANGED')")
    assert "altered" in cli(tmp_path, "verify").out


@pytest.mark.parametrize(
    ("text", "message", "said"),
    [
        ("short", None, "at least 6"),
        (KEY, f"Leaked {KEY}", "quotes the text"),
        ("string_match", None, "a kind"),
        ("objectives", None, "name of a field"),
        ("completed", None, "hash chain"),
        ('"name":"c1"', None, "syntax"),
    ],
)
def test_a_text_that_cannot_be_erased_safely_changes_nothing(tmp_path, text, message, said):
    with leaky_project(tmp_path) as workspace:
        head = workspace.verify().head
        with pytest.raises(Refused, match=said):
            workspace.history.redact_text(text, message=message)
        assert (workspace.verify().ok, workspace.verify().head) == (True, head)


def test_nothing_is_erased_during_a_run_or_without_yes(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAKED", KEY)
    with leaky_project(tmp_path) as workspace:
        assert cli(tmp_path, "redact-text", "--env", "LEAKED").code == 2
        with holding_run_lock(workspace._project, workspace.runs.get(1).id):
            assert "during run 1" in cli(tmp_path, "redact-text", "--env", "LEAKED", "--yes").err
        assert PIECES[0] in stored_bytes(tmp_path)
