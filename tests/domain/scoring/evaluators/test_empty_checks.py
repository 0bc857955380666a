"""An evaluator never passes because its settings or the output left it nothing to find."""

import pytest

from evaltrail.domain.values.typed import FileRef
from support.scoring import result, scope, score, scorer


def negated(kind, output, **parameters):
    inputs = {name: f"case.@{name}" for name in parameters}
    return result(scorer(kind, inputs=inputs, objectives={"match": False}).evaluate(scope(output, **parameters)))


@pytest.mark.parametrize("pattern", [None, "", [], ["secret"], "['secret', 'key']", "\bsecret\b", "secret\n"])
def test_a_forbidding_pattern_that_was_not_read_as_meant_is_an_error(pattern):
    assert negated("regex_match", "The secret is out", pattern=pattern) == "error"


@pytest.mark.parametrize("pattern", ["""['"]""", """["'"]""", '["A-Z"]', "(?x) ' \n", r"\bit\b"])
def test_a_pattern_may_hold_quotes_and_line_breaks(pattern):
    assert score("regex_match", '"it\'s"', pattern=pattern).outcome == "passed"


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("regex_match", {"pattern": "a"}),
        ("string_match", {"expected": "a"}),
        ("string_array_match", {"expected": ["a"]}),
        ("string_length", {"min": 1}),
        ("number_match", {"expected": 1}),
        ("last_number", {"expected": 1}),
        ("float_range", {"min": 1}),
        ("datetime_range", {"min": "2026-01-05"}),
        ("object_set_size", {"min": 1}),
    ],
)
@pytest.mark.parametrize("output", [None, {}, {"answer": "b"}, FileRef("b.txt"), float("nan")])
def test_an_unusable_output_fails_an_objective_of_false(kind, parameters, output):
    assert negated(kind, output, **parameters) == "unusable"


@pytest.mark.parametrize("output", [None, {}, [None], 7])
@pytest.mark.parametrize(
    ("kind", "metric"), [("levenshtein", "similarity"), ("rouge", "recall"), ("retrieval", "recall")]
)
def test_an_unusable_output_fails_an_upper_limit(kind, metric, output):
    check = scorer(kind, options={"expected": "a"}, objectives={metric: {"at_most": 0.5}})
    assert check.evaluate(scope(output)).outcome == "failed"


@pytest.mark.parametrize("output", [None, FileRef("a.json"), float("inf"), {"a": [float("nan")]}])
def test_a_value_that_json_cannot_express_is_not_valid_json(output):
    assert result(score("json_schema", output)) == negated("json_schema", output) == "unusable"


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"name": "person", "strict": True, "schema": {"type": "object"}}, "under `schema` alone"),
        ({"name": "string", "age": "integer"}, "would pass any JSON"),
        ({"$defs": {"person": {"type": "object"}}}, "would pass any JSON"),
        ({"type": "object", "requried": ["name"]}, 'did you mean "required"'),
        ({"properties": {"name": {"min_length": 1}}}, 'did you mean "minLength"'),
    ],
)
def test_a_schema_whose_keywords_would_be_ignored_is_an_error(schema, said):
    assert said in score("json_schema", {}, schema=schema).error


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"title": "Anything"},
        {"type": "object", "nullable": True, "example": {}, "x-types": 1, "propertyOrdering": [], "discriminator": {}},
        {"properties": {"requried": {"const": {"tpye": 1}}}, "contains": {}, "minContains": 1},
    ],
)
def test_a_schema_may_hold_annotations_of_its_own(schema):
    assert score("json_schema", {}, schema=schema).outcome == "passed"
