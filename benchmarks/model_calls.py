"""Times a run of `chat` calls against the time that the model itself needs. Exits with 1 on a missed goal."""

import argparse
import sys
import tempfile
from pathlib import Path

from big_project import EVALTRAIL
from markdown import print_table
from peers import DEFAULT_CONCURRENCY, server, time_command
from peers_jobs import count_passes, write_job
from peers_server import DELAY
from processes import Cost

GOAL = 1.15


def run(calls: int, concurrency: int) -> Cost:
    with tempfile.TemporaryDirectory() as name, server() as url:
        write_job(Path(name), calls, url)
        command = [*EVALTRAIL, "-C", name, "run", "start", "suite.yaml", "--concurrency", str(concurrency), "--json"]
        cost, summary = time_command(command, Path(name))
    passes = count_passes(summary)
    # Every tenth case expects another answer than the server's.
    if (passes["cases"], passes["same"]) != (calls, calls - len(range(0, calls, 10))):
        sys.exit(f"The results are wrong: {passes}")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000, help="the number of calls at a concurrency of 64")
    calls = parser.parse_args().calls
    run(20, 64)  # A warm-up compiles the bytecode.
    rows, ratios = [], []
    for count, concurrency in ((calls, 64), (calls * 15 // 100, DEFAULT_CONCURRENCY)):
        cost, least = run(count, concurrency), count * DELAY / concurrency
        ratios.append(ratio := cost.seconds / least)
        times = [f"{least:.2f} s", f"{cost.seconds:.2f} s", f"{ratio:.2f}", f"{cost.cpu_seconds:.1f} s"]
        rows.append([f"{count:,} calls, {concurrency} at a time", *times])
    print_table(["Workload", "The model's time", "evaltrail's time", "Ratio", "evaltrail's CPU time"], rows)
    return int(ratios[0] > GOAL)


if __name__ == "__main__":
    sys.exit(main())
