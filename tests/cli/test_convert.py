"""`evaltrail convert`."""

import pytest

from support.cli import cli, ok

CONFIG = """\
prompts: ["{{say}}"]
providers: [echo]
tests:
  - vars: {say: "[/] hello"}
    assert:
      - {type: contains, value: hello}
"""


def test_a_whole_conversion_exits_with_0_and_writes_only_its_file(tmp_path):
    (tmp_path / "promptfooconfig.yaml").write_text(CONFIG)
    assert "Next: evaltrail run start suite.yaml" in ok(tmp_path, "convert").out
    assert sorted(each.name for each in tmp_path.iterdir()) == ["promptfooconfig.yaml", "suite.yaml"]
    assert "1 passed" in ok(tmp_path, "run", "start", "suite.yaml").out


def test_what_is_not_converted_is_listed_as_json_with_exit_code_1(tmp_path):
    (tmp_path / "old.yaml").write_text(CONFIG + "      - {type: perplexity, threshold: 2}\n")
    result = cli(tmp_path, "convert", "old.yaml", "-o", "new.yaml", "--name", "greetings", "--json")
    assert (result.code, result.json["file"], result.json["suite"]) == (1, "new.yaml", "greetings")
    (lost,) = result.json["unconverted"]
    assert lost["place"] == "old.yaml, line 7 (tests[0].assert[1])" and lost["problem"] and lost["suggestion"]


def test_a_trial_shows_an_unconverted_checks_reason_once(tmp_path):
    (tmp_path / "promptfooconfig.yaml").write_text(CONFIG + "      - {type: perplexity, threshold: 2}\n")
    cli(tmp_path, "convert")
    cli(tmp_path, "run", "start", "suite.yaml")
    [trial] = ok(tmp_path, "run", "results", "--json").json
    assert ok(tmp_path, "run", "results", "--case", trial["case"]).out.count("`perplexity`") == 1


def test_a_file_is_replaced_only_with_force_and_the_configuration_never(tmp_path):
    (tmp_path / "promptfooconfig.yaml").write_text(CONFIG)
    (tmp_path / "suite.yaml").write_text("mine")
    assert cli(tmp_path, "convert").code == cli(tmp_path, "convert", "-o", "promptfooconfig.yaml", "--force").code == 2
    assert ((tmp_path / "suite.yaml").read_text(), (tmp_path / "promptfooconfig.yaml").read_text()) == ("mine", CONFIG)
    ok(tmp_path, "convert", "--force")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [("a.js", "throw 1", "is code"), ("a.yaml", "name: suite", "not a promptfoo"), ("a.yaml", "a: [\n", "line 2")],
)
def test_a_file_that_is_no_configuration_is_refused(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    result = cli(tmp_path, "convert", name)
    assert result.code == 2 and said in result.err and not (tmp_path / "suite.yaml").exists()


def test_running_a_configuration_points_to_convert(tmp_path):
    (tmp_path / "promptfooconfig.yaml").write_text(CONFIG)
    assert "evaltrail convert promptfooconfig.yaml" in cli(tmp_path, "run", "start", "promptfooconfig.yaml").err


def test_a_source_of_promptfoos_tests_is_added_and_edited(tmp_path):
    (tmp_path / "tests.csv").write_text("say,__expected\nhi,javascript: true\n")
    ok(tmp_path, "suite", "create", "s")
    add = ["source", "add", "s", "tests", "--path", "tests.csv", "--promptfoo"]
    assert "run_code" in cli(tmp_path, *add).err
    ok(tmp_path, *add, "--run-code")
    ok(tmp_path, "source", "edit", "s", "tests", "--where", "say=hi")
    assert [case["checks"] for case in ok(tmp_path, "case", "list", "s", "--json").json] == [[{"javascript": "true"}]]
    assert cli(tmp_path, "source", "edit", "s", "tests", "--unset", "run_code").code == 2
