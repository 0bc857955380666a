"""The commands that edit a case's checks, the default judge and a target's answer."""

import pytest

from evaltrail.engine.frontend import parse_check_option
from support.cli import cli, ok


@pytest.fixture
def folder(tmp_path):
    ok(tmp_path, "suite", "create", "s")
    return tmp_path


def checks(folder):
    return ok(folder, "case", "show", "s", "a", "--json").json["checks"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("keywords: [30 days, 007]", {"keywords": ["30 days", "007"]}),
        ("keywords=[a, 1.50]", {"keywords": ["a", "1.50"]}),
        ("keywords=a, b", {"keywords": "a, b"}),
        ('judge=It says: "no" #1', {"judge": 'It says: "no" #1'}),
        ("regex_match=[a-z]+=1", {"regex_match": "[a-z]+=1"}),
        ("starts_with={", {"starts_with": "{"}),
        ("json_match={a: 1}", {"json_match": {"a": 1}}),
        ("string_length={max: 80}", {"string_length": {"max": 80}}),
        ("judge: x=1", {"judge": "x=1"}),
        ("safety", "safety"),
    ],
)
def test_a_check_is_typed_as_yaml_or_as_a_kind_and_its_value(typed, meant):
    assert parse_check_option(typed) == [meant]


def test_checks_are_added_listed_removed_and_undone(folder):
    ok(folder, "case", "add", "s", "a", "--value", "q=Why?", "--check", "keywords: [x]", "--check", "keywords=y z")
    ok(folder, "case", "edit", "s", "a", "--check", "starts_with=007", "--check", "keywords: [x]")
    assert checks(folder) == [{"keywords": ["x"]}, {"keywords": "y z"}, {"starts_with": "007"}]
    assert "keywords#2   y z" in ok(folder, "case", "show", "s", "a").out
    assert 'keywords: [x]; keywords: y z; starts_with: "007"' in ok(folder, "case", "list", "s").out
    for flag, text, words in [("--remove-check", "keyword", "'keywords'?"), ("--check", "", "The check is empty")]:
        assert words in cli(folder, "case", "edit", "s", "a", "--value", "q=lost", flag, text).err
    ok(folder, "case", "edit", "s", "a", "--remove-check", "keywords", "--remove-check", "starts_with")
    ok(folder, "case", "edit", "s", "a", "--value", "q=How?")
    assert checks(folder) == [{"keywords": "y z"}]
    ok(folder, "case", "edit", "s", "a", "--clear-checks")
    assert "Checks" not in ok(folder, "case", "list", "s").out
    ok(folder, "undo")
    assert checks(folder) == [{"keywords": "y z"}]


def test_the_default_judge_gives_evaluators_and_checks_their_model(folder):
    add = ("case", "add", "s", "a", "--value", "q=Why?", "--check", "judge=It is polite.")
    assert "suite's default `judge`" in cli(folder, *add).err
    ok(folder, "connection", "add", "s", "local", "--base-url", "http://127.0.0.1:8080/v1")
    ok(folder, "suite", "judge", "s", "--connection", "local", "--model", "small", "--param", "temperature=0")
    ok(folder, "suite", "judge", "s", "--param", "seed=1", "--unset", "temperature")
    judge = {"connection": "local", "model": "small", "params": {"seed": 1}}
    assert ok(folder, "suite", "show", "s", "--json").json["judge"] == judge
    assert "model = small" in ok(folder, "suite", "show", "s").out
    ok(folder, *add)
    assert "check 1: The judge evaluator needs 'model'" in cli(folder, "suite", "judge", "s", "--off").err
    assert "can't name a check's metric" in cli(folder, "suite", "gate", "s", "--metric", "judge.match>=0.5").err
    ok(folder, "evaluator", "configure", "s", "tone", "--kind", "judge", "--option", "condition=It is short.")
    ok(folder, "case", "remove", "s", "a")
    ok(folder, "evaluator", "remove", "s", "tone")
    ok(folder, "suite", "judge", "s", "--off")
    assert ok(folder, "suite", "judge", "s").out == "s has no default judge.\n"


def test_a_target_s_answer_is_what_a_check_reads(folder):
    (folder / "t.jsonl").write_text('{"id": "a", "said": {"text": "Yes"}, "want": [{"string_match": "Yes"}]}')
    assert "string_match: Yes" in ok(folder, "case", "import", "s", "t.jsonl", "--checks", "want", "--dry-run").out
    ok(folder, "source", "add", "s", "t", "--path", "t.jsonl", "--checks", "want")
    ok(
        folder,
        "target",
        "add",
        "s",
        "b",
        "--kind",
        "recorded",
        "--input",
        "output=case.said",
        "--answer",
        "output.text",
    )
    assert "answer  output.text" in ok(folder, "target", "list", "s").out
    assert "✓ string_match · passed" in ok(folder, "target", "try", "s").out
    ok(folder, "target", "edit", "s", "b", "--unset", "answer")
    assert cli(folder, "target", "try", "s").code == 1


def test_an_exported_suite_applies_without_a_change_from_another_folder(folder):
    (folder / "sub").mkdir()
    ok(folder, "suite", "judge", "s", "--model", "small")
    typed = ("python=own.py:short", "judge=1.50", "{string_length: {max: 9}, name: brief, when: case.q}")
    ok(folder, "case", "add", "s", "a", "--value", "q=Why?", *(word for each in typed for word in ("--check", each)))
    ok(folder, "suite", "export", "s", "-o", "sub/s.yaml")
    text = (folder / "sub/s.yaml").read_text()
    assert "../own.py:short" in text
    before = checks(folder)
    ok(folder, "apply", "sub/s.yaml")
    assert checks(folder) == before
    ok(folder, "case", "edit", "s", "a", "--check", "keywords=ours")
    (folder / "sub/s.yaml").write_text(text.replace("1.50", "theirs"))
    conflict = cli(folder, "apply", "sub/s.yaml").err
    assert all(word in conflict for word in ("ours", "theirs"))
    assert "own.py" not in conflict
