"""The targets of one run, ranked."""

import random

import pytest

from evaltrail.domain.results.ranking import Entrant, holm, rank
from evaltrail.domain.results.summary import TargetSummary
from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite

WRONG = {"poor": 12, "best": 0, "close": 6}


def three_targets(folder, evaluator=MATCH):
    cases = [{"expected": "a"} | {name: "b" if n < wrong else "a" for name, wrong in WRONG.items()} for n in range(20)]
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in WRONG]
    return write_suite(folder, cases=cases, targets=targets, evaluators=[evaluator])


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])


def test_a_difference_that_one_test_would_call_real_may_not_be_among_several(tmp_path):
    three_targets(tmp_path)
    ranking = cli(tmp_path, "run", "start", "suite.json", "--iterations", 2, "--json").json["ranking"]
    found = [
        (each["target"], each["verdict"], each["p_value"], each["adjusted_p_value"]) for each in ranking["standings"]
    ]
    assert found == [
        ("best", "leader", None, None),
        ("close", "inconclusive", 2 / 2**6, 4 / 2**6),
        ("poor", "worse", 2 / 2**12, 6 / 2**12),
    ]
    note = "1 target can't be told from the leader"
    assert note in ok(tmp_path, "run", "show").out
    for ending in ("md", "html"):
        ok(tmp_path, "run", "export", 1, "-o", f"run.{ending}")
        assert note in (tmp_path / f"run.{ending}").read_text().replace("&#39;", "'")


def test_without_pass_rates_a_metric_with_a_direction_gives_the_order_untested(tmp_path):
    workspace = three_targets(tmp_path, MATCH | {"kind": "levenshtein", "objectives": {"distance": "minimize"}})
    ranking = workspace.runs.rank(run_suite(workspace))
    assert ranking.metric == "same.distance"
    assert [(each.target, each.value, each.verdict) for each in ranking.standings] == [
        ("best", 0, None),
        ("close", 0.3, None),
        ("poor", 0.6, None),
    ]
    assert workspace.runs.rank(run_suite(workspace, targets=["best"])) is None


def equal_targets(dice, count, cases):
    """Cases differ in difficulty, and the targets don't differ at all."""
    chances = [dice.random() for _ in range(cases)]
    for index in range(count):
        passed = sum(1 << place for place, chance in enumerate(chances) if dice.random() < chance)
        hits = passed.bit_count()
        summary = TargetSummary(str(index), cases, hits, cases - hits, 0, 0, hits / cases, None, None, {})
        yield Entrant(summary, passed, (1 << cases) - 1 ^ passed)


def test_equal_targets_are_told_apart_in_under_one_run_in_twenty():
    dice = random.Random(8)
    others = [rank(list(equal_targets(dice, 8, 60))).standings[1:] for _ in range(400)]
    assert sum(any(each.verdict == "worse" for each in rest) for rest in others) / 400 < 0.05
    assert sum(any(each.p_value < 0.05 for each in rest) for rest in others) / 400 > 0.2
