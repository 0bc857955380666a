import pytest

from evaltrail.domain.scoring.evaluators.registry import KINDS
from support.cli import ok

NOT_EXPECTED = {
    "answer_correctness": "reference",
    "custom_judge": "template",
    "faithfulness": "contexts",
    "javascript": "code",
    "json_schema": "schema",
    "span": "name",
    "unconverted": "reason",
    "judge": "condition",
    "keywords": "keywords",
    "python": "function",
    "rag": "contexts",
    "regex_match": "pattern",
}


@pytest.mark.parametrize("name", KINDS)
def test_the_main_parameter_is_what_the_output_is_checked_against(name):
    # A range has none, since one number could be either of its ends.
    usual = "expected" if "expected" in KINDS[name].parameters() else None
    assert KINDS[name].main_parameter() == NOT_EXPECTED.get(name, usual)


def test_a_kinds_help_names_its_main_parameter(tmp_path):
    assert "`json_schema: VALUE` sets `schema`" in ok(tmp_path, "evaluator", "kinds", "json_schema").out
    assert ok(tmp_path, "evaluator", "kinds", "float_range", "--json").json["main_parameter"] is None
