import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.registry import KINDS, evaluator_kind
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.scorer import Scorer, check_evaluator, metric_names
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import dumps
from support.scoring import JSON, evaluator, scope, score, scorer, texts_of

A = {"expected": "a"}


@pytest.mark.parametrize(
    ("kind", "given", "field"),
    [
        ("rogue", {}, "kind"),
        ("string_match", {}, "inputs.expected"),
        ("string_match", {"options": {"expected": 42}}, "options.expected"),
        ("string_match", {"options": {"expected": {"$file": "a.txt"}}}, "options.expected"),
        ("string_match", {"options": A | {"trimm": True}}, "options.trimm"),
        ("string_match", {"inputs": {"expect": "output"}}, "inputs.expect"),
        ("string_match", {"options": A, "inputs": {"expected": "output"}}, "inputs.expected"),
        ("string_match", {"options": A, "extract": {"actual": "("}}, "extract.actual"),
        ("string_match", {"options": A, "extract": {"output": "a"}}, "extract.output"),
        ("string_match", {"options": A, "objectives": {"match": {"at_least": 1}}}, "objectives.match"),
        ("string_match", {"options": A, "objectives": {"score": True}}, "objectives.score"),
        ("string_match", {"per_target": {"a": {"options": {"trim": True}}}}, "per_target.a.inputs.expected"),
        ("string_match", {"targets": ["a", "b"], "per_target": {"a": {"options": A}}}, "inputs.expected"),
        ("levenshtein", {"options": A, "objectives": {"distance": True}}, "objectives.distance"),
        ("levenshtein", {"options": A, "objectives": {"distance": 2}}, "objectives.distance"),
        ("levenshtein", {"options": A, "objectives": {"similarity": {"at_least": 80}}}, "objectives.similarity"),
        ("regex_match", {}, "options.pattern"),
        *(("regex_match", {"options": {"pattern": p}}, "options.pattern") for p in ("[", "", "(a{999}){999}")),
        *(("keywords", {"options": {"keywords": empty}}, "options.keywords") for empty in ([], [""], "")),
        ("integer_range", {}, "options.min"),
        ("float_range", {"options": {"min": 2, "max": 1}}, "options.min"),
        ("string_length", {"options": {"max": -1}}, "options.max"),
        ("last_number", {"options": {"expected": 1, "tolerance": -1}}, "options.tolerance"),
        ("retrieval", {"options": A | {"k": 0}}, "options.k"),
        ("json_schema", {"options": {"schema": {"items": {"$ref": "other.json"}}}}, "options.schema"),
        ("tool_calls", {}, "inputs.expected"),
        ("tool_calls", {"options": A | {"forbidden": "a"}}, "options.forbidden"),
        ("python", {"options": {"function": "checks.py"}}, "options.function"),
        ("python", {"inputs": {"function": "output"}}, "inputs.function"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_their_field(kind, given, field):
    with pytest.raises(Refused) as refusal:
        check_evaluator(evaluator(kind, **given))
    assert refusal.value.field == field


def test_a_mistyped_kind_gets_a_suggestion():
    with pytest.raises(Refused, match="Did you mean 'levenshtein'"):
        evaluator_kind("levenstein")


def test_a_targets_own_settings_overrule_the_shared_ones():
    made = evaluator("string_match", options=A, per_target={"b": {"inputs": {"expected": "case.@x"}}})
    assert [Scorer(made, target).evaluate(scope("z", x="z")).outcome for target in "ab"] == ["failed", "passed"]
    assert [Scorer(made, target).options for target in "ab"] == [A, {}]


def test_a_target_that_brings_no_required_parameter_is_refused_by_its_scorer():
    check_evaluator(made := evaluator("string_match", per_target={"a": {"options": A}}))
    with pytest.raises(Refused, match="needs 'expected'"):
        Scorer(made, "b")


def test_options_may_come_from_files_and_hold_tagged_values():
    assert scorer("string_match", options={"expected": {"$file": "a.txt", "text": "a"}}).options == A
    check = scorer("datetime_match", options={"expected": {"$date": "2026-01-05"}})
    assert check.evaluate(scope("2026-01-05")).outcome == "passed"


def test_an_output_that_lacks_the_path_fails_even_where_no_match_is_wanted():
    check = scorer(
        "regex_match", options={"pattern": "sorry"}, inputs={"actual": "output.answer"}, objectives={"match": False}
    )
    lacking = check.evaluate(scope({"text": "hi"}))
    assert (lacking.outcome, lacking.unusable, lacking.missed) == ("failed", True, ["match"])
    assert "no 'answer'" in lacking.notes["reason"]
    assert check.evaluate(scope({"answer": "hi"})).outcome == "passed"
    assert check.evaluate(scope({"answer": "so sorry"})).notes == {"reason": "found 'sorry'"}


def test_an_unusable_output_has_no_numbers_and_fails_without_a_threshold():
    evaluation = score("levenshtein", None, expected="a")
    assert (evaluation.outcome, evaluation.metrics) == ("failed", {})


def test_a_bad_output_does_not_hide_a_broken_expectation():
    assert score("number_match", "many", expected="few").error == (
        """Can't read 'expected' from case.expected: "few" is not a number."""
    )


def test_extract_takes_the_first_group_of_the_last_match():
    check = scorer("number_match", options={"expected": 2}, extract={"actual": "Answer: (.*)"})
    evaluation = check.evaluate(scope("Answer: 1\nNo.\nAnswer: 2"))
    assert (evaluation.outcome, evaluation.inputs) == ("passed", {"actual": "2"})
    assert check.evaluate(scope("2")).unusable


def test_extract_of_the_last_line_is_not_the_nothing_after_it():
    assert scorer("string_match", options=A, extract={"actual": "(.*)$"}).evaluate(scope("b\na")).outcome == "passed"


def test_an_expectation_with_nothing_to_extract_is_an_error():
    check = scorer("string_match", inputs={"expected": "case.@x"}, extract={"expected": "#### (.+)"})
    assert [check.evaluate(scope("a", x=x)).outcome for x in ("#### a", "a")] == ["passed", "error"]


@pytest.mark.parametrize("rubric", [None, "", " ", False, "FALSE", [], {}])
def test_when_skips_a_case_without_an_error(rubric):
    check = scorer("keywords", inputs={"keywords": "case.@rubric"}, when="case.@rubric")
    evaluation = check.evaluate(scope("hi", rubric=rubric))
    assert (evaluation.skipped, evaluation.outcome, evaluation.error) == (True, "unscored", None)
    assert check.evaluate(scope("hi", rubric="hi")).outcome == "passed"


def test_when_takes_zero_as_a_value_and_a_broken_cell_as_an_error():
    check = scorer("string_match", options=A, when="case.@n")
    columns = {"n": Column("n", "n", "integer")}
    assert [check.evaluate(Scope(columns, {"n": n}, "a")).outcome for n in (0, "x")] == ["passed", "error"]


def test_zero_is_a_threshold():
    check = scorer("levenshtein", options=A, objectives={"similarity": {"at_least": 0}})
    evaluation = check.evaluate(scope("b"))
    assert (evaluation.metrics["similarity"], evaluation.outcome) == (0, "passed")


def test_a_missed_threshold_leaves_a_note():
    evaluation = scorer("levenshtein", options=A, objectives={"distance": {"at_most": 1}}).evaluate(scope("bcd"))
    assert (evaluation.missed, evaluation.notes) == (["distance"], {"reason": "distance is 3, and should be <= 1"})


def test_objectives_default_to_true_or_to_the_kinds_direction():
    made = evaluator("levenshtein", objectives={"similarity": {"at_least": 0.5}})
    assert metric_names(made) == ["distance", "similarity"]
    assert Objectives(made).of("distance", boolean=False) == Objective(direction="minimize")
    assert Objectives(made).of("similarity", boolean=False).at_least == 0.5
    assert Objectives(evaluator("python")).of("polite", boolean=True).equals is True
    assert Objectives(evaluator("python")).of("score", boolean=False) is None
    metrics = {"distance": 9, "similarity": 0.4}
    assert Objectives(made).apply(metrics, unusable=False) == ("failed", ["similarity"], None)
    assert Objectives(evaluator("levenshtein")).apply(metrics, unusable=False) == ("unscored", [], None)
    undecided = Objectives(evaluator("keywords", objectives={"match": "maximize"}))
    assert undecided.apply({"match": False}, unusable=False) == ("unscored", [], None)


@pytest.mark.parametrize("kind", KINDS.values())
def test_every_kind_describes_itself_and_its_parameters(kind):
    assert kind.summary()
    assert all(parameter.help for parameter in kind.parameters().values())


@pytest.mark.parametrize(
    ("kind", "name", "typed", "value"),
    [
        ("string_match", "expected", "42", "42"),
        ("string_match", "expected", '["a"]', ["a"]),
        ("string_match", "trim", "Yes", True),
        ("keywords", "keywords", "42", "42"),
        ("regex_match", "pattern", "[1]", "[1]"),
        ("integer_range", "min", "4", 4),
        ("exact_match", "expected", "1e999", {"$float": "inf"}),
        ("json_schema", "schema", '{"type": "array"}', {"type": "array"}),
    ],
)
def test_a_typed_option_is_parsed_by_its_field(kind, name, typed, value):
    assert KINDS[kind].parameters()[name].parse(typed) == value


@pytest.mark.parametrize(
    "kind", [name for name, kind in KINDS.items() if not kind.needs_io and "actual" in kind.parameters()]
)
@settings(max_examples=40)
@given(st.data())
def test_any_values_give_an_evaluation_that_can_be_stored(kind, data):
    values = JSON | texts_of("[", "]", "1", "e999", "-", '"a"', "true", "(", "{", "}", "2026-01-05")
    needed = [name for name, p in KINDS[kind].parameters().items() if p.default is None and name != "actual"]
    needed = [name for name in needed if name not in KINDS[kind].unmappable]
    evaluation = score(kind, data.draw(values), **{name: data.draw(values) for name in needed})
    assert bool(evaluation.error) != bool(evaluation.metrics or evaluation.unusable)
    assert "can't be scored" not in dumps([evaluation.error, evaluation.metrics, evaluation.notes])


def test_importing_the_kinds_loads_no_heavy_library():
    code = "import sys, evaltrail.domain.scoring.scorer; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rouge_score", "nltk", "jsonschema", "regex", "rapidfuzz"} & set(loaded)


def test_a_boolean_without_an_objective_should_be_true_and_more_of_it_is_better():
    objective = Objectives(evaluator("python")).of("plain", boolean=True)
    assert (objective.equals, objective.direction) == (True, "maximize")
