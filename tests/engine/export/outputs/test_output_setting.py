import json

import pytest

from evaltrail.engine import Conflict, OutputSpec, Refused, Workspace
from support.cli import cli, ok
from support.projects import write_suite


def applied(folder, **settings):
    workspace = write_suite(folder, cases=[{"output": "a"}], **settings)
    workspace.suites.apply("suite.json")
    return workspace


def test_an_output_s_path_is_from_the_suite_file_and_follows_an_export(tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/s.json").write_text(json.dumps({"name": "s", "output": {"database": "r.db", "table": "t"}}))
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.apply("evals/s.json")
    assert workspace.suites.get("s").output == OutputSpec(database="evals/r.db", table="t")
    workspace.suites.export("s", "evals/again.json")
    assert json.loads((tmp_path / "evals/again.json").read_text())["output"] == {"database": "r.db", "table": "t"}
    assert not workspace.suites.apply("evals/again.json").changed


def test_apply_keeps_an_output_that_was_set_outside_the_file_and_refuses_a_clash(tmp_path):
    workspace = applied(tmp_path, output={"path": "a.csv"})
    workspace.suites.set_output("s", OutputSpec(path="b.csv"))
    assert "the output" in workspace.suites.apply("suite.json").warnings[0]
    assert workspace.suites.get("s").output.path == "b.csv"
    with pytest.raises(Conflict, match="the output"):
        applied(tmp_path, output={"path": "c.csv"})


def test_an_output_that_the_file_drops_is_gone_until_that_is_undone(tmp_path):
    applied(tmp_path, output={"path": "a.csv"})
    workspace = applied(tmp_path)
    assert workspace.suites.get("s").output == OutputSpec()
    assert "changed the output" in workspace.history.undo().summary
    assert workspace.suites.get("s").output.path == "a.csv"


def test_the_command_shows_changes_and_removes_the_output(tmp_path):
    applied(tmp_path)
    ok(tmp_path, "suite", "output", "s", "--database", tmp_path / "sub/r.db", "--table", "t")
    ok(tmp_path, "suite", "output", "s", "--table", "u")
    assert "the table 'u' in sub/r.db" in ok(tmp_path, "suite", "show", "s").out
    ok(tmp_path, "suite", "output", "s", "--path", "r.csv")
    assert ok(tmp_path, "suite", "show", "s", "--json").json["output"] == {"path": "r.csv"}
    assert cli(tmp_path, "suite", "output", "s", "--off", "--path", "r.csv").code == 2
    ok(tmp_path, "suite", "output", "s", "--off")
    assert ok(tmp_path, "suite", "output", "s").out == "s has no output.\n"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"path": "r.pdf"}, "which format"),
        ({"path": "s3://b/r.csv"}, "is a URL"),
        ({"path": "r.csv", "database": "r.db"}, "Keep one"),
        ({"path": "r.xlsx", "table": "a/b"}, "no sheet named"),
        ({"database": "r.db"}, "needs a `table`"),
        ({"table": "t"}, "needs a database"),
        ({"database_env": "postgresql://u:hunter2@h/d", "table": "t"}, "name of a variable"),
    ],
)
def test_an_output_that_cannot_work_is_refused_with_its_line(tmp_path, output, cause):
    with pytest.raises(Refused, match=f"line 1: The output: .*{cause}") as refusal:
        applied(tmp_path, output=output)
    assert "hunter2" not in str(refusal.value)
