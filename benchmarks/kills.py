"""Kills runs at seeded moments, verifies the log after each kill, and counts the target's repeated calls.

    python benchmarks/kills.py [--kills 200] [--seed 1] [--cases 300]

It exits with 1 if any guarantee is broken.
"""

import argparse
import fcntl
import importlib
import json
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path

from markdown import print_table

from evaltrail.cli.main import execute
from evaltrail.engine import Workspace

CONCURRENCY, KILLS_PER_RUN = 8, 10
SIGNALS = [signal.SIGKILL] * 8 + [signal.SIGTERM, signal.SIGINT]
_EARLY_SHARE = 0.2
"""The share of kills that are sent during start-up, while the process takes over the run."""
_TIMEOUT_SECONDS = 60
# Imports take most of the time, and a kill during them can lose nothing, so each process is forked after them.
_FORKS = multiprocessing.get_context("forkserver")
_PRELOADED = [
    "cli.main",
    "cli.run.launch",
    "engine.calls.targets.python_calls",
    "engine.api.runs",
    "engine.runner.launch.resume",
    "engine.api.workspace",
]

# Every worker holds a shared lock on the file `alive`, so the lock is free only once all workers have exited.
TARGET = """
import fcntl, os, time
alive = open("alive", "a")
fcntl.flock(alive, fcntl.LOCK_SH)
record = os.open("calls", os.O_WRONLY | os.O_APPEND)

def answer(n):
    os.write(record, b"%d\\n" % n)
    time.sleep(0.002 * (n % 16))
    return str(n)

def check(actual):
    return actual.isdigit()
"""


@dataclass
class Findings:
    kills: Counter[str] = field(default_factory=Counter)
    before_first_call: int = 0
    runs: int = 0
    unverified: int = 0
    survivors: int = 0
    missing: int = 0
    duplicated: int = 0
    repeated: int = 0
    most_repeated: int = 0


def _run_command(folder: Path, arguments: list[str]) -> None:
    # A shell starts a background job with Ctrl+C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (folder / "output").open("w") as output, redirect_stdout(output), redirect_stderr(output):
        sys.exit(execute(["-C", str(folder), "run", *arguments]))


