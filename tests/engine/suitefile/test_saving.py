import random
import textwrap

import pytest

from evaltrail.engine import ColumnSpec, Conflict, ConnectionSpec, GateSpec, Refused, Workspace
from support.authored_project import new_repository
from support.cli import cli, ok
from support.git import commit, commit_edit, replace_in
from support.styled_files import check_save

FILE = """\
# The support bot.
name: s
columns: {question: string,   expected: string}

targets:
- name: one
  kind: chat
  options:
      model:   'small'   # cheap
      prompt: >
        Answer this in a few
        words: {question}
      system: {$file: system.txt}
      params: &params {temperature: 0}

# The rival.
- {name: two, kind: chat, options: {model: large, prompt: "{question}", params: *params}}

cases:
  # Refunds
  - name: refund
    values: {question: "How long?", expected: 1.50}
  - values: {question: Unnamed, expected: x}  # found in the logs
"""


def project(folder, text=FILE, system=b"Be brief.\n"):
    (folder / "suite.yaml").write_text(textwrap.dedent(text))
    (folder / "system.txt").write_bytes(system)
    workspace = Workspace(folder, search=False)
    workspace.suites.apply("suite.yaml")
    return workspace


def set_options(workspace, target, **options):
    spec = workspace.targets.get("s", target)
    workspace.targets.edit("s", target, spec.changed(options=spec.options | options))


def save(workspace):
    """Save, check that the file then applies with no change, and return the lines that were removed and added."""
    diff = workspace.suites.save("s", dry_run=True).diff.splitlines()
    assert workspace.suites.save("s").changed
    assert workspace.suites.file_status("s").warnings() == []
    applied = workspace.suites.apply("suite.yaml")
    assert (applied.changed, applied.warnings) == (False, ())
    return [line for line in diff if line[0] in "+-" and line[:3] not in ("+++", "---")]


@pytest.mark.parametrize("seed", range(6))
def test_a_saved_file_of_any_style_describes_the_suite_and_keeps_the_text_of_all_that_is_unchanged(tmp_path, seed):
    assert check_save(random.Random(seed), tmp_path, rounds=2)


def test_an_edit_changes_only_its_own_words(tmp_path):
    workspace = project(tmp_path)
    set_options(workspace, "one", model="it's big", prompt="Answer that in a few words: {question}\n")
    workspace.cases.edit("s", "refund", {"question": "Why?"})
    save(workspace)
    wanted = FILE.replace("'small'", "'it''s big'").replace("this in", "that in").replace("How long?", "Why?")
    assert (tmp_path / "suite.yaml").read_text() == wanted


def test_what_is_new_is_written_like_its_neighbours(tmp_path):
    workspace = project(tmp_path)
    workspace.columns.add("s", ColumnSpec(name="due", type="date"))
    workspace.cases.add("s", "late", {"question": "007", "due": "2026-01-05"}, checks=[{"keywords": ["30 days"]}])
    workspace.suites.set_gate("s", GateSpec(min_pass_rate=0.9))
    assert save(workspace) == [
        "-columns: {question: string,   expected: string}",
        "+columns: {question: string,   expected: string, due: date}",
        "+gate: {min_pass_rate: 0.9}",
        "+",
        "+  - name: late",
        '+    values: {question: "007", due: 2026-01-05}',
        "+    checks:",
        "+    - keywords: [30 days]",
    ]


def test_a_comment_moves_with_the_item_below_it_and_outlasts_its_removal(tmp_path):
    workspace = project(tmp_path, FILE.replace("&params ", "").replace(", params: *params", ""))
    workspace.targets.move("s", "two", 1)
    workspace.cases.remove("s", "refund")
    save(workspace)
    text = (tmp_path / "suite.yaml").read_text()
    assert "targets:\n# The rival.\n- {name: two," in text and '"{question}"}}\n\n- name: one\n' in text
    assert text.endswith("cases:\n  # Refunds\n  - values: {question: Unnamed, expected: x}  # found in the logs\n")


