"""Times `run compare` and `run explain`, as whole processes, on runs of 100,000 cases whose rules differ."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from big_project import CACHE, EVALTRAIL, cached_project, run_suite, write_files
from markdown import print_table
from processes import Cost, measure

MAX_SECONDS = 3
MAX_MB = 250
COMMANDS = "compare", "explain"
# What differs between two runs besides their target and cases, and the runs' numbers.
CHANGES = {
    "A threshold changed": (1, 2),
    "An evaluator added": (1, 3),
    "An evaluator removed": (3, 1),
    "An evaluator changed": (1, 4),
}


def write_version(folder: Path, cases: int, number: int) -> None:
    """Write the suite for one run. Each run but the first has another target, and removed, edited and added cases."""
    shift, later = cases // 100, number > 1
    write_files(folder, cases + shift)
    source, suite = folder / "cases.jsonl", json.loads((folder / "suite.json").read_text("utf-8"))
    with source.open(encoding="utf-8") as old, (written := folder / "next.jsonl").open("w", encoding="utf-8") as new:
        for index, line in enumerate(old):
            if index >= shift if later else index < cases:
                row = json.loads(line)
                row["new_answer"] = row["expected"] + ("" if index % 7 else " Sorry!" * (index % 5 + 1))
                if later and index % 100 == 50:
                    row["expected"] += "."
                print(json.dumps(row), file=new)
    written.replace(source)
    suite["targets"][0]["inputs"]["output"] = "case.new_answer" if later else "case.answer"
    same, close = evaluators = suite["evaluators"]
    close["objectives"] = {"distance": {"at_most": 5 if number == 2 else 0}}
    if number == 3:
        evaluators.append({"name": "exact", "kind": "exact_match", "inputs": same["inputs"]})
    if number == 4:
        same["options"] = {"case_sensitive": False}
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def project_with_runs(cases: int) -> Path:
    """Return the cached project with all runs, and build it if needed. The timed commands only read it."""

    def build(folder: Path) -> None:
        for number in range(1, 5):
            write_version(folder, cases, number)
            run_suite(folder)

    return cached_project(CACHE / f"four-runs-{cases}", build)


def read_result(command: list[str]) -> Any:
    [result] = json.loads(subprocess.check_output([*command, "--json", "--limit", "1"]))
    return result


def check_results(run: list[str], numbers: list[str], cases: int) -> None:
    """Raise unless all common cases are paired, and the whole change in the pass rate has known causes."""
    compared, explained = (read_result([*run, name, *numbers]) for name in COMMANDS)
    if compared["paired"] != cases - cases // 100 or compared["lacking_scores"]:
        raise RuntimeError(f"{compared['paired']} cases were paired, and {compared['lacking_scores']} lack scores")
    causes = {cause["cause"] for cause in explained["causes"]}
    if "unattributed" in causes or not causes >= {"target", "objectives" if "2" in numbers else "evaluators"}:
        raise RuntimeError(f"The causes were {sorted(causes)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    run = [*EVALTRAIL, "-C", str(project_with_runs(options.cases)), "run"]
    rows, missed = [], False
    for change, pair in CHANGES.items():
        check_results(run, numbers := list(map(str, pair)), options.cases)
        costs: dict[str, list[Cost]] = {name: [] for name in COMMANDS}
        for name in COMMANDS * options.rounds:
            costs[name].append(measure([*run, name, *numbers]))
        compare, explain = (statistics.median(cost.seconds for cost in costs[name]) for name in COMMANDS)
        peaks = [max(cost.peak_mb for cost in costs[name]) for name in COMMANDS]
        missed |= compare > MAX_SECONDS or explain > compare or max(peaks) > MAX_MB
        rows.append([change, f"{compare:.1f} s", f"{explain:.1f} s", *(f"{peak:.0f} MB" for peak in peaks)])
    print_table(["Between the runs", "`run compare`", "`run explain`", "Memory of `compare`", "Of `explain`"], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
