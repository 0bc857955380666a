import json

import pytest

from evaltrail.engine import ColumnSpec, Conflict, Refused, TargetSpec, Workspace

FILE = """name: s
columns: {q: string, n: integer}
cases:
  - {name: a, values: {q: first, n: 1}}
  - {name: b, values: {q: second, n: 2}}
targets:
  - {name: bot, kind: recorded, inputs: {output: case.q}}
evaluators:
  - {name: close, kind: levenshtein, targets: [bot], inputs: {expected: case.q}, objectives: {distance: {at_most: 2}}}
"""


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as made:
        apply(made, FILE)
        yield made


def apply(workspace, text, **flags):
    (workspace.root / "suite.yaml").write_text(text)
    return workspace.suites.apply("suite.yaml", **flags)


def values(workspace, suite="s"):
    return {case.name: case.values for case in workspace.cases.list(suite)}


def set_threshold(workspace, limit):
    spec = workspace.evaluators.get("s", "close").changed(objectives={"distance": {"at_most": limit}})
    workspace.evaluators.edit("s", "close", spec)


def test_applying_the_same_file_appends_nothing(workspace):
    edit = apply(workspace, FILE)
    assert (edit.changed, edit.warnings, workspace.history.latest()) == (False, (), 1)


def test_what_the_file_adds_changes_and_drops_is_one_operation(workspace):
    edit = apply(workspace, FILE.replace("first", "1st").replace("name: b,", "name: c,"))
    assert (edit.operation, edit.added, edit.edited, edit.removed) == (2, 1, 1, 1)
    assert values(workspace) == {"a": {"q": "1st", "n": 1}, "c": {"q": "second", "n": 2}}


def test_a_dry_run_writes_nothing(workspace):
    assert apply(workspace, FILE.replace("first", "1st"), dry_run=True).edited == 1
    assert values(workspace)["a"]["q"] == "first"


def test_what_was_done_meanwhile_stays_and_is_mentioned(workspace):
    workspace.cases.edit("s", "a", {"n": "5"})
    workspace.cases.remove("s", "b")
    workspace.cases.add("s", "mine", {"q": "third"})
    set_threshold(workspace, 9)
    [said] = apply(workspace, FILE.replace("first", "1st")).warnings
    assert values(workspace) == {"a": {"q": "1st", "n": 5}, "mine": {"q": "third"}}
    assert workspace.evaluators.get("s", "close").objectives == {"distance": {"at_most": 9}}
    for words in ("'close' objectives.distance", "case 'a' values.n", "case 'b'", "1 case that"):
        assert words in said


def test_where_both_changed_one_thing_both_are_shown_unless_forced(workspace):
    workspace.cases.edit("s", "a", {"q": "mine"})
    set_threshold(workspace, 9)
    text = FILE.replace("first", "theirs").replace("at_most: 2", "at_most: 3")
    with pytest.raises(Conflict) as caught:
        apply(workspace, text)
    for words in ('"mine"', '"theirs"', '{"at_most": 9}', '{"at_most": 3}', "--force"):
        assert words in str(caught.value)
    assert values(workspace)["a"]["q"] == "mine"
    apply(workspace, text, force=True)
    assert values(workspace)["a"]["q"] == "theirs"
    assert workspace.evaluators.get("s", "close").objectives == {"distance": {"at_most": 3}}


def test_dropping_a_case_that_was_edited_meanwhile_is_a_conflict(workspace):
    workspace.cases.edit("s", "b", {"q": "mine"})
    with pytest.raises(Conflict, match="case 'b'"):
        apply(workspace, FILE.replace("  - {name: b, values: {q: second, n: 2}}\n", ""))


def test_the_same_change_on_both_sides_moves_the_base(workspace):
    workspace.cases.edit("s", "a", {"n": "5"})
    assert apply(workspace, FILE.replace("n: 1", "n: 5")).edited == 0
    workspace.cases.edit("s", "a", {"n": "6"})
    apply(workspace, FILE.replace("n: 1", "n: 5"))
    assert values(workspace)["a"]["n"] == 6


