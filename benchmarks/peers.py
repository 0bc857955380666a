"""Times evaltrail and pydantic-evals on the same work, as whole processes. Exits with 1 if a row misses its goal."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from big_project import CACHE
from markdown import print_table
from peers_jobs import count_passes, write_job
from processes import Cost, finish

PEER = "pydantic-evals==2.82.0"
HERE = Path(__file__).resolve().parent
MAX_MB = 250
DEFAULT_CONCURRENCY = 10
CALLS_AT_DEFAULT = 300
"""At the default concurrency, 2,000 calls take 40 s. This many take about as long as 2,000 do at 64."""


class Row(NamedTuple):
    workload: str
    goal: float | None
    """The minimum speed-up, which is the peer's wall time divided by evaltrail's."""
    cases: int = 0
    concurrency: int = 64
    calls_server: bool = False
    length_check: str | None = None
    """If set, the row runs a script that calls `evaluate`, with this sort of evaluator for the output's length."""
    max_rounds: int | None = None


ROWS = {
    "10k": Row("10,000 cases", 3, 10_000),
    "evaluate": Row("10,000 cases with `evaluate`", 3, 10_000, length_check="built-in"),
    "callable": Row("`evaluate` with a callable evaluator", None, 10_000, length_check="callable"),
    "100k": Row("100,000 cases", 3, 100_000),
    "64": Row("2,000 calls, 64 at a time", 1, 2000, 64, calls_server=True),
    "256": Row("2,000 calls, 256 at a time", 1.3, 2000, 256, calls_server=True),
    "help": Row("`--help`, against importing typer", 0.5),
}


class Environments(NamedTuple):
    """The `bin` folders of evaltrail's and the peer's virtual environments."""

    ours: Path
    theirs: Path


def install(folder: Path, *requirements: str) -> Path:
    """Install into a separate virtual environment, and return its `bin` folder.

    Each tool then has only its own dependencies, as it has for a user.
    """
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    # Both sides get the same openai. The peer gets no logfire, so it sends no telemetry.
    wanted = [*requirements, f"openai[aiohttp]=={version('openai')}"]
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *wanted], check=True)
    return folder / "bin"


@contextmanager
def server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "peers_server.py"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.terminate()


def sample_children(parent: psutil.Process, peaks: dict[int, int], ended: threading.Event) -> None:
    while not ended.wait(0.25):
        with suppress(psutil.Error):
            for child in parent.children(recursive=True):
                peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)


def time_command(command: Sequence[str], folder: Path) -> tuple[Cost, str]:
    """Return a command's cost and stdout. CPU time includes its children, and memory adds up each process's peak."""
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    peaks: dict[int, int] = {}
    ended = threading.Event()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=out, stderr=err)
        threading.Thread(target=sample_children, args=(psutil.Process(process.pid), peaks, ended)).start()
        try:
            cost = finish(process, began, check=False)
        finally:
            ended.set()
        out.seek(0)
        err.seek(0)
        if process.returncode not in (0, 1) or (process.returncode and not os.fstat(out.fileno()).st_size):
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{err.read()}")  # 1 is a failed gate
        return cost._replace(peak_mb=cost.peak_mb + sum(peaks.values()) / 1e6), out.read()


def run_both(row: Row, environments: Environments) -> tuple[Cost, Cost]:
    """Run a row's workload in a new project with evaltrail and then with the peer, and return both costs."""
    evaltrail = str(environments.ours / "evaltrail")
    python, peer = (str(bin_folder / "python") for bin_folder in environments)
    with tempfile.TemporaryDirectory() as name, server() if row.calls_server else nullcontext() as url:
        folder, concurrency = Path(name), str(row.concurrency)
        if not row.cases:
            ours, _ = time_command([evaltrail, "--help"], folder)
            theirs, _ = time_command([python, "-c", "import typer"], folder)
            return ours, theirs
        write_job(folder, row.cases, url)
        start = [evaltrail, "-C", name, "run", "start", "suite.yaml", "--concurrency", concurrency, "--json"]
        if row.length_check:
            start = [python, str(HERE / "peers_evaluate.py"), concurrency, row.length_check]
        ours, summary = time_command(start, folder)
        script = [str(HERE / "peers_pydantic.py"), concurrency, *filter(None, [url])]
        theirs, counts = time_command([peer, *script], folder)
    if (passes := count_passes(summary)) != json.loads(counts) or passes["cases"] != row.cases:
        sys.exit(f"{row.workload}: the results differ.\nevaltrail: {passes}\npeer: {counts}")
    return ours, theirs


