import pytest

from support.scoring import result, scope, score, scorer

DRAFT = '<think>Perhaps ```json\n{"city": "Paris"}\n``` City: Paris'


def check(output, **settings):
    return scorer("exact_match", options={"expected": "Paris"}, **settings).evaluate(scope(output))


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ('</think>\n{"city": "Paris"}', "passed"),
        ('</think>\n{"city": "Lyon"}', "failed"),
        ('</think>\n```json\n{"city": "Lyon"}\n```', "failed"),
        ("</think>I don't know.", "unusable"),
        ("", "unusable"),
    ],
)
def test_a_path_reads_the_json_of_the_answer_and_never_of_the_thought(ending, outcome):
    assert result(check(DRAFT + ending, inputs={"actual": "output.city"})) == outcome


@pytest.mark.parametrize(("ending", "outcome"), [("</think>City: Paris", "passed"), ("</think>No.", "unusable")])
def test_extract_searches_only_the_answer(ending, outcome):
    assert result(check(DRAFT + ending, extract={"actual": r"City: (\w+)"})) == outcome
    assert "never ends" in check(DRAFT, extract={"actual": r"City: (\w+)"}).notes["reason"]


@pytest.mark.parametrize("pattern", ["<think>(.*)</think>", r"(\w+)<\/think>"])
def test_a_pattern_that_names_the_tag_can_read_the_thought(pattern):
    assert result(check("<think>Paris</think>Lyon", extract={"actual": pattern})) == "passed"


def test_a_reply_with_a_thought_is_not_json_until_its_answer_is_extracted():
    reply = DRAFT + '</think>{"town": "Lyon"}'
    assert "starts with a thought" in score("json_schema", reply).notes["reason"]
    for key, outcome in (("town", "passed"), ("city", "failed")):
        narrowed = scorer("json_schema", options={"schema": {"required": [key]}}, extract={"actual": "(?s).+"})
        assert result(narrowed.evaluate(scope(reply))) == outcome


@pytest.mark.parametrize(
    ("output", "pattern"),
    [
        ("analysisLyon?assistantfinalParis", "assistantfinal(.*)"),
        ("<|channel|>analysis<|message|>Lyon?<|end|><|channel|>final<|message|>Paris", r"final<\|message\|>(.*)"),
        ('<think type="x">Paris</think>Lyon', r"<think[^>]*>(\w+)"),
        ("<think>Lyon?</think>Paris", "(?P<reasoning>.+)"),
    ],
)
def test_a_pattern_may_name_any_models_tags(output, pattern):
    assert result(check(output, extract={"actual": pattern})) == "passed"


@pytest.mark.parametrize(
    ("ending", "outcome"), [("</think>42", "passed"), ("</think>No.", "unusable"), ("", "unusable")]
)
def test_the_last_number_is_never_taken_from_the_thought(ending, outcome):
    assert result(score("last_number", "<think>It is 42" + ending, expected=42)) == outcome
