from contextlib import suppress

import pytest
from hypothesis import given

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import worst
from evaltrail.domain.suite.objectives import Objective, parse_objective
from support.scoring import JSON, texts_of


@pytest.mark.parametrize(
    ("text", "parsed", "direction"),
    [
        ("match=False", ("match", False), "minimize"),
        ("distance <= 2", ("distance", {"at_most": 2}), "minimize"),
        ("score>=0.5", ("score", {"at_least": 0.5}), "maximize"),
        ("score=maximize", ("score", "maximize"), "maximize"),
    ],
)
def test_a_written_objective_implies_its_direction(text, parsed, direction):
    assert parse_objective(text) == parsed
    assert Objective.from_json(parsed[1]).direction == direction


@pytest.mark.parametrize("text", ["score>4", "score=4", "score>=nan", "score", ">=4"])
def test_other_spellings_are_refused(text):
    with pytest.raises(Refused, match="Write it like"):
        parse_objective(text)


@pytest.mark.parametrize("stored", [1, {}, {"at_least": True}, {"at_most": 10**400}, {"at_least": 2, "at_most": 1}])
def test_what_is_no_objective_is_refused(stored):
    with pytest.raises(Refused):
        Objective.from_json(stored)


def test_thresholds_are_inclusive_whatever_the_rounding():
    assert Objective(at_least=0.1).met(1 - 0.9)
    assert not Objective(at_least=0.1).met(0.0999)
    assert not Objective(at_most=10**15).met(10**15 + 1)


def test_a_failure_outweighs_an_error_and_an_error_a_pass():
    assert [worst(seen) for seen in (["error", "failed"], ["passed", "error"], [])] == ["failed", "error", "unscored"]


@given(texts_of("a", "<=", ">=", "=", "1", ".", "e", "-", "true"), JSON)
def test_anything_is_an_objective_or_is_refused(text, stored):
    with suppress(Refused):
        assert str(Objective.from_json(parse_objective(text)[1]))
    with suppress(Refused):
        assert str(Objective.from_json(stored))
