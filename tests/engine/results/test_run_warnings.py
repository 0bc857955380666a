"""Runs that pass or fail for a reason other than the target's answers."""

import openpyxl
import pytest
from rich.console import Console

from evaltrail.tui.rendering.run_summary import RunSummary
from support.cli import ok
from support.projects import MATCH, run_suite, write_suite

HAS = {"name": "has", "kind": "keywords", "when": "case.icontains", "inputs": {"keywords": "case.icontains"}}
RIGHT = {"output": "yes", "icontains": ["yes"]}
MISSPELLED = {"output": "no", "icontain": ["yes"]}


def warnings_of(folder, cases, *evaluators, **suite):
    with write_suite(folder, cases=cases, evaluators=list(evaluators), **suite) as workspace:
        return run_suite(workspace).warnings


def test_a_misspelled_column_draws_a_warning_wherever_the_result_is_shown(tmp_path):
    with write_suite(tmp_path, cases=[RIGHT, MISSPELLED], evaluators=[HAS]) as workspace:
        run = run_suite(workspace)
    [warning] = run.warnings
    assert run.passed
    assert "reads the column 'icontains', but nothing reads the similar column 'icontain'" in warning
    assert ok(tmp_path, "run", "show", 1, "--json").json["warnings"] == [warning]
    for command in (["show", 1], ["rescore", 1], ["start", "s", "--dry-run"]):
        assert "'icontain'." in ok(tmp_path, "run", *command).err
    for name in ("run.md", "run.html", "run.xlsx"):
        ok(tmp_path, "run", "export", 1, "-o", name)
    assert all("nothing reads the similar" in (tmp_path / name).read_text() for name in ("run.md", "run.html"))
    assert ("Warning", warning) in [row[:2] for row in openpyxl.load_workbook(tmp_path / "run.xlsx").active.values]
    console = Console(width=400, record=True)
    console.print(RunSummary(run, shows="rates"))
    assert f"Warning: {warning}" in console.export_text()


def test_a_misspelling_far_down_a_long_suite_is_found(tmp_path):
    assert "'icontain'" in warnings_of(tmp_path, [*[RIGHT] * 300, MISSPELLED], HAS)[0]


def test_a_column_that_a_function_reads_by_its_parameter_counts(tmp_path):
    code = "def answer(question, history=None):\n    return 'x'"
    [warning] = warnings_of(tmp_path, [{"question": "a", "history": "b"}, {"question": "c", "histroy": "d"}], code=code)
    assert warning.startswith("Target 'bot' reads the column 'history'")


def test_a_misspelled_key_inside_a_column_draws_a_warning(tmp_path):
    has = HAS | {"when": "case.wants.words", "inputs": {"keywords": "case.wants.words"}}
    cases = [{"output": "a", "wants": {"words": ["a"]}}, {"output": "a", "wants": {"word": ["b"]}}]
    assert "the case 'c2' has case.wants.word, which nothing reads" in warnings_of(tmp_path, cases, has)[0]


@pytest.mark.parametrize(
    "other", [RIGHT | {"contains": "x"}, {"output": "a", "icontains2": "x"}, {"output": "a", "id": 1}]
)
def test_a_column_that_is_plainly_another_draws_no_warning(tmp_path, other):
    assert warnings_of(tmp_path, [RIGHT, other], HAS) == []


def test_an_evaluator_that_skipped_every_case_draws_a_warning(tmp_path):
    [warning] = warnings_of(tmp_path, [{"output": "a", "icontains": []}], HAS)
    assert warning.startswith("Evaluator 'has' skipped every case, so it checked nothing. Its `when`, case.icontains,")


@pytest.mark.parametrize(
    ("output", "setting", "paths"),
    [
        ({"answer": "a", "docs": [{"id": 1}]}, {}, "output.answer, output.docs, output.docs.0 and output.docs.0.id."),
        ('```json\n{"answer": "a"}\n```', {}, "The outputs have output.answer."),
        ("a", {}, "read `output` itself."),
        ({"answer": "a"}, {"when": "output.answr"}, "The outputs have output.answer."),
    ],
)
def test_a_path_that_no_output_has_draws_a_warning_with_the_paths_there_are(tmp_path, output, setting, paths):
    same = MATCH | {"inputs": {"expected": "case.expected", "actual": "output.answr"}} | setting
    warning = warnings_of(tmp_path, [{"output": output, "expected": "a"}] * 2, same)[-1]
    assert warning.startswith("Evaluator 'same' reads output.answr, which no output of 'bot' has.")
    assert warning.endswith(paths)


@pytest.mark.parametrize("second", [{"answer": "a"}, {"answer": None}])
def test_a_path_that_some_output_has_draws_no_warning(tmp_path, second):
    same = MATCH | {"inputs": {"expected": "case.expected", "actual": "output.answer"}}
    assert warnings_of(tmp_path, [{"output": each, "expected": "a"} for each in ({"x": 1}, second)], same) == []


def test_a_warning_repeats_nothing_of_a_redacted_case(tmp_path):
    same = MATCH | {"inputs": {"expected": "case.expected", "actual": "output.answer"}}
    assert "output.private" in warnings_of(tmp_path, [{"output": {"private": 1}, "expected": "a"}], same)[0]
    ok(tmp_path, "redact", "s", "c1", "--yes")
    assert ok(tmp_path, "run", "show", 1, "--json").json["warnings"] == []


THINKS = [{"output": "Lyon"}, {"output": "<think>Paris?</think>Lyon 1"}]
SAYS = {"name": "says", "kind": "keywords", "options": {"keywords": "Paris"}}


def test_a_thought_that_is_scored_as_the_answer_draws_a_warning(tmp_path):
    [warning] = warnings_of(tmp_path, THINKS, SAYS)
    assert all(part in warning for part in ("'bot' begin with a model's thought", "'says'", "`extract`"))


@pytest.mark.parametrize(
    "change",
    [
        {"extract": {"actual": "(?s).+"}},
        {"options": {"keywords": "<think>", "require": "none"}},
        {"kind": "last_number", "options": {"expected": 1}},
    ],
)
def test_a_thought_that_is_skipped_or_looked_for_draws_no_warning(tmp_path, change):
    assert warnings_of(tmp_path, THINKS, SAYS | change) == []