def test_an_alias_stays_while_it_is_right_and_takes_over_a_removed_anchor(tmp_path):
    workspace = project(tmp_path)
    for name in ("one", "two"):
        set_options(workspace, name, params={"temperature": 1})
    assert save(workspace) == ["-      params: &params {temperature: 0}", "+      params: &params {temperature: 1}"]
    workspace.targets.remove("s", "one")
    assert save(workspace)[-1].endswith("params: &params {temperature: 1}}}")


def test_a_key_that_is_added_below_a_kept_blank_line_overrides_a_merged_one(tmp_path):
    text = """
        name: s
        targets:
          - name: one
            kind: chat
            options:
              <<: &shared {model: small, prompt: Hi}
              system: |+
                Ends in a blank line.

          - {name: two, kind: chat, options: *shared}
    """
    workspace = project(tmp_path, text)
    set_options(workspace, "one", model="large")
    assert save(workspace) == ["+      model: large"]


def test_an_edited_case_without_a_name_gets_the_one_that_keeps_its_history(tmp_path):
    workspace = project(tmp_path)
    case = workspace.cases.get("s", "Unnamed")
    workspace.cases.edit("s", case.name, {"expected": "y"})
    assert save(workspace)[1:] == [
        "+  - values: {question: Unnamed, expected: y}  # found in the logs",
        f'+    name: "{case.name}"',
    ]
    assert workspace.cases.get("s", case.name).id == case.id


def test_a_typed_value_that_reads_as_none_is_left_out(tmp_path):
    workspace = project(
        tmp_path, "name: s\ncolumns: {a: json, b: integer}\ncases:\n- {name: c, values: {a: 1, b: 2}}\n"
    )
    workspace.cases.edit("s", "c", {"a": "null"})
    workspace.cases.add("s", "d", {"a": "[1]", "b": ""})
    assert save(workspace)[1:] == ["+- {name: c, values: {b: 2}}", "+- {name: d, values: {a: [1]}}"]


def test_swapped_names_keep_their_identity_and_later_edits_of_the_file_apply(tmp_path):
    workspace = project(tmp_path)
    for old, new in (("one", "x"), ("two", "one"), ("x", "two")):
        workspace.targets.edit("s", old, workspace.targets.get("s", old).changed(name=new))
    assert len(save(workspace)) == 4
    replace_in(tmp_path / "suite.yaml", "large", "larger")
    assert workspace.suites.apply("suite.yaml").summary == "edited target one"


def test_a_change_of_the_file_is_never_overwritten(tmp_path):
    workspace = project(tmp_path)
    set_options(workspace, "one", model="mine")
    replace_in(tmp_path / "suite.yaml", "large", "theirs")
    with pytest.raises(Conflict, match="which saving would undo: edited target two"):
        workspace.suites.save("s")
    assert (tmp_path / "suite.yaml").read_text() == FILE.replace("large", "theirs")
    workspace.suites.apply("suite.yaml")
    assert save(workspace) == ["-      model:   'small'   # cheap", "+      model:   'mine'   # cheap"]


def test_undo_passes_over_a_save_and_leaves_an_edit_to_save(tmp_path):
    workspace = project(tmp_path)
    set_options(workspace, "two", model="other")
    save(workspace)
    assert "edited target two" in workspace.history.undo().summary
    save(workspace)
    assert (tmp_path / "suite.yaml").read_text() == FILE


def test_a_prompts_text_goes_into_its_own_file_unless_that_has_changed(tmp_path):
    workspace, system = project(tmp_path, system=b"\xef\xbb\xbfBe brief.\r\n"), tmp_path / "system.txt"
    set_options(workspace, "one", system="Be kind about {question}.\n")
    save(workspace)
    assert system.read_bytes() == b"\xef\xbb\xbfBe kind about {question}.\r\n"
    assert (tmp_path / "suite.yaml").read_text() == FILE

    system.write_text("A bad idea.")
    workspace.suites.reread_prompts("s")
    workspace.history.undo()
    assert workspace.suites.file_status("s").unsaved_prompts == ("system.txt",)
    assert save(workspace) == ["-A bad idea.", "+Be kind about {question}."]

    set_options(workspace, "one", system="Mine.")
    system.write_text("Theirs.")
    assert "because it has changed" in workspace.suites.save("s").warnings[0]
    assert system.read_text() == "Theirs." and "system: Mine.\n" in (tmp_path / "suite.yaml").read_text()


