"""How promptfoo's tests become cases and sources."""

import pytest

from evaltrail.engine import Refused, Workspace
from support.converting import Converted, saying

HAS_A = {"type": "contains", "value": "a"}
TABLE = """\
say,__expected1,__expected2,__description,__metadata:topic
Paris,Paris,,capital,geo
Lyon,"icontains-any: paris, ""a, b""\",,,geo
007,not-starts-with: 7,levenshtein(1): 008,,
"""


def test_lists_scenarios_and_references_are_written_out(tmp_path):
    config = {
        "prompts": ["{{greeting}} {{name}}{{mark}}"],
        "shared": {"check": HAS_A},
        "defaultTest": {"vars": {"mark": "!"}},
        "tests": [{"vars": {"greeting": ["Hi", "Yo"], "name": ["Ada", "Bo"]}, "assert": [{"$ref": "#/shared/check"}]}],
        "scenarios": [
            {
                "config": [{"vars": {"name": "Cy"}}, {"vars": {"name": "Di", "mark": "?"}, "assert": [HAS_A]}],
                "tests": [{"vars": {"greeting": "Dear {{name}},"}, "metadata": {"name": "formal", "level": 2}}],
            }
        ],
    }
    converted = Converted(tmp_path, config)
    trials = converted.run()
    assert [(trial.output, trial.outcome) for trial in trials] == [
        ("Hi Ada!", "passed"),
        ("Hi Bo!", "failed"),
        ("Yo Ada!", "passed"),
        ("Yo Bo!", "failed"),
        ("Dear Cy, Cy!", "unscored"),
        ("Dear Di, Di?", "passed"),
    ]
    assert converted.suite["cases"][4]["values"].items() >= {"metadata_name": "formal", "level": 2}.items()
    assert converted.problems == []


def test_a_default_assertion_is_one_evaluator_unless_a_test_changes_it(tmp_path):
    default = {"assert": [HAS_A, {"type": "equals", "value": "{{want}}"}, {"type": "contains", "value": "{{want}}!"}]}
    tests = [{"vars": {"say": each, "want": "a"}} for each in "ab"]
    suite = Converted(tmp_path / "same", {"defaultTest": default, "tests": tests}).suite
    assert [each.get("inputs") for each in suite["evaluators"]] == [None, {"expected": "case.want"}]
    assert [len(case["checks"]) for case in suite["cases"]] == [1, 1]

    tests = [saying("b"), saying("b", {"type": "equals", "value": "b"}, options={"disableDefaultAsserts": True})]
    converted = Converted(tmp_path / "other", {"defaultTest": {"assert": [HAS_A]}, "tests": tests})
    assert converted.outcomes() == ["failed", "passed"]


def test_a_table_stays_in_its_file_and_is_read_at_every_run(tmp_path):
    converted = Converted(tmp_path, {"tests": "file://tests.csv"}, {"tests.csv": TABLE})
    assert converted.suite["sources"] == [{"name": "tests", "path": "tests.csv", "promptfoo": {}}]
    assert "cases" not in converted.suite and converted.outcomes() == ["passed", "failed", "passed"]
    converted.write("tests.csv", TABLE + "Oslo,contains: Os,is-html,,\n")
    assert converted.outcomes()[-1] == "error"


def test_a_row_runs_code_only_if_the_suite_file_says_so(tmp_path):
    with_code = TABLE + "Oslo,javascript: output.length === 4,,,\n"
    converted = Converted(tmp_path / "later", {"tests": "tests.csv"}, {"tests.csv": TABLE})
    converted.write("tests.csv", with_code)
    with pytest.raises(Refused, match=r"line 5.*runs code"):
        converted.run()
    converted = Converted(tmp_path / "at-once", {"tests": "tests.csv"}, {"tests.csv": with_code})
    assert converted.suite["sources"][0]["run_code"] and converted.outcomes()[-1] == "passed"


def test_a_row_cannot_read_a_file_outside_the_project(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    converted = Converted(tmp_path / "project", {"tests": "tests.csv"}, {"tests.csv": "say\nhello\n"})
    converted.write("tests.csv", "say\nfile://../private.txt\n")
    (trial,) = converted.run()
    assert (trial.outcome, trial.output) == ("error", "")


def test_files_and_patterns_are_found_from_a_suite_file_in_another_folder(tmp_path):
    files = {
        "tests/a.yaml": [saying("file://texts/one.txt", {"type": "python", "value": "file://check.py"})],
        "tests/b.jsonl": '{"vars": {"say": "two"}}\n',
        "texts/one.txt": "\none\n",
        "texts/three.txt": "three\n",
        "check.py": "def get_assert(output, context):\n    return output == context['vars']['say'] == 'one'\n",
        "prompt.txt": "{{say}}{{more}}\n",
        "evals/.keep": "",
    }
    config = {
        "prompts": ["file://prompt.txt"],
        "defaultTest": {"vars": {"more": ""}},
        "tests": ["file://tests/*.{yaml,jsonl}", {"vars": {"say": "", "more": "file://texts/t*.txt"}}],
    }
    converted = Converted(tmp_path, config, files, output="evals/suite.yaml")
    assert [source["path"] for source in converted.suite["sources"]] == ["../tests/a.yaml", "../tests/b.jsonl"]
    outcomes = {trial.output: trial.outcome for trial in converted.run()}
    assert outcomes == {"one": "passed", "two": "unscored", "three": "unscored"}


def test_a_variable_that_is_a_file_in_every_test_stays_in_its_file(tmp_path):
    converted = Converted(tmp_path, {"tests": [saying("file://docs/*.txt")]}, {"docs/a.txt": "A\n", "docs/b.txt": "B"})
    assert converted.suite["columns"] == {"say": "file"}
    converted.write("docs/b.txt", "edited\n")
    assert converted.outputs() == ["A", "edited"]


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("file://absent.csv", "There is no file"),
        ("file://make.py:tests", "runs no code"),
        ("https://example.com/tests.csv", "nothing is fetched"),
        (saying("{{ 7 * 7 }} a", HAS_A), "as a template"),
        (saying([1, "a"], HAS_A), "a list or a map"),
        (saying("a", HAS_A, providerOutput="b"), "`providerOutput`"),
        (saying("a", HAS_A, options={"suffix": "!"}), "`suffix`"),
        ({"vars": {"say": "a", **{name: list("0123456789") for name in "vwxyz"}}}, "more than 10,000"),
    ],
)
def test_a_test_that_cannot_be_converted_keeps_the_run_from_passing(tmp_path, test, problem):
    converted = Converted(tmp_path, {"tests": [saying("a", HAS_A), test]})
    assert [problem in each for each in converted.problems] == [True]
    assert converted.outcomes() == ["passed", "error"]


