"""Connections, targets, evaluators and the gate."""

import shlex

import pytest

from support.cli import cli, ok


@pytest.fixture
def do(tmp_path):
    def command(line):
        return ok(tmp_path, *shlex.split(line), "--json").json

    command("suite create s")
    command("case add s one --value answer=yes --value expected=yes")
    command("target add s old --kind recorded --input output=case.answer")
    command("evaluator configure s close --kind levenshtein --input expected=case.expected --objective 'distance<=2'")
    return command


@pytest.fixture
def refusal(do, tmp_path):
    def command(line):
        before = do("history")
        result = cli(tmp_path, *shlex.split(line))
        assert (result.code, do("history")) == (2, before)
        return result.err

    return command


def test_options_are_parsed_by_their_fields_types(do, tmp_path):
    (tmp_path / "system.txt").write_text("Be brief.")
    do(
        """target add s chat --kind chat --option model=4 --option 'prompt={answer}' """
        """--option 'params={"temperature": 0}' --option-file system=system.txt"""
    )
    options = do("target list s")[1]["options"]
    assert (options["model"], options["params"]) == ("4", {"temperature": 0})
    assert options["system"] == {"$file": "system.txt"}
    do("evaluator configure s own --kind python --option function=a.py:f --option limit=3 --option word=yes")
    assert do("evaluator list s")[1]["options"] == {"function": "a.py:f", "limit": 3, "word": "yes"}


def test_editing_a_target_changes_only_what_is_given(do):
    do("target add s chat --kind chat --option model=a --option prompt=Hello --option system=Brief")
    do("target edit s chat --option model=b --unset system --name better")
    assert do("target list s")[1].items() >= {"name": "better", "options": {"model": "b", "prompt": "Hello"}}.items()
    do("target remove s better")
    assert [each["name"] for each in do("target list s")] == ["old"]


def test_configure_changes_only_what_is_given_and_unset_takes_it_back(do):
    (before,) = do("evaluator list s")
    assert not do("evaluator configure s close")["changed"]
    do(
        "evaluator configure s close --target old --when case.expected --extract 'actual=is (.*)' "
        "--objective 'similarity>=0.5' --objective 'similarity<=0.9'"
    )
    assert do("evaluator list s")[0] == before | {
        "targets": ["old"],
        "when": "case.expected",
        "extract": {"actual": "is (.*)"},
        "objectives": {"distance": {"at_most": 2}, "similarity": {"at_least": 0.5, "at_most": 0.9}},
    }
    do("evaluator configure s close --unset targets --unset when --unset extract.actual --unset similarity")
    assert do("evaluator list s") == [before]


def test_fixing_a_parameter_replaces_its_mapping(do):
    do("evaluator configure s close --option expected=no")
    assert do("evaluator list s")[0].items() >= {"options": {"expected": "no"}, "inputs": {}}.items()


def test_inputs_can_differ_for_one_target(do):
    (before,) = do("evaluator list s")
    do("evaluator configure s close --for old --input actual=output.text")
    overlay = {"old": {"inputs": {"actual": "output.text"}, "options": {}}}
    assert do("evaluator list s") == [before | {"per_target": overlay}]
    do("evaluator configure s close --for old --unset actual")
    assert do("evaluator list s") == [before]


def test_a_new_kind_says_how_to_drop_the_settings_that_no_longer_fit(do, refusal):
    assert "--unset objectives" in refusal("evaluator configure s close --kind string_match")
    do("evaluator configure s close --kind string_match --unset objectives")
    assert do("evaluator list s")[0]["inputs"] == {"expected": "case.expected"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluator configure s clse --when case.answer", "Did you mean 'close'"),
        ("evaluator configure s x --kind levenstein", "Did you mean 'levenshtein'"),
        ("evaluator configure s close --objective distance", "is not an objective"),
        ("evaluator configure s close --objective 'distance<=1' --objective 'distance<=3'", "two objectives"),
        ("evaluator configure s close --unset inputs.expcted", "Did you mean 'inputs.expected'"),
        ("evaluator configure s close --for odl", "Did you mean 'old'"),
        ("target add s x --kind python --option function=a.py:f --option isolated=maybe", "'isolated'"),
        ("target add s old --kind recorded --input output=case.answer", "already exists"),
        ("connection add s x --price small=cheap", "not two numbers"),
        ("connection add s x --price small=nan,1", "prices.small.input"),
        ("suite gate s --min-pass-rate 95", "write 0.95"),
        ("column remove s answer", "is used by target 'old'"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(refusal, command, cause):
    assert cause in refusal(command)


def test_editing_a_connection_changes_only_what_is_given(do):
    do("connection add s local --base-url http://127.0.0.1:8080/v1 --api-key-env KEY --price gpt-4.1=2,8")
    do("connection edit s local --price small=0.1,0.4 --unset api_key_env --requests-per-minute 60")
    do("connection edit s local --unset prices.gpt-4.1")
    assert do("connection list s") == [
        {
            "name": "local",
            "base_url": "http://127.0.0.1:8080/v1",
            "api_key_env": None,
            "api": None,
            "headers": {},
            "params": {},
            "prices": {"small": {"input": 0.1, "output": 0.4, "cached_input": None}},
            "requests_per_minute": 60,
            "tokens_per_minute": None,
        }
    ]
    do("connection remove s local")
    assert do("connection list s") == []


def test_the_gate_is_set_piece_by_piece_and_shown(do, tmp_path):
    do("suite gate s --min-pass-rate 0")
    do("suite gate s --metric 'close.similarity>=0.8'")
    assert do("suite gate s") == {"min_pass_rate": 0, "metrics": {"close.similarity": {"at_least": 0.8}}}
    shown = ok(tmp_path, "suite", "show", "s").out
    for line in ("output ← case.answer", "distance <= 2", "pass rate >= 0%", "close.similarity >= 0.8"):
        assert line in shown
    do("suite gate s --unset min_pass_rate --unset close.similarity")
    assert ok(tmp_path, "suite", "gate", "s").out == "no case fails or errs\n"


def test_try_scores_one_case_records_nothing_and_exits_by_the_outcome(do, tmp_path):
    do("case add s two --value answer=never --value expected=yes")
    before = do("history")
    assert do("target try s old")["metrics"]["close.distance"] == 0
    failed = cli(tmp_path, "target", "try", "s", "--case", "two")
    assert failed.code == 1
    assert "never" in failed.out
    assert do("history") == before


@pytest.mark.parametrize("noun", ["target", "evaluator"])
def test_each_kind_explains_every_parameter(tmp_path, noun):
    kinds = ok(tmp_path, noun, "kinds", "--json").json
    assert "python" in [kind["kind"] for kind in kinds]
    for kind in kinds:
        shown = ok(tmp_path, noun, "kinds", kind["kind"]).out
        for parameter in kind["parameters"]:
            assert parameter["help"], (kind["kind"], parameter["name"])
            assert parameter["help"] in shown
