import math
from hashlib import sha256

import numpy as np
import pytest

from evaltrail.domain.stats.agreement import Confusion, corrected_rate, draw
from evaltrail.domain.stats.intervals import Z, wilson
from support.manual import ROOT

PAGE = ROOT / "docs/statistics.md"
CASES, RUNS = 1000, 2000


@pytest.mark.parametrize(
    ("table", "kappa"),
    [((20, 5, 10, 15), 0.4), ((45, 15, 25, 15), 3 / 23), ((4, 0, 0, 6), 1), ((0, 3, 3, 0), -1), ((9, 1, 0, 0), 0)],
)
def test_kappa_has_its_known_values(table, kappa):
    assert Confusion(*table).kappa == pytest.approx(kappa)


@pytest.mark.parametrize("table", [(0, 0, 0, 0), (7, 0, 0, 0), (0, 0, 0, 7)])
def test_kappa_is_undefined_where_chance_agrees_on_everything(table):
    assert Confusion(*table).kappa is None


def test_a_draw_is_as_documented_and_a_larger_one_starts_with_it():
    order = sorted(range(100), key=lambda place: sha256(f"7:{place}".encode()).hexdigest())
    assert (draw(7, 5, 100), draw(7, 40, 100)) == (order[:5], order[:40])


def test_a_lenient_judges_rate_is_corrected_downward():
    rate, (low, high) = corrected_rate(800, 1000, Confusion(30, 10, 2, 8))
    assert rate == pytest.approx(0.8 - 8 / 50)
    assert low < rate < high < 0.8


def test_with_every_case_labelled_the_labels_alone_give_the_rate():
    assert corrected_rate(40, 50, Confusion(30, 10, 2, 8)) == (0.64, wilson(32, 50))


def test_a_corrected_rate_is_a_share():
    assert corrected_rate(10, 1000, Confusion(0, 3, 0, 2))[0] == 0
    assert corrected_rate(990, 1000, Confusion(2, 0, 3, 0))[1].high == 1


def coverage(false_pass, false_fail, labels):
    """Of the textbook interval and of ours, where 70% of outputs are good."""
    shares, random = [0.7 - false_fail, false_pass, false_fail, 0.3 - false_pass], np.random.RandomState(0)
    samples, others = (random.multinomial(size, shares, RUNS).tolist() for size in (labels, CASES - labels))
    textbook = ours = 0
    for sample, rest in zip(samples, others, strict=True):
        passed = sum(sample[:2] + rest[:2])
        _, (low, high) = corrected_rate(passed, CASES, Confusion(*sample))
        ours += low <= 0.7 <= high
        rate, bias = passed / CASES, (sample[2] - sample[1]) / labels
        variance = rate * (1 - rate) / CASES + ((sample[1] + sample[2]) / labels - bias**2) / labels
        textbook += abs(rate + bias - 0.7) <= Z * math.sqrt(variance)
    return textbook / RUNS, ours / RUNS


@pytest.mark.parametrize(("false_pass", "false_fail"), [(0.04, 0), (0.1, 0.02), (0.1, 0.1), (0.25, 0)])
def test_the_corrected_interval_covers_as_often_as_documented(false_pass, false_fail):
    found = [coverage(false_pass, false_fail, labels) for labels in (20, 50, 200)]
    cells = [f"{false_pass:.0%}, {false_fail:.0%}", *(f"{ours:.1%} ({textbook:.1%})" for textbook, ours in found)]
    assert min(ours for _, ours in found) > 0.93
    assert f"| {' | '.join(cells)} |" in PAGE.read_text()