def test_an_output_that_another_test_reads_is_not_left_blank_in_silence(tmp_path):
    tests = [saying("a", HAS_A, options={"storeOutputAs": "first"}), saying("a {{first}}", HAS_A)]
    assert Converted(tmp_path, {"tests": tests}).outcomes() == ["error", "error"]


def test_references_that_never_end_are_refused(tmp_path):
    with pytest.raises(Refused, match="back to itself"):
        Converted(tmp_path, {"tests": [{"$ref": "#/a"}], "a": {"$ref": "#/b"}, "b": {"$ref": "#/a"}})
    endless = {"type": "equals", "value": [{"$ref": "#/tests/0/assert/0/value"}]}
    assert "endless" in Converted(tmp_path, {"tests": [saying("a", endless)]}).problems[0]


def test_a_second_configuration_does_not_take_the_name_of_the_first_suite(tmp_path):
    first = Converted(tmp_path, {"tests": [saying("a")]})
    with Workspace(tmp_path) as workspace:
        workspace.suites.apply("suite.yaml")
        (tmp_path / "more").mkdir()
        assert workspace.suites.convert(output="other.yaml").suite == f"{first.report.suite}-other"
        assert workspace.suites.convert(output="more/suite.yaml").suite == f"{first.report.suite}-2"
        assert workspace.suites.convert(force=True).suite == first.report.suite


def test_metadata_and_descriptions_fill_in_no_variable(tmp_path):
    config = {
        "prompts": ["{{say}}{{topic}}{{description}}"],
        "tests": [saying("a", metadata={"topic": "geo"}), "tests.csv"],
    }
    converted = Converted(tmp_path, config, {"tests.csv": "say,__description\nb,second\n"})
    assert converted.outputs() == ["a", "b"]


def test_a_yaml_file_of_tests_reads_other_files_as_promptfoo_does(tmp_path):
    tests = [
        saying("a", {"type": "not-contains", "value": "file://template.txt"}),
        saying("a", {"type": "equals", "value": "file://line.txt"}),
        saying("a", {"$ref": "shared.yaml#/check"}),
    ]
    files = {"t/tests.yaml": tests, "template.txt": "{{say}}", "line.txt": "a\n", "shared.yaml": {"check": HAS_A}}
    assert Converted(tmp_path, {"tests": "t/tests.yaml"}, files).outcomes() == ["failed", "failed", "passed"]


def test_a_key_that_promptfoo_ignores_is_only_noted_unless_it_may_hold_the_assertions(tmp_path):
    config = {
        "providers": [{"id": "echo", "temperature": 0}],
        "tests": [saying("A", HAS_A | {"ignoreCase": True}, name="loud"), {"vars": {"say": "b"}, "asserts": [HAS_A]}],
    }
    converted = Converted(tmp_path, config)
    assert converted.outcomes() == ["failed", "error"]
    assert converted.problems == ["A case can't have its own `asserts`."]
    assert all(f"`{key}`" in str(converted.report.notes) for key in ("temperature", "ignoreCase", "name"))


@pytest.mark.parametrize(
    ("prompt", "same", "otherwise"),
    [
        ("a{% if say == 1 %}!{% endif %}", 1, "1"),
        ("a{{ say * 2 }}", 1, "1"),
        ("a{% if say > 0 %}!{% endif %}", 1, None),
        ("a{% if say == null %}!{% endif %}", 1, None),
        ("a{{ say | join }}", [1], [{"b": 1}]),
        ("a{{ say | first }}", [1], [[1, 2]]),
        ("{{ 'a' ~ say }}", 1, [1, 2]),
    ],
)
def test_a_value_that_jinja_would_treat_otherwise_is_listed(tmp_path, prompt, same, otherwise):
    converted = Converted(tmp_path, {"prompts": [prompt], "tests": [saying(same, HAS_A), saying(otherwise, HAS_A)]})
    assert len(converted.problems) == 1 and converted.outcomes() == ["passed", "error"]
