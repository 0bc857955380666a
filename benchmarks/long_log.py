"""Times history, blame, edits, reads of the past, `verify`, `rebuild` and `backup` on a log of a million events."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from big_project import CACHE, EVALTRAIL, SUITE, refresh_projections, write_files
from markdown import median_and_slowest, milliseconds, print_table
from processes import measure

from evaltrail.engine import EvaluatorSpec, GateSpec, TargetSpec, Workspace

MAX_SECONDS, MAX_MB = 0.1, 200
_RUNS = 4
_SHORT_LOG_EVENTS = 1000
_CASE = "case-000007"


def build(folder: Path, events: int) -> None:
    """Build a log in which a tenth of the events add cases, a tenth edit them, and runs write most of the rest."""
    cases, rng = events // 10, random.Random(0)
    write_files(folder, cases)
    rows = folder / "cases.jsonl"
    with Workspace(folder, actor="ci", search=False) as workspace:
        workspace.cases.import_file(SUITE, rows, key="id")
        workspace.targets.add(SUITE, TargetSpec(name="bot", kind="recorded", inputs={"output": "case.answer"}))
        workspace.evaluators.add(SUITE, _levenshtein(0))
        for run in range(_RUNS):
            if run == _RUNS // 2:
                rows.write_text(rows.read_text().replace("last week", "a week ago"))
                workspace.cases.import_file(SUITE, rows, key="id")
            for step in range(edits := max(10, events // 1000)):
                number = run * edits + step + 1
                if step % 10 == 1:
                    workspace.evaluators.edit(SUITE, "close", _levenshtein(number), message="Allow more")
                elif step % 10 == 2:
                    workspace.suites.set_gate(SUITE, GateSpec(min_pass_rate=1 / number))
                else:
                    name = _CASE if step % 50 == 0 else f"case-{rng.randint(1, cases):06}"
                    workspace.cases.edit(SUITE, name, {"expected": f"It arrives in {number} days."})
            if (status := workspace.runs.start(SUITE).status) != "completed":
                raise RuntimeError(f"A run ended as {status}.")
            print(f"Run {run + 1} of {_RUNS} is done.", file=sys.stderr)
    rows.unlink()
    (folder / "suite.json").unlink()


def _levenshtein(distance: int) -> EvaluatorSpec:
    settings = {"name": "close", "kind": "levenshtein", "inputs": {"expected": "case.expected"}}
    return EvaluatorSpec.model_validate(settings | {"objectives": {"distance": {"at_most": distance}}})


def cached_log(keep_in: Path, events: int, scratch: Path) -> Path:
    cached, folder = keep_in / f"{events}-events", scratch / str(events)
    if not cached.exists():
        print(f"Building {cached}", file=sys.stderr)
        folder.mkdir()
        build(folder, events)
        folder.rename(cached)
    refresh_projections(cached)
    return cached


def commands(folder: Path, repeat: int) -> Iterator[tuple[str, list[str]]]:
    yield "`history`", ["history"]
    yield "`history --case`", ["history", SUITE, "--case", _CASE]
    yield "`blame` of the suite", ["blame", SUITE]
    yield "`blame` of a case", ["blame", SUITE, _CASE]
    yield "One edit of a case", ["case", "edit", SUITE, _CASE, "--value", f"expected=Edit {repeat}"]
    yield "One edit of a setting", ["evaluator", "configure", SUITE, "close", "--objective", f"distance<={repeat}.5"]
    for name, at in _sample_operations(folder):
        yield f"`case list --limit 50`, {name} `--at`", ["case", "list", SUITE, "--limit", "50", "--at", str(at)]


def _sample_operations(folder: Path) -> list[tuple[str, int]]:
    with Workspace(folder, search=False) as workspace:
        latest = workspace.history.latest()
    return [("early", 5), ("middle", latest * 5 // 8), ("late", latest - 5)]


# This program imports what the command needs, and then times the command from parsing its arguments to closing the
# log. Each timing gets a new process, so no cache survives from an earlier call.
_TIMING_PROGRAM = """
import importlib, json, sys, time
from evaltrail.cli.main import execute
for module in json.load(sys.stdin):
    try:
        importlib.import_module(module)
    except ImportError:  # a name that a library entered in sys.modules itself
        pass
