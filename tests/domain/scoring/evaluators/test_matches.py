from datetime import UTC, date, datetime

import pytest

from evaltrail.domain.values.typed import ModelRef, ObjectRef, ObjectSet
from support.scoring import result, score

SEVEN, EIGHT = ObjectRef("orders", 7), ObjectRef("orders", 8)
BOTH = ObjectSet("orders", (SEVEN, EIGHT))


@pytest.mark.parametrize(
    ("kind", "output", "expected", "options", "outcome"),
    [
        ("boolean_match", " True\n", True, {}, "passed"),
        ("boolean_match", False, "true", {}, "failed"),
        ("boolean_match", 1, True, {}, "unusable"),
        ("boolean_match", True, 1, {}, "error"),
        ("string_match", "Oslo ", "Oslo", {}, "failed"),
        ("string_match", "Oslo ", "Oslo", {"trim": True}, "passed"),
        ("string_match", "STRASSE", "Straße", {"case_sensitive": False}, "passed"),
        ("string_match", "b", ["a", "b"], {}, "passed"),
        ("string_match", "b", '["a", "b"]', {}, "passed"),
        ("string_match", '["a", "b"]', '["a", "b"]', {}, "passed"),
        ("string_match", "[]", "[]", {}, "passed"),
        ("string_match", "", "", {}, "passed"),
        ("string_match", 42, "42", {}, "unusable"),
        ("string_match", None, "a", {}, "unusable"),
        ("string_match", "a", None, {}, "error"),
        ("string_match", "a", [], {}, "error"),
        ("number_match", "3.0", 3, {}, "passed"),
        ("number_match", "9007199254740993.0", 9007199254740992, {}, "failed"),
        ("number_match", "1e3", "1000", {}, "passed"),
        ("number_match", True, 1, {}, "unusable"),
        ("number_match", "42 apples", 42, {}, "unusable"),
        ("number_match", "1e999", 1, {}, "unusable"),
        ("number_match", float("nan"), 1, {}, "unusable"),
        ("datetime_match", "2026-01-05T01:00:00+01:00", date(2026, 1, 5), {}, "passed"),
        ("datetime_match", datetime(2026, 1, 5, 9), "2026-01-05T09:00:00Z", {}, "passed"),
        ("datetime_match", "2026-01-05T00:00:01", "2026-01-05", {}, "failed"),
        ("datetime_match", "tomorrow", "2026-01-05", {}, "unusable"),
        ("boolean_array_match", "[true, false]", [False, True], {}, "failed"),
        ("boolean_array_match", "[true, false]", [False, True], {"ordered": False}, "passed"),
        ("boolean_array_match", [1], [True], {}, "unusable"),
        ("number_array_match", [1, 2.0], "[1.0, 2]", {}, "passed"),
        ("number_array_match", [1, 1, 2], [1, 2, 2], {"ordered": False}, "failed"),
        ("number_array_match", [True], [1], {}, "unusable"),
        (
            "string_array_match",
            ["B ", "a"],
            ["a", "b"],
            {"ordered": False, "trim": True, "case_sensitive": False},
            "passed",
        ),
        ("string_array_match", "a", ["a"], {}, "unusable"),
        ("string_array_match", [], [], {}, "passed"),
        ("exact_match", 7, ["x"], {}, "failed"),
        ("exact_match", True, 1, {}, "failed"),
        ("exact_match", {"a": [True]}, {"a": [1]}, {}, "failed"),
        ("exact_match", "7", 7, {}, "failed"),
        ("exact_match", {"a": 1.0, "b": None}, {"b": None, "a": 1}, {}, "passed"),
        ("exact_match", [1, 2], [2, 1], {}, "failed"),
        ("exact_match", datetime(2026, 1, 5, tzinfo=UTC), date(2026, 1, 5), {}, "passed"),
        ("exact_match", ObjectSet("orders", (EIGHT, SEVEN)), BOTH, {}, "passed"),
        ("exact_match", ModelRef("m", {"n": True}), ModelRef("m", {"n": 1}), {}, "failed"),
        ("exact_match", ModelRef("m", {"n": 1.0}), ModelRef("m", {"n": 1}), {}, "passed"),
        ("exact_match", None, None, {}, "error"),
        ("object_match", '{"$object": "orders", "key": "7"}', SEVEN, {}, "passed"),
        ("object_match", ObjectRef("items", 7), SEVEN, {}, "failed"),
        ("object_match", 7, SEVEN, {}, "unusable"),
        ("object_set_contains", EIGHT, BOTH, {}, "passed"),
        ("object_set_contains", ObjectRef("orders", 9), BOTH, {}, "failed"),
        ("object_set_contains", SEVEN, SEVEN, {}, "error"),
    ],
)
def test_a_match_compares_by_its_type_and_a_miss_says_why(kind, output, expected, options, outcome):
    evaluation = score(kind, output, expected=expected, **options)
    assert result(evaluation) == outcome
    assert evaluation.metrics == ({} if outcome == "error" else {"match": outcome == "passed"})
    assert bool(evaluation.notes) == (outcome in ("failed", "unusable"))


@pytest.mark.parametrize(
    ("kind", "output", "ends", "outcome"),
    [
        ("integer_range", "5", {"min": 5, "max": 5}, "passed"),
        ("integer_range", -1, {"min": 0}, "failed"),
        ("integer_range", 1, {"max": 0}, "failed"),
        ("integer_range", 2.5, {"min": 0}, "unusable"),
        ("integer_range", True, {"min": 0}, "unusable"),
        ("integer_range", 9, {"min": 0, "max": None}, "passed"),
        ("integer_range", 9, {"max": None}, "error"),
        ("integer_range", 9, {"min": 10, "max": 1}, "error"),
        ("float_range", "0.5", {"min": 0, "max": 0.5}, "passed"),
        ("float_range", 0.51, {"max": 0.5}, "failed"),
        ("datetime_range", "2026-01-05T00:00:00Z", {"max": date(2026, 1, 5)}, "passed"),
        ("datetime_range", "2026-01-05T00:00:01Z", {"max": date(2026, 1, 5)}, "failed"),
        ("string_length", "京都", {"min": 2, "max": 2}, "passed"),
        ("string_length", "", {"min": 1}, "failed"),
        ("object_set_size", ObjectSet("orders", (SEVEN, SEVEN)), {"max": 1}, "passed"),
        ("object_set_size", [SEVEN, EIGHT], {"max": 1}, "failed"),
        ("object_set_size", [1], {"max": 1}, "unusable"),
    ],
)
def test_a_range_is_inclusive_and_needs_one_end(kind, output, ends, outcome):
    assert result(score(kind, output, **ends)) == outcome


def test_a_list_that_misses_names_the_difference():
    assert score("number_array_match", [1, 3], expected=[1, 2]).notes == {"reason": "missing [2]; unexpected [3]"}
