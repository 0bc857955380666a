"""Times `run compare` and `run explain`, as whole processes, on two runs of 100,000 cases."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from big_project import CACHE, EVALTRAIL, cached_project, run_suite, write_files
from markdown import print_table
from processes import measure

MAX_SECONDS = 3
MAX_MB = 250
COMMANDS = "compare", "explain"


def write_version(folder: Path, cases: int, *, second: bool) -> None:
    """Write the suite for one run. The second changes the target and a threshold, and removes, edits and adds cases."""
    shift = cases // 100
    write_files(folder, cases + shift)
    source, suite = folder / "cases.jsonl", json.loads((folder / "suite.json").read_text("utf-8"))
    with source.open(encoding="utf-8") as old, (written := folder / "next.jsonl").open("w", encoding="utf-8") as new:
        for index, line in enumerate(old):
            if index >= shift if second else index < cases:
                row = json.loads(line)
                row["new_answer"] = row["expected"] + ("" if index % 7 else " Sorry!" * (index % 5 + 1))
                if second and index % 100 == 50:
                    row["expected"] += "."
                print(json.dumps(row), file=new)
    written.replace(source)
    suite["targets"][0]["inputs"]["output"] = "case.new_answer" if second else "case.answer"
    suite["evaluators"][1]["objectives"] = {"distance": {"at_most": 5 if second else 0}}
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def project_with_two_runs(cases: int) -> Path:
    """Return the cached project with both runs, and build it if needed. The timed commands only read it."""

    def build(folder: Path) -> None:
        for second in (False, True):
            write_version(folder, cases, second=second)
            run_suite(folder)

    return cached_project(CACHE / f"two-runs-{cases}", build)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=COMMANDS)
    options = parser.parse_args()
    run = [*EVALTRAIL, "-C", str(project_with_two_runs(options.cases)), "run"]
    [compared] = json.loads(subprocess.check_output([*run, "compare", "1", "2", "--json"]))
    if compared["paired"] != options.cases - options.cases // 100:
        raise RuntimeError(f"{compared['paired']} cases were paired")
    rows, missed = [], False
    for name in [options.only] if options.only else COMMANDS:
        costs = [measure([*run, name, "1", "2"]) for _ in range(options.rounds)]
        seconds, peak = statistics.median(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs)
        missed |= seconds > MAX_SECONDS or peak > MAX_MB
        rows.append([f"`run {name}`", f"{seconds:.1f} s", f"{peak:.0f} MB"])
    print_table(["Command", "Time", "Peak memory"], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
