"""Simulates how often the search for worse slices gives a false alarm, and how often it finds a broken category.

Each simulated comparison goes through `compare_slices`, the function that gives `run compare` its `worse_slices`.
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from markdown import print_table

from evaltrail.domain.results.slices import ComparedSlice, SliceCases, SliceOrigin, compare_slices, without_repeats
from evaltrail.domain.results.verdicts import CaseResults, Result
from evaltrail.domain.stats.paired import SIGNIFICANCE, count_verdict
from evaltrail.domain.stats.selection import CaseSelection, Counts
from evaltrail.engine import Workspace

BROKEN = "column 0", 0
_EVERY_CASE = CaseSelection(Counts(), Counts(), Counts(), named=False, later_is_first=False)
_TARGETS_IN_A_RUN = 20


class Shape(NamedTuple):
    """A kind of suite. Each case has its own chance of passing, which is the same in both runs."""

    title: str
    cases: int
    columns: Sequence[int]
    """The number of values in each column."""
    tags: int = 0
    """The number of tags. A case has each one with a chance of 30%."""
    iterations: int = 1
    two_rules: bool = False
    """True if the runs have different evaluators, which pass and fail independently of each other."""


SHAPES = (
    Shape("100 cases, 5 categories", 100, [5]),
    Shape("1,000 cases, 10 categories", 1000, [10]),
    Shape("500 cases, 20 overlapping tags", 500, [], tags=20),
    Shape("500 cases, 30 columns of 4 values", 500, [4] * 30),
    Shape("600 cases, 100 tiny slices and 3 large", 600, [100, 3]),
    Shape("500 cases, 10 categories, 5 iterations", 500, [10], iterations=5),
    Shape("1,000 cases, 10 categories, changed rules", 1000, [10], two_rules=True),
)


def _slices_of(shape: Shape, case: int, chance: random.Random) -> list[tuple[str, int | None]]:
    found: list[tuple[str, int | None]] = [
        (f"column {at}", chance.randrange(values) if at else case % values) for at, values in enumerate(shape.columns)
    ]
    if shape.tags:
        tags: list[int | None] = [tag for tag in range(shape.tags) if chance.random() < 0.3]
        found += [("tags", tag) for tag in tags or [None]]
    return found


def _results(shape: Shape, before: float, after: float, chance: random.Random) -> CaseResults:
    def trials(rate: float) -> tuple[Result, ...]:
        return tuple("passed" if chance.random() < rate else "failed" for _ in range(shape.iterations))

    return without_repeats((trials(before), trials(after)))


def simulate(shape: Shape, chance: random.Random, drop: float = 0) -> list[ComparedSlice]:
    """Compare two simulated runs. One category loses `drop` of its pass rate, and the others gain as many cases."""
    tables: dict[tuple[str, int | None], Counter[tuple[CaseResults, CaseResults]]] = defaultdict(Counter)
    for case in range(shape.cases):
        slices, rate = _slices_of(shape, case, chance), chance.betavariate(2, 0.5)  # The mean is 80%.
        after = rate
        if drop:
            gain = drop / (shape.columns[0] - 1)
            after = rate * (1 - drop / 0.8) if BROKEN in slices else rate + (1 - rate) * gain / 0.2
        first = _results(shape, rate, after, chance)
        both = first, _results(shape, rate, after, chance) if shape.two_rules else first
        for name in slices:
            tables[name][both] += 1
    return compare_slices(
        [
            SliceCases(SliceOrigin(column, value, "", 1, False, False, 0, 0), table, 0, _EVERY_CASE)
            for (column, value), table in tables.items()
        ]
    )


def false_alarms(shape: Shape, times: int, seed: int = 0) -> tuple[float, float]:
    """Return the shares of comparisons in which some slice is called worse: without the correction, and with it."""
    chance, uncorrected, corrected = random.Random(seed), 0, 0
    for _ in range(times):
        slices = simulate(shape, chance)
        uncorrected += any(count_verdict(each.regressed, each.improved) == "worse" for each in slices)
        corrected += any(each.verdict == "worse" for each in slices)
    return uncorrected / times, corrected / times


def power(size: int, drop: float, times: int, seed: int = 0) -> float:
    """Return how often the broken one of 5 categories of `size` cases is found, beside two more columns and 8 tags."""
    chance, shape = random.Random(seed), Shape("", size * 5, [5, 3, 4], tags=8)
    searches = (simulate(shape, chance, drop) for _ in range(times))
    return (
        sum((each.column, each.value) == BROKEN and each.verdict == "worse" for own in searches for each in own) / times
    )


def false_alarms_in_real_runs(times: int, seed: int = 0) -> float:
    """Return the share of false alarms of `runs.compare`, on pairs of `recorded` targets that are equally good."""
    chance, alarms = random.Random(seed), []
    targets = [
        {"name": f"t{at}", "kind": "recorded", "inputs": {"output": f"case.outputs.{at}"}}
        for at in range(_TARGETS_IN_A_RUN)
    ]
    evaluators = [{"name": "same", "kind": "string_match", "inputs": {"expected": "case.expected"}}]
    while len(alarms) < times:
        cases = []
        for number in range(300):
            rate = chance.betavariate(2, 0.5)
            values = {"category": number % 5, "level": chance.randrange(3), "expected": "right"}
            values["tags"] = [f"tag {tag}" for tag in range(8) if chance.random() < 0.3]
            values["outputs"] = ["right" if chance.random() < rate else "wrong" for _ in targets]
            cases.append({"name": f"case {number}", "values": values})
        with tempfile.TemporaryDirectory() as folder, Workspace(folder, search=False) as workspace:
            suite = {"name": "equal", "cases": cases, "targets": targets, "evaluators": evaluators}
            (Path(folder) / "suite.json").write_text(json.dumps(suite), encoding="utf-8")
            workspace.runs.start("suite.json")
            for at in range(0, len(targets), 2):
                [comparison] = workspace.runs.compare(f"1:t{at}", f"1:t{at + 1}")
                if comparison.slice_search.columns != ["category", "level", "tags"]:
                    raise RuntimeError(f"The search looked at {comparison.slice_search.columns}")
                alarms.append(bool(comparison.worse_slices))
    return sum(alarms) / len(alarms)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=2000, help="The number of comparisons for each false alarm rate.")
    times, seeds = parser.parse_args().times, count(1)
    rates = [false_alarms(shape, times, next(seeds)) for shape in SHAPES]
    rows = [[shape.title, *(f"{rate:.1%}" for rate in both)] for shape, both in zip(SHAPES, rates, strict=True)]
    print_table(["Suite", "Uncorrected", "`worse_slices`"], rows)
    real = false_alarms_in_real_runs(times // 4)
    print(f"\nIn {times // 4:,} comparisons of real runs: {real:.1%}\n")
    drops = 0.1, 0.2, 0.4, 0.6
    rows = [
        [f"{size:,}", *(f"{power(size, drop, times // 4, next(seeds)):.0%}" for drop in drops)]
        for size in (10, 20, 50, 200)
    ]
    print_table(["Cases in each category", *(f"−{drop * 100:.0f} points" for drop in drops)], rows)
    return int(max(real, *(corrected for _, corrected in rates)) >= SIGNIFICANCE)


if __name__ == "__main__":
    sys.exit(main())
