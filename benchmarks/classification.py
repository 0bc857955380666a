"""Measures the coverage of a classification's intervals by simulation, and its speed on 100,000 cases.

Usage: python benchmarks/classification.py coverage [SAMPLES] | speed
"""

import csv
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from markdown import print_table

from evaltrail import Workspace
from evaltrail.domain.results.classification import classify
from evaltrail.domain.results.confusion import ConfusionMatrix, Predictions
from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction

SCENARIOS = {
    "2 classes, 10 cases, 90% right": ([1, 1], 10, 0.9, 1),
    "3 classes, 30 cases, 70% right": ([1, 1, 1], 30, 0.7, 1),
    "3 classes, 100 cases, 98% right": ([1, 1, 1], 100, 0.98, 1),
    "3 classes of which one has 3%, 100 cases": ([20, 12, 1], 100, 0.85, 1),
    "10 classes of falling sizes, 200 cases": ([1 / rank for rank in range(1, 11)], 200, 0.8, 1),
    "30 classes, 150 cases": ([1] * 30, 150, 0.8, 1),
    "77 classes, 770 cases": ([1] * 77, 770, 0.8, 1),
    "100 classes, 300 cases": ([1] * 100, 300, 0.8, 1),
    "4 classes, 40 cases, 5 iterations": ([3, 2, 2, 1], 40, 0.8, 5),
    "5 classes, 3,000 cases": ([5, 3, 3, 2, 1], 3000, 0.8, 1),
}
"""Each has the classes' relative sizes, the cases in a sample, the chance of a right label, and the iterations."""


def draw_case(chance: random.Random, sizes: list[float], right: float, iterations: int) -> tuple[Prediction, ...]:
    """Draw a case, whose iterations mostly repeat its first answer. A wrong answer is another class or an error."""
    [expected] = chance.choices(range(len(sizes)), sizes)

    def answer() -> str:
        others = [str(each) for each in range(len(sizes)) if each != expected]
        return (
            str(expected) if chance.random() < right else NO_LABEL if chance.random() < 0.2 else chance.choice(others)
        )

    usual = answer()
    return tuple(Prediction(str(expected), usual if chance.random() < 0.8 else answer()) for _ in range(iterations))


def coverage(sizes: list[float], cases: int, right: float, iterations: int, samples: int) -> dict[str, float]:
    """Return how often each figure's interval holds its value in a population of 100,000 cases."""
    chance = random.Random(0)
    population = [draw_case(chance, sizes, right, iterations) for _ in range(100_000)]
    truth, rarest = ConfusionMatrix(Predictions(Counter(population))), str(len(sizes) - 1)
    held: dict[str, list[bool]] = {name: [] for name in ("accuracy", "macro_f1", "precision", "recall", "f1")}
    for _ in range(samples):
        found = classify(ConfusionMatrix(Predictions(Counter(chance.choices(population, k=cases)))))
        for name, hits in held.items():
            is_overall = name in ("accuracy", "macro_f1")
            value = getattr(truth, name) if is_overall else truth.of_class(name, rarest)
            if bounds := getattr(found if is_overall else found.classes.get(rarest), f"{name}_interval", None):
                hits.append(bounds.low <= value <= bounds.high)
    return {name: sum(hits) / len(hits) for name, hits in held.items()}


def print_coverage(samples: int) -> None:
    rows = [
        [name, *(f"{share:.1%}" for share in coverage(*scenario, samples).values())]
        for name, scenario in SCENARIOS.items()
    ]
    print_table(["Sample", "Accuracy", "Macro F1", "Precision", "Recall", "F1"], rows)


def cpu_seconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.2f} s"


def time_reads(classes: int, wrong: Callable[[random.Random], str]) -> list[str]:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder), search=False) as workspace:
        with Path(folder, "cases.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["id", "label", "said"])
            for number in range(100_000):
                label = f"class {chance.randrange(classes)}"
                rows.writerow([number, label, label if chance.random() < 0.8 else wrong(chance)])
        Path(folder, "suite.yaml").write_text(
            """name: labels
sources: [{name: rows, path: cases.csv, key: id}]
targets: [{name: bot, kind: recorded, inputs: {output: case.said}}]
evaluators: [{name: intent, kind: classification, inputs: {expected: case.label}}]
gate: {metrics: {intent.macro_f1: {at_least: 0.5}}}"""
        )
        workspace.runs.start("suite.yaml")
        return [cpu_seconds(workspace.runs.list), cpu_seconds(lambda: workspace.runs.get(1).as_json())]


def print_speed() -> None:
    rows = [
        ["10 classes", *time_reads(10, lambda chance: f"class {chance.randrange(10)}")],
        ["10 classes, and 20,000 free texts", *time_reads(10, lambda chance: f"maybe {chance.random()}")],
        ["1,000 classes", *time_reads(1000, lambda chance: f"class {chance.randrange(1000)}")],
    ]
    print_table(["100,000 cases", "Listing the run", "All its figures"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["coverage"]:
        print_coverage(int(sys.argv[2]) if sys.argv[2:] else 400)
    else:
        print_speed()
