from datetime import UTC, date, datetime

import pytest

from evaltrail.domain.errors import Refused
from support.scoring import result, scope, score, scorer


@pytest.mark.parametrize(
    ("output", "expected", "outcome"),
    [
        ({"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"c": 2.0}}, "passed"),
        ({"a": [{"id": 1, "x": 0}]}, '{"a": [{"id": 1}]}', "passed"),
        ({"a": [1, 2]}, {"a": [2, 1]}, "failed"),
        ({"a": [1, 2]}, {"a": [1]}, "failed"),
        ([1], [], "failed"),
        ([], [], "passed"),
        ([{"a": 1}], {"a": 1}, "failed"),
        ({"a": None}, {"a": None}, "passed"),
        ({"b": 1}, {"a": None}, "failed"),
        ({"a": None}, {"a": {"b": None}}, "failed"),
        ({"a": 1}, {"a": True}, "failed"),
        ({"a": [False]}, {"a": [0]}, "failed"),
        ({"a": "3"}, {"a": 3}, "failed"),
        ({"a": 9007199254740993}, {"a": 9007199254740992}, "failed"),
        ({"a": '{"b": 1}'}, {"a": {"b": 1}}, "failed"),
        ({"errors": {"id": "bad"}}, {"errors": {}}, "failed"),
        ({"errors": {}}, {"errors": {}}, "passed"),
        ('Here:\n```json\n{"a": 1}\n```', {"a": 1}, "passed"),
        ('<think>```{"a": 1}```</think>{"a": 2}', {"a": 1}, "failed"),
        ('It is {"a": 1}', {"a": 1}, "unusable"),
        ("42", {"a": 1}, "unusable"),
        (None, {"a": 1}, "unusable"),
        *(({"a": 1}, bad, "error") for bad in ({}, "{}", None, "", "a: 1", 1)),
    ],
)
def test_the_expected_fields_must_be_among_the_outputs(output, expected, outcome):
    assert result(score("json_match", output, expected=expected)) == outcome


@pytest.mark.parametrize(
    ("have", "outcome"),
    [(1.1, "passed"), (0.9, "passed"), *((bad, "failed") for bad in (1.11, True, "1", float("nan"), 10**400))],
)
def test_a_tolerance_is_inclusive_and_only_for_numbers(have, outcome):
    assert result(score("json_match", {"a": [have]}, expected={"a": [1]}, tolerance=0.1)) == outcome


@pytest.mark.parametrize(
    ("have", "outcome"),
    [("2026-01-05", "passed"), (datetime(2026, 1, 5, tzinfo=UTC), "passed"), ("2026-01-06", "failed"), (5, "failed")],
)
def test_a_date_equals_its_text(have, outcome):
    ready = scorer("json_match", options={"expected": {"day": {"$date": date(2026, 1, 5).isoformat()}}})
    assert result(ready.evaluate(scope({"day": have}))) == outcome


def test_the_reason_names_the_first_paths_that_differ():
    expected = {"a": {"b.c": 1}, "items": [{"id": 1}], "tags": ["x"], "y": 1, "z": 1}
    evaluation = score("json_match", {"a": {}, "items": [{"id": 2}], "tags": []}, expected=expected)
    assert evaluation.notes["reason"].split("; ") == [
        '$.a["b.c"] is missing',
        "$.items.0.id: expected 1, got 2",
        "$.tags: expected 1 item, got 0: []",
        "and 2 more differences",
    ]


def test_an_option_without_fields_is_refused_when_it_is_saved():
    with pytest.raises(Refused, match="nothing to check"):
        scorer("json_match", options={"expected": {}})
