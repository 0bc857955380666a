"""A baseline's thresholds on a classification's figures apply to the runs that are gated on it."""

import pytest

from support.classifying import ERROR, INTENT, classified, failures
from support.cli import ok
from support.projects import MATCH, run_suite

GOOD = [("common", "common")] * 8 + [("rare", "rare")] * 2
LEAST = {"recall.rare": 1}
MISSED = "by the baseline's gate and rules, intent.recall.rare is 0.5, and should be >= 1"


@pytest.fixture
def against(tmp_path):
    run_suite(classified(tmp_path, GOOD, LEAST))
    return lambda pairs, options=(), **settings: run_suite(
        classified(tmp_path, pairs, **settings), baseline="1", **dict(options)
    )


def test_dropping_the_threshold_or_the_evaluator_does_not_escape_it(against):
    assert against(GOOD).passed
    for said in ("common", ERROR):
        worse = [*GOOD[:-1], ("rare", said)]
        assert MISSED in failures(against(worse))
        assert MISSED in failures(against(worse, evaluators=[MATCH | {"inputs": {"expected": "case.label"}}]))
    assert against(worse, {"accept_changes": True}).passed


def test_relabelling_or_skipping_a_case_does_not_escape_it(against):
    skipping = INTENT | {"when": "output"}
    assert MISSED in failures(against([*GOOD[:-1], ("rare", "")], least=LEAST, evaluators=[skipping]))
    assert MISSED in failures(against([*GOOD[:-1], ("common", "common")], least=LEAST))


def test_a_missed_threshold_that_both_gates_have_is_reported_once(against):
    run = against([*GOOD[:-1], ("rare", "common"), ("common", "common")], least=LEAST)
    assert failures(run) == ["intent.recall.rare is 0.5, and should be >= 1"]


def test_cases_that_were_not_chosen_keep_their_result(against):
    assert against(GOOD, {"cases": ["c0"]}).passed


def test_a_removed_case_counts_as_wrong_if_the_outputs_changed_too(against):
    assert against([*GOOD[:-1], None]).passed
    run = against([("common", "Common"), *GOOD[1:-1], None])
    assert any("taken as failed, intent.recall.rare is 0.5" in each for each in failures(run))


def test_it_still_applies_after_the_baselines_outputs_are_pruned(against, tmp_path):
    ok(tmp_path, "run", "prune", "1", "--outputs", "--yes")
    assert against(GOOD).passed
    assert MISSED in failures(against([*GOOD[:-1], ("rare", "common")]))