def test_the_file_still_reaches_what_was_renamed_meanwhile(workspace):
    workspace.columns.edit("s", "q", ColumnSpec(name="question"))
    workspace.targets.edit("s", "bot", workspace.targets.get("s", "bot").changed(name="robot"))
    workspace.cases.edit("s", "a", new_name="alpha")
    workspace.suites.rename("s", "t")
    apply(workspace, FILE.replace("first", "1st"))
    assert values(workspace, "t") == {"alpha": {"question": "1st", "n": 1}, "b": {"question": "second", "n": 2}}
    assert [suite.name for suite in workspace.suites.list()] == ["t"]
    assert workspace.evaluators.get("t", "close").targets == ["robot"]


def test_a_case_that_comes_back_is_the_same_case(workspace):
    before = workspace.cases.get("s", "b").id
    apply(workspace, FILE.replace("name: b,", "name: c,"))
    apply(workspace, FILE)
    assert workspace.cases.get("s", "b").id == before


def test_a_first_file_decides_what_it_names_and_drops_nothing(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    workspace.cases.add("s", "a", {"q": "old", "n": 1})
    workspace.cases.add("s", "mine", {"q": "kept"})
    workspace.targets.add("s", TargetSpec(name="other", kind="recorded", inputs={"output": "case.q"}))
    apply(workspace, FILE)
    assert {name: each["q"] for name, each in values(workspace).items()} == {
        "a": "first",
        "mine": "kept",
        "b": "second",
    }
    assert {target.name for target in workspace.targets.list("s")} == {"bot", "other"}


def test_a_chosen_type_outranks_an_inferred_one(tmp_path):
    workspace, text = Workspace(tmp_path, search=False), "name: s\nsources: [{name: r, path: r.csv}]"
    (tmp_path / "r.csv").write_text("n\n7\n")
    apply(workspace, text)
    workspace.columns.edit("s", "n", ColumnSpec(name="n", type="integer"))
    assert not apply(workspace, text).changed
    assert list(values(workspace).values()) == [{"n": 7}]


def test_a_case_can_move_from_a_source_into_the_file(tmp_path):
    workspace, text = Workspace(tmp_path, search=False), "name: s\nsources: [{name: r, path: r.csv, key: id}]\n"
    (tmp_path / "r.csv").write_text("id,q\na,hi\nb,ho\n")
    apply(workspace, text)
    (tmp_path / "r.csv").write_text("id,q\nb,ho\n")
    apply(workspace, text + "cases: [{name: a, values: {q: hi}}]")
    assert {case.name: case.source for case in workspace.cases.list("s")} == {"a": None, "b": "r"}


def test_a_changed_prompt_file_is_an_edit(workspace):
    text = FILE.replace(
        "targets:\n", "targets:\n  - {name: c, kind: chat, options: {model: m, prompt: {$file: p.txt}}}\n"
    )
    (workspace.root / "p.txt").write_text("Say {q}")
    apply(workspace, text)
    assert not apply(workspace, text).changed
    (workspace.root / "p.txt").write_text("Shout {q}")
    assert "target c" in apply(workspace, text).summary


def test_a_retype_that_a_case_outside_the_file_does_not_fit_is_refused(workspace):
    workspace.cases.add("s", "mine", {"n": "7"})
    with pytest.raises(Refused, match="mine"):
        apply(workspace, FILE.replace("n: integer", "n: boolean").replace("n: 2", "n: 0"))
    assert json.dumps(values(workspace)["b"]["n"]) == "2"


def test_a_warning_counts_the_kept_changes_that_it_does_not_list(workspace):
    file = workspace.root / "many.yaml"
    file.write_text("name: many\ncases:\n" + "".join(f"- {{name: c{n}, values: {{q: old}}}}\n" for n in range(13)))
    workspace.suites.apply(file)
    for number in range(13):
        workspace.cases.edit("many", f"c{number}", {"q": "new"})
    [warning] = workspace.suites.apply(file).warnings
    assert (warning.count("case 'c"), warning.endswith(" and 3 more.")) == (10, True)


def test_a_tilde_leads_home_in_the_name_of_a_suite_file_and_of_a_prompt_file(workspace, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "prompt.txt").write_text("Hello")
    (home / "in.yaml").write_text(
        "name: away\ntargets:\n- {name: t, kind: chat, options: {model: m, prompt: {$file: ~/prompt.txt}}}"
    )
    workspace.suites.apply("~/in.yaml")
    assert workspace.targets.list("away", texts=True)[0].options["prompt"]["text"] == "Hello"
    workspace.suites.export("away", "~/out.yaml")
    assert "~/prompt.txt" in (home / "out.yaml").read_text()
