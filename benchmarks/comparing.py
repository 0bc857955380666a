"""Times `run compare` and `run explain`, as whole processes, on two runs of 100,000 cases."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from big_project import EVALTRAIL, KEPT, run_suite, write_files
from markdown import print_table
from processes import measure

MAX_SECONDS = 3
MAX_MB = 250
COMMANDS = "compare", "explain"


def write_version(folder: Path, cases: int, second: bool) -> None:
    """The second has another target and threshold, and a hundredth each of its cases are removed, edited and new."""
    shift = cases // 100
    write_files(folder, cases + shift)
    source, suite = folder / "cases.jsonl", json.loads((folder / "suite.json").read_text("utf-8"))
    with source.open(encoding="utf-8") as old, (written := folder / "next.jsonl").open("w", encoding="utf-8") as new:
        for place, line in enumerate(old):
            if place >= shift if second else place < cases:
                row = json.loads(line)
                row["new_answer"] = row["expected"] + ("" if place % 7 else " Sorry!" * (place % 5 + 1))
                if second and place % 100 == 50:
                    row["expected"] += "."
                print(json.dumps(row), file=new)
    written.replace(source)
    suite["targets"][0]["inputs"]["output"] = "case.new_answer" if second else "case.answer"
    suite["evaluators"][1]["objectives"] = {"distance": {"at_most": 5 if second else 0}}
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def two_runs(cases: int) -> Path:
    """The project is built once and kept. The commands only read it."""
    if not (kept := KEPT / f"two-runs-{cases}").exists():
        print(f"Building {kept}", file=sys.stderr)
        KEPT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KEPT) as scratch:
            (folder := Path(scratch) / "project").mkdir()
            for second in (False, True):
                write_version(folder, cases, second)
                run_suite(folder)
            folder.rename(kept)
    return kept


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=COMMANDS)
    options = parser.parse_args()
    run = [*EVALTRAIL, "-C", str(two_runs(options.cases)), "run"]
    # Untimed, so that projections which a newer version must rebuild are rebuilt before the clock starts.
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