def test_no_key_and_no_redacted_case_is_written(tmp_path):
    (tmp_path / ".env").write_text("BOT_API_KEY=quite-private-1234\n")
    workspace = project(tmp_path)
    workspace.connections.add("s", ConnectionSpec(name="c", headers={"Authorization": "Bearer abcdef0123456789"}))
    with pytest.raises(Refused, match=r"no key gets into git\. 'Authorization' in 'headers'"):
        workspace.suites.save("s")
    workspace.history.undo()
    workspace.cases.add("s", "leak", {"question": "Use quite-private-1234"})
    with pytest.raises(Refused, match="holds the value of BOT_API_KEY"):
        workspace.suites.save("s")
    workspace.cases.redact("s", "leak", "refund")
    assert workspace.suites.file_status("s").warnings() == []
    set_options(workspace, "two", model="other")
    assert workspace.suites.save("s").warnings == ("suite.yaml still lists 1 redacted case.",)
    assert (tmp_path / "suite.yaml").read_text() == FILE.replace("large", "other")


def test_edits_that_would_make_the_file_invalid_in_a_fresh_checkout_are_refused(tmp_path):
    text = """
        name: s
        columns: {due: date}
        cases: [{name: clear, values: {due: 25/12/2025}}, {name: unclear, values: {due: 03/04/2025}}]
    """
    workspace = project(tmp_path, text)
    workspace.cases.remove("s", "clear")
    with pytest.raises(Refused, match=r"Nothing was saved.*can be read in two ways"):
        workspace.suites.save("s")
    assert (tmp_path / "suite.yaml").read_text() == textwrap.dedent(text)


def test_a_file_in_another_folder_keeps_its_paths_its_link_and_its_permissions(tmp_path):
    (tmp_path / "evals").mkdir()
    (real := tmp_path / "real.yaml").write_text(FILE.replace("system.txt", "./system.txt"))
    real.chmod(0o640)
    (tmp_path / "evals/suite.yaml").symlink_to(real)
    for name in ("system.txt", "other.txt"):
        (tmp_path / "evals" / name).write_text(name)
    ok(tmp_path, "apply", "evals/suite.yaml")
    with Workspace(tmp_path) as workspace:
        set_options(workspace, "two", system={"$file": "evals/other.txt"})
    assert "system: {$file: other.txt}" in ok(tmp_path, "suite", "save", "s", "--dry-run").out
    assert ok(tmp_path, "suite", "save", "s").out == "s: wrote evals/suite.yaml: edited target two.\n"
    assert "./system.txt" in real.read_text() and "other.txt" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640
    assert ok(tmp_path, "suite", "save", "s", "--json").json["changed"] is False
    ok(tmp_path, "suite", "create", "loose")
    assert "comes from no file" in cli(tmp_path, "suite", "save", "loose").err


def test_a_saved_edit_stays_credited_to_its_editor_and_a_later_commit_to_its_author(tmp_path):
    def last_change():
        found = next(each for each in workspace.history.blame("support") if each.place[-1:] == ("at_most",))
        return found.actor, [each.author for each in found.commits]

    workspace = Workspace(new_repository(tmp_path), actor="editor")
    workspace.suites.apply("suite.yaml")
    close = workspace.evaluators.get("support", "close")
    workspace.evaluators.edit("support", "close", close.changed(objectives={"distance": {"at_most": 1}}))
    workspace.suites.save("support")
    commit(tmp_path, "author-b", "Commit what was saved")
    assert not workspace.suites.apply("suite.yaml").changed
    assert last_change() == ("editor", [])
    commit_edit(tmp_path / "suite.yaml", "at_most: 1", "at_most: 2", "author-c")
    workspace.suites.apply("suite.yaml")
    assert last_change() == ("editor", ["author-c"])
