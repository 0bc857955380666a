from typing import Any

import numpy as np
import pytest

from evaltrail import EvaluatorKind, MetricSpec, Refused
from evaltrail.domain.scoring.plugin_scores import checked_score


class Parrot(EvaluatorKind):
    kind = "parrot"
    metrics = (MetricSpec("match", boolean=True), MetricSpec("share", low=0, high=1, always=False))
    actual: Any

    def score(self):
        if isinstance(self.actual, BaseException):
            raise self.actual
        return self.actual


class Optional(Parrot):
    metrics = (MetricSpec("share", always=False),)


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        *((shape, "not a dict of metrics") for shape in (None, True, {"match": True}, ({"match": True}, 3), "ab")),
        (({}, None), "no value for 'match'"),
        (({"share": 1}, None), "no value for 'match'"),
        (({"match": True, "other": 1}, None), "'other', but the metrics"),
        *((({"match": value}, None), "must be True or False") for value in ("false", 1, None, [False])),
        *((({"match": True, "share": value}, None), "finite") for value in (float("nan"), np.inf, True, "1", 10**200)),
        (({"match": True, "share": 80}, None), "80 for 'share'"),
        (SystemExit(0), "tried to exit"),
    ],
)
def test_a_result_that_the_kind_did_not_declare_is_refused(returned, problem):
    with pytest.raises(Refused, match=problem):
        checked_score(Parrot(actual=returned))


def test_a_result_needs_a_metric_even_if_all_are_optional():
    with pytest.raises(Refused, match="no metric"):
        checked_score(Optional(actual=({}, None)))


def test_numpys_scalars_become_pythons():
    metrics, _ = checked_score(Parrot(actual=({"match": np.bool_(False), "share": np.float32(0.7)}, None)))
    assert repr(metrics) == "{'match': False, 'share': 0.7}"
