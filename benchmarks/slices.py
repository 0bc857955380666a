"""Times slices, as whole processes, on two runs of 100,000 cases that have categories, tags and a JSON column."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from big_project import CACHE, EVALTRAIL, refresh_projections, run_suite, write_files
from markdown import print_table
from processes import measure

MAX_SECONDS = 2
MAX_MB = 250
BROKEN = "topic 3"
_LANGUAGES = "en", "de", "fr", "es", "ja"
_COMMANDS = (
    "show 2 --by category",
    "show 2 --by tags",
    "show 2 --by meta.language",
    "compare 1 2",
    "compare 1 2 --by category",
)


def write_cases(folder: Path, cases: int, padding: int) -> None:
    """Add columns to the usual cases. In `new_answer`, a tenth of one category breaks and as many others are mended."""
    write_files(folder, cases)
    source = folder / "cases.jsonl"
    with source.open(encoding="utf-8") as old, (written := folder / "next.jsonl").open("w", encoding="utf-8") as new:
        for number, line in enumerate(old, 1):
            row = json.loads(line)
            row["question"] += " Please help." * (padding // 13)
            row["category"] = f"topic {number // 10 % 20}"
            row["tags"] = [f"tag {prime}" for prime in (2, 3, 5, 7, 11, 13, 17, 19) if number % prime == 0]
            row["level"] = number % 7
            row["meta"] = {"language": _LANGUAGES[number // 7 % 5], "session": number}
            breaks, is_mended = row["category"] == BROKEN and number % 10 == 1, number % 190 == 0
            is_mended &= row["category"] != BROKEN
            row["new_answer"] = "I don't know." if breaks else row["expected"] if is_mended else row["answer"]
            print(json.dumps(row), file=new)
    written.replace(source)


def sliced_project(cases: int, padding: int) -> Path:
    """Return the cached project with both runs, and build it if needed. The timed commands only read it."""
    if not (cached := CACHE / f"slices-{cases}-{padding}").exists():
        print(f"Building {cached}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            (folder := Path(scratch) / "project").mkdir()
            write_cases(folder, cases, padding)
            run_suite(folder)
            suite = json.loads((folder / "suite.json").read_text("utf-8"))
            suite["targets"][0]["inputs"]["output"] = "case.new_answer"
            (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")
            run_suite(folder)
            folder.rename(cached)
    refresh_projections(cached)
    return cached


def search_seconds(folder: Path) -> float:
    """Return the CPU time of the search for worse slices alone, which every `run compare` includes."""
    from evaltrail.engine.analysis.comparing.pairing import pair_cases
    from evaltrail.engine.analysis.comparing.sides import resolve_sides
    from evaltrail.engine.analysis.comparing.slices import SliceComparer
    from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
    from evaltrail.engine.project.project import Project

    project = Project(folder, None)
    inputs = VerdictInputs(project, pair_cases(project.log, *resolve_sides(project.log, 1, 2)[0]))
    grounds, began = inputs.grounds(), time.process_time()
    with project.log.reading():
        SliceComparer(inputs, grounds).search(project.log)
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--padding", type=int, default=0, help="Make each question this many characters longer.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    run = [*EVALTRAIL, "-C", str(folder := sliced_project(options.cases, options.padding)), "run"]
    [compared] = json.loads(subprocess.check_output([*run, "compare", "1", "2", "--json"]))
    if BROKEN not in [each["value"] for each in compared["worse_slices"]]:
        raise RuntimeError("The broken category was not found")
    rows, missed = [], False
    for command in _COMMANDS:
        costs = [measure([*run, *command.split()]) for _ in range(options.rounds)]
        seconds, cpu, _ = map(statistics.median, zip(*costs, strict=True))
        peak = max(cost.peak_mb for cost in costs)
        missed |= ("--by" in command and seconds > MAX_SECONDS) or peak > MAX_MB
        rows.append([f"`run {command}`", f"{seconds:.1f} s", f"{cpu:.1f} s", f"{peak:.0f} MB"])
    print_table(["Command", "Time", "CPU time", "Peak memory"], rows)
    searched = f"{compared['slices_searched']} slices of {len(compared['columns_searched'])} columns"
    print(f"\nThe search of {searched} takes {search_seconds(folder):.2f} s of each `run compare`.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