began = time.perf_counter()
code = execute(sys.argv[1:])
json.dump([time.perf_counter() - began, list(sys.modules)], sys.stderr)
sys.exit(code)
"""


def time_without_start_up(folder: Path, arguments: Sequence[str], modules: list[str]) -> float:
    """Return a command's seconds without starting Python and importing `modules`. Add its imports to `modules`."""
    command = [sys.executable, "-P", "-c", _TIMING_PROGRAM, "-C", str(folder), *arguments]
    done = subprocess.run(command, input=json.dumps(modules), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{arguments} exited with {done.returncode}: {done.stderr}")
    seconds, modules[:] = json.loads(done.stderr.splitlines()[-1])
    return float(seconds)


def time_commands(long: Path, short: Path, repeats: int, only: Callable[[str], bool]) -> bool:
    modules: dict[str, list[str]] = {}
    times: dict[str, tuple[list[float], list[float], list[float]]] = {}
    for name, arguments in commands(short, 0):
        if only(name):
            time_without_start_up(short, arguments, modules.setdefault(name, []))
            times[name] = [], [], []
    for repeat in range(1, 2 * repeats, 2):
        rounds = zip(commands(long, repeat), commands(short, repeat), commands(long, repeat + 1), strict=True)
        for (name, on_long), (_, on_short), (_, again) in rounds:
            if only(name):
                times[name][0].append(time_without_start_up(long, on_long, modules[name]))
                times[name][1].append(time_without_start_up(short, on_short, modules[name]))
                times[name][2].append(measure([*EVALTRAIL, "-C", str(long), *again]).seconds)
    headers = ["Median (slowest)", "Beyond start-up", f"The same on {_SHORT_LOG_EVENTS:,} events", "Whole process"]
    print_table(headers, ([name, *map(median_and_slowest, columns)] for name, columns in times.items()))
    return all(statistics.median(beyond) < MAX_SECONDS for beyond, _, _ in times.values())


def time_deep_pages(folder: Path, repeats: int) -> bool:
    """Time the middle page of cases, which is furthest from both ends. Return True if it meets the goal."""
    times: dict[str, list[float]] = {}
    for name, at in _sample_operations(folder) * repeats:
        with Workspace(folder, search=False) as workspace:
            cases = workspace.cases
            began = time.perf_counter()
            if len(cases.page(SUITE, cases.count(SUITE, at=at) // 2, 50, at=at)) != 50:
                raise RuntimeError(f"The middle page at operation {at} is not full.")
            times.setdefault(name, []).append(time.perf_counter() - began)
    rows = ([f"The middle page of cases, {name} `at`", median_and_slowest(each)] for name, each in times.items())
    print_table(["Median (slowest)", "Python API"], rows)
    return all(statistics.median(each) < MAX_SECONDS for each in times.values())


def time_whole_log_commands(folder: Path, only: Callable[[str], bool]) -> bool:
    chosen = [each for each in (["verify"], ["rebuild"], ["backup", "copy.db"]) if only(each[0])]
    costs = {each[0]: measure([*EVALTRAIL, "-C", str(folder), *each]) for each in chosen}
    rows = ([f"`{name}`", f"{cost.seconds:.1f} s", f"{cost.peak_mb:.0f} MB"] for name, cost in costs.items())
    print_table(["Whole process", "Time", "Peak memory"], rows)
    return all(cost.peak_mb < MAX_MB for cost in costs.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="the minimum number of events in the log")
    parser.add_argument("--keep-in", type=Path, default=CACHE, help="the folder in which built logs are cached")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[""], help="measure only rows whose names contain one of these")
    parser.add_argument("--build", action="store_true", help="build the logs, and measure nothing")
    args = parser.parse_args()
    if args.events <= _SHORT_LOG_EVENTS:
        parser.error(f"--events must be more than {_SHORT_LOG_EVENTS}")
    if not args.build:
        # A child's peak memory starts from its parent's, so the building is left to another process.
        subprocess.run([sys.executable, *sys.argv, "--build"], check=True)
    args.keep_in.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.keep_in) as scratch:
        cached = [cached_log(args.keep_in, events, Path(scratch)) for events in (args.events, _SHORT_LOG_EVENTS)]
        if args.build:
            return
        long, short = (shutil.copytree(each, Path(scratch) / each.name) for each in cached)
        os.sync()
        with Workspace(long, search=False) as workspace:
            counts = f"{workspace.cases.count(SUITE):,} cases, {workspace.history.latest():,} operations"
        print(f"{counts}, {(long / '.evaltrail' / 'log.db').stat().st_size / 1e6:,.0f} MB\n")

        def only(name: str) -> bool:
            return any(word in name for word in args.only)

        quick = time_commands(long, short, args.repeats, only)
        print()
        quick &= time_deep_pages(long, args.repeats)
        print()
        small = time_whole_log_commands(long, only)
    if not (quick and small):
        sys.exit(f"Over a limit: {milliseconds(MAX_SECONDS)} beyond start-up, or {MAX_MB} MB.")


if __name__ == "__main__":
    main()
