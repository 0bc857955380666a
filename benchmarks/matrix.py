"""Times the matrix of 100,000 cases by four targets, as a whole command and as a screen of the TUI."""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from big_project import CACHE, EVALTRAIL, cached_project, run_suite, write_files
from markdown import print_table
from processes import measure
from terminal import Terminal

MAX_SECONDS = 2
_WITH_GOAL = "", "--disagree"
_WITHOUT_GOAL = "--where region=region-1", "--search weeks", "--json"
_ENTER = "\r"
_WRONG_EVERY = {"second": 20, "third": 7, "fourth": 2}
"""How often each further target's output is wrong. The first target is that of `big_project`."""


def run_four_targets(folder: Path, cases: int) -> None:
    write_files(folder, cases)
    source, suite = folder / "cases.jsonl", json.loads((folder / "suite.json").read_text("utf-8"))
    with source.open(encoding="utf-8") as old, (written := folder / "next.jsonl").open("w", encoding="utf-8") as new:
        for number, line in enumerate(old, 1):
            row = json.loads(line)
            row |= {
                name: row["expected"] if number % every else "I don't know." for name, every in _WRONG_EVERY.items()
            }
            print(json.dumps(row | {"region": f"region-{number % 5}"}), file=new)
    written.replace(source)
    suite["targets"] += [
        {"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in _WRONG_EVERY
    ]
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")
    run_suite(folder)


def time_screen(folder: Path, cases: int, disagreeing: int) -> tuple[dict[str, float], float]:
    """Open the run's matrix and filter it. Return the time of each key, and the peak memory in MB."""
    with Terminal(EVALTRAIL, folder) as terminal:
        terminal.until("1 of 1")
        terminal.press(_ENTER, "case-000001")
        terminal.press("3", "data file")
        terminal.press(_ENTER, "─ trials")
        times = {
            "TUI: `M` opens the matrix": terminal.press(
                "M", lambda text: f" 1 of {cases:,} ─" in text and "─ case-000001 ─" in text
            ),
            "TUI: `D` keeps the disagreements": terminal.press("D", f" 1 of {disagreeing:,} ─"),
            "TUI: `G` goes to the last one": terminal.press("G", f" {disagreeing:,} of {disagreeing:,} ─"),
        }
        return times, terminal.quit("q").peak_mb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder = cached_project(CACHE / f"four-targets-{options.cases}", lambda new: run_four_targets(new, options.cases))
    command = [*EVALTRAIL, "-C", str(folder), "run", "matrix"]
    periods = 10, *_WRONG_EVERY.values()
    disagreeing = sum(len({number % every == 0 for every in periods}) > 1 for number in range(1, options.cases + 1))
    printed = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    if f"disagree on {disagreeing:,} of {options.cases:,} cases" not in printed:
        raise RuntimeError(f"The targets should disagree on {disagreeing:,} cases:\n{printed}")
    rows, missed = [], False
    for flags in (*_WITH_GOAL, *_WITHOUT_GOAL):
        costs = [measure([*command, *flags.split()]) for _ in range(options.rounds)]
        seconds, peak = median(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs)
        missed |= flags in _WITH_GOAL and seconds > MAX_SECONDS
        rows.append([f"`{f'run matrix {flags}'.strip()}`", f"{seconds:.1f} s", f"{peak:.0f} MB"])
    by_key, peak = defaultdict[str, list[float]](list), 0.0
    for _ in range(options.rounds):
        times, used = time_screen(folder, options.cases, disagreeing)
        peak = max(peak, used)
        for name, seconds in times.items():
            by_key[name].append(seconds)
    missed |= max(map(median, by_key.values())) > MAX_SECONDS
    rows += [[name, f"{median(each):.1f} s", f"{peak:.0f} MB"] for name, each in by_key.items()]
    print_table(["Action", "Time", "Peak memory"], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