class KilledRun:
    """A run in its own project, which is killed and resumed repeatedly."""

    def __init__(self, folder: Path, cases: int) -> None:
        self._folder, self._cases = folder, cases
        (folder / "bot.py").write_text(TARGET)
        (folder / "calls").touch()
        (folder / "alive").touch()
        suite = {
            "name": "s",
            "cases": [{"name": str(n), "values": {"n": n, "expected": str(n)}} for n in range(cases)],
            "targets": [{"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}}],
            # A Python evaluator puts a trial's scores in a later commit than its output, so kills fall between them.
            "evaluators": [
                {"name": "same", "kind": "string_match", "inputs": {"expected": "case.expected"}},
                {"name": "digits", "kind": "python", "options": {"function": "bot.py:check"}},
            ],
        }
        (folder / "suite.json").write_text(json.dumps(suite))
        self._workspace = Workspace(folder, search=False)
        self._workspace.suites.apply("suite.json")
        self._startup = 0.0

    def kill(self, rng: random.Random, found: Findings) -> bool:
        """Start or resume the run, and send it a signal. Return False if the run completed before the signal."""
        early, moment, number = rng.random() < _EARLY_SHARE, rng.random(), rng.choice(SIGNALS)
        before, lost = len(self._calls()), self._lost_calls()
        process, began = self._launch(), time.monotonic()
        if early and self._startup:
            time.sleep(self._startup * (0.3 + 0.7 * moment))
        else:
            wanted = before + 1 + int(moment * self._cases / KILLS_PER_RUN)
            while (made := len(self._calls())) < wanted and process.is_alive():
                if time.monotonic() > began + _TIMEOUT_SECONDS:
                    process.kill()
                    raise RuntimeError("The run is making no progress.")
                if made == before:
                    self._startup = time.monotonic() - began
                time.sleep(0.003)
        if process.pid and process.is_alive():
            os.kill(process.pid, number)
        process.join()
        if process.exitcode == 0:
            return False
        if process.exitcode not in (-number, 130):
            raise RuntimeError(f"The run exited with {process.exitcode}: {(self._folder / 'output').read_text()}")
        found.kills[number.name] += 1
        found.survivors += not self._wait_for_workers()
        found.before_first_call += len(self._calls()) == before
        found.unverified += not self._workspace.verify().ok
        found.most_repeated = max(found.most_repeated, self._lost_calls() - lost)
        return True

    def finish(self, found: Findings) -> None:
        self._launch().join()
        calls, trials = Counter(self._calls()), list(self._workspace.trials.list(1))
        passed = {int(trial.case) for trial in trials if trial.outcome == "passed"}
        found.runs += 1
        found.unverified += not self._workspace.verify().ok
        found.missing += self._cases - len(passed & calls.keys())
        for event_type in ("TrialExecuted", "TrialScored"):
            found.duplicated += self._aggregate(event_type, "count(*) - count(distinct {})")
        found.repeated += calls.total() - len(calls)

    def _launch(self) -> BaseProcess:
        start = ["start", "s", "--concurrency", str(CONCURRENCY)]
        arguments = ["resume", "1"] if self._workspace.runs.count() else start
        process = _FORKS.Process(target=_run_command, args=(self._folder, arguments))
        process.start()
        return process

    def _calls(self) -> list[int]:
        return list(map(int, (self._folder / "calls").read_bytes().split()))

    def _lost_calls(self) -> int:
        """Count the calls that reached the target but whose outputs are not in the log."""
        return len(self._calls()) - self._aggregate("TrialExecuted", "count({})")

    def _aggregate(self, event_type: str, aggregate: str) -> int:
        """Aggregate the case ids of one type of trial event. The `trials` table would hide duplicates."""
        aggregate = aggregate.format("json_extract(permanent, '$.case')")
        with closing(sqlite3.connect(self._folder / ".evaltrail/log.db")) as db:
            return int(db.execute(f"select {aggregate} from events where type = ?", (event_type,)).fetchone()[0])

    def _wait_for_workers(self) -> bool:
        deadline = time.monotonic() + 5
        with (self._folder / "alive").open() as alive:
            while time.monotonic() < deadline:
                try:
                    fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                except BlockingIOError:
                    time.sleep(0.005)
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=300, help="cases per run; thousands start a writer process")
    arguments = parser.parse_args()
    # The fork server ignores a module that it can't import, so importing them here makes a wrong name an error.
    _FORKS.set_forkserver_preload([importlib.import_module(f"evaltrail.{name}").__name__ for name in _PRELOADED])
    rng, found = random.Random(arguments.seed), Findings()
    while left := arguments.kills - found.kills.total():
        with tempfile.TemporaryDirectory() as folder:
            run = KilledRun(Path(folder), arguments.cases)
            for _ in range(min(left, KILLS_PER_RUN)):
                if not run.kill(rng, found):
                    break
            run.finish(found)
        print(f"{found.kills.total()} kills", file=sys.stderr)
    rows = {
        "Signals sent": ", ".join(f"{count} {name}" for name, count in found.kills.most_common()),
        "Signals sent before the process's first call": found.before_first_call,
        "Trials": f"{found.runs * arguments.cases:,}",
        "Logs that failed `verify`": found.unverified,
        "Missing trials": found.missing,
        "Duplicated trials": found.duplicated,
        "Kills that left a worker alive after 5 s": found.survivors,
        "Repeated calls in total": f"{found.repeated:,}",
        f"Most repeated calls after one kill ({2 * CONCURRENCY} are allowed)": found.most_repeated,
    }
    print_table(["Measure", "Result"], [(name, str(value)) for name, value in rows.items()])
    faults = found.unverified, found.missing, found.duplicated, found.survivors, found.most_repeated > 2 * CONCURRENCY
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
