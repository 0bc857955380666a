"""Which missing cases count as removed, and when removing them can fail a gate."""

import sys

import pytest

from support.cli import cli
from support.gates import BROKEN, CHECK, RIGHT, Repo
from support.git import commit, git


def test_git_tells_an_edit_to_the_test_from_one_that_may_reach_the_target(tmp_path):
    repo = Repo(tmp_path / "main")
    repo.files["knowledge.txt"] = "old"
    repo.commit()
    repo.run()
    bundle = repo.as_ci(tmp_path / "ci")
    repo.drop(BROKEN)
    repo.commit()
    assert repo.gate(baseline=bundle)[0] == 0
    repo.files["knowledge.txt"] = "new"
    assert repo.gate(baseline=bundle)[1]["target_change"] == "files"
    repo.commit()
    assert repo.gate(baseline=bundle)[0] == 1
    repo.files["knowledge.txt"] = "old"
    assert repo.gate(baseline=bundle)[0] == 0


@pytest.mark.parametrize(("file", "code"), [("knowledge.txt", 1), ("pattern.txt", 0)])
@pytest.mark.parametrize("save", ["commit", "add"])
def test_a_file_that_the_new_test_names_is_its_own_only_if_it_is_new(tmp_path, file, code, save):
    repo = Repo(tmp_path)
    repo.files["knowledge.txt"] = "old"
    repo.commit()
    repo.run()
    repo.drop(BROKEN)
    repo.files[file] = ".+"
    repo.suite["evaluators"].append({"name": "x", "kind": "regex_match", "options": {"pattern": {"$file": file}}})
    repo.write()
    repo.commit() if save == "commit" else git(tmp_path, "add", "--all")
    assert repo.gate()[0] == code


def test_a_shallow_clone_cannot_show_that_only_the_test_changed(tmp_path):
    repo = Repo(tmp_path / "main")
    repo.commit()
    repo.run()
    repo.ask("run", "export", 1, "-o", tmp_path / "main.evaltrail")
    repo.drop(BROKEN)
    repo.commit()
    git(tmp_path, "clone", "--depth", 1, repo.folder.as_uri(), "ci")
    repo.folder = tmp_path / "ci"
    result = repo.run("--baseline", "../main.evaltrail")
    assert (result.code, "shallow clone" in " ".join(result.out.split())) == (1, True)


@pytest.mark.parametrize(("tracked", "expected"), [(False, (0, 0, 8)), (True, (1, 8, 0))])
def test_rows_that_leave_a_source_outside_git_are_unpaired(tmp_path, tracked, expected):
    repo = Repo(tmp_path, 0, sources=[{"name": "rows", "path": "rows.csv", "key": "question"}])
    repo.files = {"rows.csv": rows(range(20)), ".gitignore": "" if tracked else "rows.csv"}
    repo.commit()
    repo.run()
    repo.say("wrong", BROKEN)
    repo.files["rows.csv"] = rows(range(8, 20))
    code, verdict, _ = repo.gate()
    assert (code, verdict["removed"], verdict["left_out"]) == expected


def test_a_row_without_a_key_pairs_by_its_inputs(tmp_path):
    repo = Repo(tmp_path, 0, sources=[{"name": "rows", "path": "rows.csv"}])
    repo.files["rows.csv"] = rows(range(20))
    repo.run()
    repo.say("wrong", BROKEN)
    repo.files["rows.csv"] = rows(range(20)).replace(RIGHT, "wrong", 8)
    assert [repo.gate()[1][key] for key in ("verdict", "paired", "removed")] == ["worse", 20, 0]
    assert repo.causes() == {"target": -40, "case_edits": 40}
    assert repo.ask("run", "explain")[0]["causes"][0]["operations"] == [3]


def test_cases_that_were_not_chosen_are_unpaired(tmp_path):
    repo = Repo(tmp_path)
    repo.run()
    repo.say("wrong", BROKEN)
    code, verdict, _ = repo.gate("--case", "c10", "--case", "c11")
    assert (code, verdict["removed"], verdict["left_out"]) == (0, 0, 18)


def test_a_rescoring_does_not_lose_the_cases_whose_inputs_were_edited(tmp_path):
    repo = Repo(tmp_path)
    repo.run()
    repo.say("wrong", BROKEN)
    repo.run()
    for number in BROKEN:
        repo.edit([number], question=f"easy {number}")
    repo.write()
    repo.ask("apply", "suite.json")
    assert cli(tmp_path, "run", "rescore", 2, "--baseline", 1).code == 1


def test_a_recorded_column_is_the_target(tmp_path):
    repo = Repo(tmp_path, targets=[{"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}}])
    repo.edit(range(20), output=RIGHT)
    repo.run()
    repo.drop(BROKEN)
    assert repo.gate()[0] == 0
    repo.edit([10], output="wrong")
    assert [repo.gate()[1][key] for key in ("regressed", "unchecked", "target_change")] == [1, 8, "outputs"]


def rows(numbers):
    return "question,expected\n" + "".join(f"q{number},{RIGHT}\n" for number in numbers)


def test_a_source_in_a_submodule_is_in_git(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "rows.csv").write_text(rows(range(20)))
    git(data, "init")
    commit(data, "author-a", "Add rows")
    repo = Repo(tmp_path, 0, sources=[{"name": "rows", "path": "data/rows.csv", "key": "question"}])
    repo.commit()
    repo.run()
    repo.say("wrong", BROKEN)
    repo.files["data/rows.csv"] = rows(range(8, 20))
    assert repo.gate()[1]["unchecked"] == 8


@pytest.mark.parametrize(("edited", "code"), [("checks.py", 0), ("shared.py", 1)])
def test_a_module_that_a_command_imports_too_is_not_the_test_s_own(tmp_path, edited, code):
    bot = {"name": "bot", "kind": "command", "options": {"argv": [sys.executable, "-BS", "app.py"]}}
    repo = Repo(tmp_path, 8, targets=[bot], evaluators=[CHECK])
    repo.files = {
        "app.py": "from shared import LONGEST\nprint('right'[:LONGEST], end='')\n",
        "shared.py": "LONGEST = 5\n",
        "checks.py": "from shared import *\ndef same(actual):\n    return actual == 'right'[:LONGEST][:5]\n",
    }
    repo.commit()
    repo.run()
    repo.files[edited] = repo.files[edited].replace("5", "2" if code else "6")
    repo.drop(range(6))
    assert repo.gate()[0] == code


def test_a_file_that_the_bot_reads_too_is_not_the_test_s_own(tmp_path):
    repo = Repo(tmp_path, evaluators=[{"name": "x", "kind": "regex_match", "options": {"pattern": {"$file": "a.txt"}}}])
    repo.returns, repo.files["a.txt"] = "open('a.txt').read()", "old"
    repo.commit()
    repo.run()
    repo.files["a.txt"] = "new"
    repo.drop(range(12))
    assert repo.gate()[1]["target_change"] == "files"
