import os
import shutil

import pytest

from evaltrail.engine import Refused, Workspace
from support.cli import ok
from support.git import replace_in

FILE = """\
name: s
sources: [{name: rows, path: rows.csv, key: id}]
cases:
  - {name: inline, values: {output: a}}
targets:
  - {name: bot, kind: recorded, inputs: {output: case.output}}
evaluators:
  - {name: wordy, kind: regex_match, options: {pattern: {$file: pattern.txt}}}
"""


@pytest.fixture
def workspace(tmp_path):
    for name, text in {"suite.yaml": FILE, "rows.csv": "id,output\nr,b\n", "pattern.txt": ".+"}.items():
        (tmp_path / name).write_text(text)
    with Workspace(tmp_path, search=False) as opened:
        opened.suites.apply("suite.yaml")
        yield opened


def status(workspace):
    """Return the suite's status, which must be the same without the cache."""
    cached = workspace.suites.file_status("s")
    shutil.rmtree(workspace.root / ".evaltrail/suite-files", ignore_errors=True)
    assert workspace.suites.file_status("s") == cached
    return cached


def test_comments_layout_and_a_sources_rows_and_fields_are_no_change(workspace, tmp_path):
    (tmp_path / "rows.csv").write_text("id,output,topic\nr,c,billing\n")
    workspace.sources.sync("s")
    assert status(workspace).warnings() == []
    replace_in(
        tmp_path / "suite.yaml", "{name: inline, values: {output: a}}", "values: {output: 'a'}  # new\n    name: inline"
    )
    assert status(workspace).warnings() == []


def test_each_sides_changes_are_told_apart(workspace, tmp_path):
    workspace.cases.add("s", "new", {"output": "z"})
    workspace.cases.edit("s", "inline", {"output": "mine"})
    assert (status(workspace).unapplied, status(workspace).unsaved) == (None, "added 1 case, edited 1 case")
    replace_in(tmp_path / "suite.yaml", "regex_match,", "regex_match, when: output,")
    assert (status(workspace).unapplied, status(workspace).conflicts) == ("edited evaluator wordy", 0)
    replace_in(tmp_path / "suite.yaml", "output: a", "output: theirs")
    assert status(workspace).conflicts == 1


def test_a_dry_run_or_an_undone_apply_leaves_the_file_changed(workspace, tmp_path):
    replace_in(tmp_path / "suite.yaml", "output: a", "output: b")
    workspace.suites.preview_apply("suite.yaml")
    assert status(workspace).unapplied == "edited 1 case"
    workspace.suites.apply("suite.yaml")
    assert not workspace.suites.file_status("s").has_changed
    workspace.history.undo()
    assert status(workspace).unapplied == "edited 1 case"


def test_a_run_by_name_warns_and_runs_the_stored_suite(workspace, tmp_path):
    assert "Warning" not in ok(tmp_path, "run", "start", "s").err
    replace_in(tmp_path / "suite.yaml", "cases:\n", "cases:\n  - {name: more, values: {output: c}}\n")
    for flags in ((), ("--dry-run",)):
        result = ok(tmp_path, "run", "start", "s", "--json", *flags)
        assert "suite.yaml has changed since it was applied: added 1 case. `evaltrail apply suite.yaml`" in result.err
        assert result.json["trials"] == 2
    assert ok(tmp_path, "suite", "status", "s", "--json").json["changed"] is True
    assert "Warning" not in ok(tmp_path, "run", "start", "suite.yaml").err
    assert ok(tmp_path, "suite", "status", "s").out == "s and suite.yaml agree.\n"

    (tmp_path / "pattern.txt").write_text("\\w")
    workspace.cases.remove("s", "more")
    assert status(workspace).changed_prompts == ("pattern.txt",)
    assert "`evaltrail suite save s`" in ok(tmp_path, "suite", "show", "s").err
    edits = []
    workspace.runs.start("s", on_edit=edits.append)
    assert edits[0].warnings == (
        "The suite has edits that suite.yaml lacks: removed 1 case. `evaltrail suite save s` writes them.",
        "pattern.txt has changed, and this run uses its current text.",
    )


def test_an_invalid_missing_or_moved_file_is_reported(workspace, tmp_path):
    file = tmp_path / "suite.yaml"
    file.write_text(FILE + "gates: {}\n")
    assert "suite.yaml, line 9: There is no key named 'gates'" in status(workspace).problem
    file.write_text(FILE)
    file.rename(tmp_path / "moved.yaml")
    assert status(workspace).missing
    assert "suite.yaml is missing. If it has moved" in ok(tmp_path, "run", "start", "s").err
    workspace.suites.apply("moved.yaml")
    assert (status(workspace).file, status(workspace).warnings()) == ("moved.yaml", [])

    replace_in(tmp_path / "moved.yaml", "name: s\n", "name: other\n")
    assert "now describes the suite 'other'" in status(workspace).problem
    workspace.suites.apply("moved.yaml")
    assert status(workspace) is None


def test_a_detached_suite_has_no_file_until_that_is_undone_or_one_is_applied(workspace, tmp_path):
    (file := tmp_path / "suite.yaml").unlink()
    with pytest.raises(Refused, match="evaltrail suite detach s"):
        workspace.suites.save("s")
    assert "detached the suite from its file" in ok(tmp_path, "suite", "detach", "s").out
    assert status(workspace) is None and not workspace.suites.detach("s").changed
    file.write_text(FILE)
    workspace.history.undo()
    assert status(workspace).warnings() == []
    workspace.history.redo()
    file.write_text(FILE.replace("name: inline", "name: other"))
    workspace.suites.apply("suite.yaml")
    assert status(workspace).unsaved == "added 1 case"


def test_a_pipe_is_not_read_again(workspace, tmp_path):
    read, write = os.pipe()
    os.write(write, b"name: piped")
    os.close(write)
    workspace.suites.apply(f"/dev/fd/{read}")
    os.close(read)
    assert workspace.suites.file_status("piped") is None


@pytest.mark.parametrize("old, new", [("output: a", "output: ZEBRA99"), ("name: bot", "name: ZEBRA99")])
def test_a_file_that_would_bring_an_erased_text_back_is_named_and_not_cached(workspace, tmp_path, old, new):
    replace_in(tmp_path / "suite.yaml", old, new)
    assert not status(workspace).replaces_erased
    workspace.suites.apply("suite.yaml")
    workspace.history.redact_text("ZEBRA99")
    assert "may still hold a text that was erased" in status(workspace).warnings()[0]
    assert not any(b"ZEBRA99" in file.read_bytes() for file in tmp_path.glob(".evaltrail/suite-files/*"))