def with_default_concurrency(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield each row, and after it the same work at the default concurrency, which has no goal for speed."""
    last_of_calls = next((row for row in reversed(rows) if row.calls_server), None)
    for row in rows:
        yield row
        default = row._replace(goal=None, concurrency=DEFAULT_CONCURRENCY)
        at_default = f"{DEFAULT_CONCURRENCY} at a time (the default)"
        if row is last_of_calls:
            yield default._replace(workload=f"{CALLS_AT_DEFAULT} calls, {at_default}", cases=CALLS_AT_DEFAULT)
        elif row.cases and not row.calls_server and row.concurrency != DEFAULT_CONCURRENCY:
            # A round of 100,000 cases takes two minutes.
            yield default._replace(workload=f"The same, {at_default}", max_rounds=1 if row.cases > 10_000 else None)


def compare(row: Row, environments: Environments, rounds: int) -> tuple[list[str], bool]:
    """Return a row's cells for the table, and whether it met its goal."""
    print(f"{row.workload}…", file=sys.stderr)
    run_both(row._replace(cases=min(row.cases, 20)), environments)  # A warm-up compiles the bytecode.
    rounds = min(rounds, row.max_rounds or rounds)
    costs = zip(*(run_both(row, environments) for _ in range(rounds if row.cases else 7 * rounds)), strict=True)
    ours, theirs = (Cost(*map(median, zip(*side, strict=True))) for side in costs)
    speed_up = theirs.seconds / ours.seconds
    met = speed_up >= (row.goal or 0) and ours.peak_mb < MAX_MB
    times = [f"{side.seconds:.2f} s ({side.cpu_seconds:.2f})" for side in (ours, theirs)]
    ratio = f"{speed_up:.2f} ({theirs.cpu_seconds / ours.cpu_seconds:.2f})"
    memory = [f"{side.peak_mb:,.0f} MB" if row.cases else "–" for side in (ours, theirs)]
    goal = (f"{row.goal:g}" if row.goal else "–") + ("" if met else " (missed)")
    return [row.workload, *times, ratio, goal, *memory], met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="how often each tool runs; medians are printed")
    parser.add_argument("--concurrency", type=int, help="both tools' concurrency in the rows that call no server")
    parser.add_argument("--keep", type=Path, default=CACHE, help="the folder that caches both virtual environments")
    args = parser.parse_args()
    if unknown := set(args.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}")
    rows = [ROWS[name] for name in args.rows or ROWS]
    if args.concurrency:
        rows = [row if row.calls_server else row._replace(concurrency=args.concurrency) for row in rows]
    cache = args.keep.absolute()
    environments = Environments(install(cache / "ours", "--editable", str(HERE.parent)), install(cache / "peer", PEER))
    results = [compare(row, environments, args.rounds) for row in with_default_concurrency(rows)]
    times, memory = ["evaltrail time", "pydantic-evals time"], ["evaltrail memory", "pydantic-evals memory"]
    print_table(["Workload", *times, "Speed-up", "Speed-up goal", *memory], (cells for cells, _ in results))
    print("\nTimes and speed-ups are for wall time, with CPU time in brackets.")
    return int(not all(met for _, met in results))


if __name__ == "__main__":
    sys.exit(main())
