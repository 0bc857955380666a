"""Simulates how many cases `--until-decided` needs, and how often its decision is wrong.

Each simulated run goes through `StoppingRule`, and one that is never decided gets the usual verdict.
"""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from statistics import median
from typing import NamedTuple

from markdown import print_table

from evaltrail.domain.events.runs import OWNERS
from evaltrail.domain.results.stopping_rule import ChangeTest, PassRateTest, StoppingRule, round_bounds
from evaltrail.domain.results.verdicts import CaseResults
from evaltrail.domain.stats.paired import SIGNIFICANCE, count_verdict
from evaltrail.domain.stats.selection import CaseSelection, Counts

REGRESSED: CaseResults = ("passed",), ("failed",)
SAME: CaseResults = ("passed",), ("passed",)
IMPROVED: CaseResults = ("failed",), ("passed",)
CONCURRENCY = 10
SLACK = 1.1
"""A median may be this many times its goal."""


class Shape(NamedTuple):
    title: str
    regress: float
    improve: float
    cases: int = 1319
    margin: float = 5
    fixed: bool = False
    """True if exactly these shares of the cases change, so that only the order is random."""
    rule_sets: int = 1
    goal: int | None = None


class Result(NamedTuple):
    decision: str
    cases: int
    calls: int


EFFORT = [
    Shape("GSM8K, 175b-verification to 6b-verification", 306 / 1319, 79 / 1319, fixed=True, goal=66),
    Shape("Nothing changes", 0, 0, goal=93),
    Shape("5% regress and 5% improve", 0.05, 0.05, goal=242),
    Shape("10% regress and 10% improve", 0.1, 0.1),
    Shape("10% regress", 0.1, 0),
    Shape("3% regress and 1% improve", 0.03, 0.01),
]
NOT_WORSE = [
    Shape("1% regress and 1% improve", 0.01, 0.01),
    Shape("5% regress and 5% improve", 0.05, 0.05),
    Shape("20% regress and 20% improve", 0.2, 0.2),
    Shape("20% and 20%, with 200 cases", 0.2, 0.2, cases=200),
    Shape("5% and 5%, with a margin of 1", 0.05, 0.05, margin=1),
    Shape("5% and 5%, under each of two unrelated sets of rules", 0.05, 0.05, rule_sets=2),
]
AT_THE_MARGIN = [
    Shape("5% regress", 0.05, 0),
    Shape("Exactly 66 cases regress", 66 / 1319, 0, fixed=True),
    Shape("10% regress and 5% improve", 0.1, 0.05),
    Shape("25% regress and 20% improve", 0.25, 0.2),
    Shape("12% regress and 2% improve, with a margin of 10", 0.12, 0.02, margin=10),
]


def draw(shape: Shape, rng: random.Random) -> list[CaseResults]:
    kinds, shares = [REGRESSED, IMPROVED, SAME], [shape.regress, shape.improve, 1 - shape.regress - shape.improve]
    if shape.fixed:
        return rng.sample(kinds, shape.cases, counts=[round(share * shape.cases) for share in shares])
    return rng.choices(kinds, shares, k=shape.cases)


def simulate(shape: Shape, rng: random.Random) -> Result:
    tests = {
        owner: ChangeTest(shape.margin / 100, drawable=shape.cases, removed=0) for owner in OWNERS[: shape.rule_sets]
    }
    every_case = CaseSelection(Counts(), Counts(), Counts(), named=False, later_is_first=False)
    rule = StoppingRule(tests, PassRateTest(0, drawable=shape.cases), None, every_case)
    drawn = [draw(shape, rng) for _ in tests]
    *rounds, _ = round_bounds(shape.cases, CONCURRENCY)  # After the last round, the usual verdict decides.
    for start, end in rounds:
        for at in range(start, end):
            for test, results in zip(tests.values(), drawn, strict=True):
                test.add(results[at])
            rule.look()
            if rule.settled:
                return Result(rule.evidence().decision or "", at + 1, end)
    is_worse = any(count_verdict(each.count(REGRESSED), each.count(IMPROVED)) == "worse" for each in drawn)
    return Result("worse" if is_worse else "undecided", shape.cases, shape.cases)


def simulate_many(shape: Shape, times: int) -> list[Result]:
    rng = random.Random(shape.title)
    return [simulate(shape, rng) for _ in range(times)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=2000, help="The number of simulated runs for each row.")
    times, shapes, missed = parser.parse_args().times, [*EFFORT, *NOT_WORSE, *AT_THE_MARGIN], False
    with ProcessPoolExecutor() as pool:
        results = dict(zip(shapes, pool.map(simulate_many, shapes, repeat(times)), strict=True))
    rows = []
    for shape in EFFORT:
        found = results[shape]
        cases, calls = median(each.cases for each in found), median(each.calls for each in found)
        decisions = Counter(each.decision for each in found)
        shares = (f"{decisions[each] / times:.1%}" for each in ("worse", "within_margin"))
        rows.append([shape.title, f"{cases:,.0f}", f"{calls:,.0f}", *shares])
        missed |= cases > SLACK * (shape.goal or shape.cases)
    print_table(["Change", "Cases to decide", "Calls made", "Worse", "Within the margin"], rows)
    for heading, wrong, group in (
        ("No drop", "worse", NOT_WORSE),
        ("A drop of the margin", "within_margin", AT_THE_MARGIN),
    ):
        rates = [sum(each.decision == wrong for each in results[shape]) / times for shape in group]
        print()
        print_table(
            [heading, f"False `{wrong}`"],
            ([shape.title, f"{rate:.1%}"] for shape, rate in zip(group, rates, strict=True)),
        )
        missed |= max(rates) >= SIGNIFICANCE
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
