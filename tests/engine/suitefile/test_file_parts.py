"""A `$file` option that takes one part of a file."""

import pytest

from evaltrail.engine import Refused, Workspace

SUITE = """\
name: s
cases: [{values: {q: Why}}]
targets:
  - {name: one, kind: echo, options: {prompt: {$file: "prompts.txt#1"}}}
  - {name: two, kind: echo, options: {prompt: {$file: "prompts.txt#2"}}}
"""


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    (tmp_path / "prompts.txt").write_bytes(b"---\r\nFirst {q}\r\n --- \r\n\r\nSecond\r\n{q} --- now\r\n")
    with Workspace(tmp_path) as opened:
        opened.suites.apply("suite.yaml")
        yield opened


def test_each_option_gets_its_part_without_the_white_space_around_it(workspace):
    trials = workspace.trials.list(workspace.runs.start("s").id)
    assert [trial.output for trial in trials] == ["First Why", "Second\nWhy --- now"]
    assert workspace.suites.file_status("s").prompts == ("prompts.txt",)


def test_a_part_that_is_gone_is_refused(workspace, tmp_path):
    (tmp_path / "prompts.txt").write_text("Only one")
    with pytest.raises(Refused, match="has 1 part, and no part 2"):
        workspace.runs.start("s")


def test_saving_a_typed_text_changes_only_its_part(workspace, tmp_path):
    for name, text in {"one": "New {q}", "two": "A\n---\nB"}.items():
        workspace.targets.edit("s", name, workspace.targets.get("s", name).changed(options={"prompt": text}))
    workspace.suites.save("s")
    assert (tmp_path / "prompts.txt").read_bytes() == b"---\r\nNew {q}\r\n --- \r\n\r\nSecond\r\n{q} --- now\r\n"
    assert "prompts.txt#2" not in (tmp_path / "suite.yaml").read_text()
