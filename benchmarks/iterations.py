"""Compares the CPU time of commands on one case with many iterations, and on as many cases with one iteration."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from big_project import EVALTRAIL
from markdown import print_table

MAX_RATIO = 1.5
# Every call fails while the file `down` exists, so that `run resume --errors` has all of them to repeat.
TARGET = """
import itertools, os
calls = itertools.count(1)
async def answer(question):
    if os.path.exists("down"):
        raise RuntimeError("down")
    return question if next(calls) % 10 else "No."
"""


def write_project(folder: Path, cases: int) -> None:
    rows = (json.dumps({"id": f"case-{number}", "question": f"Where is order {number}?"}) for number in range(cases))
    expected = {"expected": "case.question"}
    suite = {
        "name": "orders",
        "sources": [{"name": "cases", "path": "cases.jsonl", "key": "id"}],
        "targets": [{"name": "bot", "kind": "python", "options": {"function": "bot:answer"}}],
        "evaluators": [
            {"name": "same", "kind": "string_match", "inputs": expected},
            {"name": "close", "kind": "levenshtein", "inputs": expected},
        ],
    }
    (folder / "cases.jsonl").write_text("\n".join(rows), encoding="utf-8")
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")
    (folder / "bot.py").write_text(TARGET, encoding="utf-8")


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(folder: Path, command: str, exit_code: int = 0) -> tuple[float, str]:
    """Return a command's CPU time, which includes that of its workers, and its output."""
    before = cpu_of_children()
    done = subprocess.run([*EVALTRAIL, *command.split()], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        raise RuntimeError(f"`{command}` exited with {done.returncode}: {done.stderr}")
    return cpu_of_children() - before, done.stdout


def measure_commands(folder: Path, cases: int, iterations: int) -> Iterator[tuple[str, float]]:
    """Yield each command's name and CPU time. Every tenth call gives a wrong answer, so each run fails its gate."""
    trials, start = cases * iterations, f"run start orders --iterations {iterations}"
    write_project(folder, cases)
    run(folder, "apply suite.json")
    yield "run start", run(folder, start, 1)[0]
    yield "verify", run(folder, "verify")[0]
    yield "rebuild", run(folder, "rebuild")[0]
    yield "run start --reuse", run(folder, f"{start} --reuse", 1)[0]
    yield "run rescore", run(folder, "run rescore 1", 1)[0]
    (folder / "down").touch()
    run(folder, start, 1)
    (folder / "down").unlink()
    yield "run resume --errors", run(folder, "run resume 4 --errors", 1)[0]
    run(folder, "evaluator configure orders exact --kind exact_match --input expected=case.question")
    yield "run start --baseline", run(folder, f"{start} --baseline 1", 1)[0]
    for number in range(1, 6):
        failed = json.loads(run(folder, f"run results {number} --outcome failed --json")[1])
        if json.loads(run(folder, f"run show {number} --json")[1])["scored"] != trials or len(failed) != trials // 10:
            raise RuntimeError(f"Run {number} doesn't have {trials} scored trials, of which a tenth failed")
    for command in (
        "run show 1",
        "run results 1 --json",
        "run matrix 1",
        "run compare 1 5",
        "run explain 1 5",
        "run export 1 -o run.html",
        "run export 1 -o run.evaltrail",
    ):
        yield command, run(folder, command)[0]
    (other := folder / "other").mkdir()
    yield "run import", run(folder, f"-C {other.name} run import ../run.evaltrail")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    shapes = (options.trials, 1), (1, options.trials)
    times: defaultdict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for _ in range(options.rounds):
        for index, (cases, iterations) in enumerate(shapes):
            with tempfile.TemporaryDirectory() as folder:
                for name, seconds in measure_commands(Path(folder), cases, iterations):
                    times[name][index].append(seconds)
    medians = {name: (statistics.median(wide), statistics.median(deep)) for name, (wide, deep) in times.items()}
    print_table(
        ["Command", f"{options.trials:,} cases, once each", f"1 case, {options.trials:,} times", "Ratio"],
        (
            [f"`{name}`", f"{wide:.2f} s", f"{deep:.2f} s", f"{deep / wide:.2f}"]
            for name, (wide, deep) in medians.items()
        ),
    )
    return int(any(deep > MAX_RATIO * wide for wide, deep in medians.values()))


if __name__ == "__main__":
    sys.exit(main())
