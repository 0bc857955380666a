"""Kills runs at seeded moments, verifies the log after each kill, and counts what the target was asked twice.

    python benchmarks/kills.py [--kills 200] [--seed 1] [--cases 300]

Exits with 1 if any guarantee is broken.
"""

import argparse
import fcntl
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

CONCURRENCY, KILLS_A_RUN = 8, 10
SIGNALS = [signal.SIGKILL] * 8 + [signal.SIGTERM, signal.SIGINT]
_EARLY = 0.2
"""The share of kills that are timed from the process's start, so as to fall while it takes the run over."""
_PATIENCE = 60
# Importing takes longer than all else here, and nothing can be lost during it. So each process is forked after that.
_FORKS = multiprocessing.get_context("forkserver")
_PRELOADED = [
    "cli.main",
    "cli.run.commands",
    "cli.run.summary",
    "engine.api.runs",
    "engine.runner.launch.resume",
    "engine.api.workspace",
]

# Each worker holds a lock, which is free only once all of them are gone.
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
    before_a_call: int = 0
    runs: int = 0
    unverified: int = 0
    survivors: int = 0
    missing: int = 0
    doubled: int = 0
    repeated: int = 0
    most_repeated: int = 0


def _command(folder: Path, arguments: list[str]) -> None:
    # A shell starts a background job with Ctrl+C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (folder / "said").open("w") as said, redirect_stdout(said), redirect_stderr(said):
        sys.exit(execute(["-C", str(folder), "run", *arguments]))


class Ordeal:
    """One run, in a project of its own."""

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

    def kill(self, chance: random.Random, found: Findings) -> bool:
        """False where the run was over before its moment came."""
        early, moment, number = chance.random() < _EARLY, chance.random(), chance.choice(SIGNALS)
        before, lost = len(self._calls()), self._lost()
        process, began = self._launch(), time.monotonic()
        if early and self._startup:
            time.sleep(self._startup * (0.3 + 0.7 * moment))
        else:
            wanted = before + 1 + int(moment * self._cases / KILLS_A_RUN)
            while (made := len(self._calls())) < wanted and process.is_alive():
                if time.monotonic() > began + _PATIENCE:
                    process.kill()
                    raise RuntimeError("The run stands still.")
                if made == before:
                    self._startup = time.monotonic() - began
                time.sleep(0.003)
        if process.pid and process.is_alive():
            os.kill(process.pid, number)
        process.join()
        if process.exitcode == 0:
            return False
        if process.exitcode not in (-number, 130):
            raise RuntimeError(f"The run exited with {process.exitcode}: {(self._folder / 'said').read_text()}")
        found.kills[number.name] += 1
        found.survivors += not self._workers_end()
        found.before_a_call += len(self._calls()) == before
        found.unverified += not self._workspace.verify().ok
        found.most_repeated = max(found.most_repeated, self._lost() - lost)
        return True

    def finish(self, found: Findings) -> None:
        self._launch().join()
        calls, trials = Counter(self._calls()), list(self._workspace.trials.list(1))
        passed = {int(trial.case) for trial in trials if trial.outcome == "passed"}
        found.runs += 1
        found.unverified += not self._workspace.verify().ok
        found.missing += self._cases - len(passed & calls.keys())
        found.doubled += sum(self._stored(type, "count(*) - count(distinct {})") for type in ("Executed", "Scored"))
        found.repeated += calls.total() - len(calls)

    def _launch(self) -> BaseProcess:
        how = ["resume", "1"] if self._workspace.runs.count() else ["start", "s", "--concurrency", str(CONCURRENCY)]
        process = _FORKS.Process(target=_command, args=(self._folder, how))
        process.start()
        return process

    def _calls(self) -> list[int]:
        return list(map(int, (self._folder / "calls").read_bytes().split()))

    def _lost(self) -> int:
        """Calls that the target saw, and whose output the log lacks."""
        return len(self._calls()) - self._stored("Executed", "count({})")

    def _stored(self, type: str, figure: str) -> int:
        """From the events themselves, since the table of trials could not hold one twice."""
        figure = figure.format("json_extract(permanent, '$.case')")
        with closing(sqlite3.connect(self._folder / ".evaltrail/log.db")) as db:
            return int(db.execute(f"select {figure} from events where type = ?", (f"Trial{type}",)).fetchone()[0])

    def _workers_end(self) -> bool:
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
    parser.add_argument("--cases", type=int, default=300, help="in each run; thousands bring in its scribe")
    arguments = parser.parse_args()
    _FORKS.set_forkserver_preload([f"evaltrail.{name}" for name in _PRELOADED])
    chance, found = random.Random(arguments.seed), Findings()
    while left := arguments.kills - found.kills.total():
        with tempfile.TemporaryDirectory() as folder:
            ordeal = Ordeal(Path(folder), arguments.cases)
            for _ in range(min(left, KILLS_A_RUN)):
                if not ordeal.kill(chance, found):
                    break
            ordeal.finish(found)
        print(f"{found.kills.total()} kills", file=sys.stderr)
    rows = {
        "Kills": ", ".join(f"{count} {name}" for name, count in found.kills.most_common()),
        "Of those, before the process's first call": found.before_a_call,
        "Trials": f"{found.runs * arguments.cases:,}",
        "Logs that failed `verify`": found.unverified,
        "Trials missing": found.missing,
        "Trials doubled": found.doubled,
        "Kills that a worker outlived by 5 s": found.survivors,
        "Calls repeated, in all": f"{found.repeated:,}",
        f"Calls repeated, most for one kill (limit {2 * CONCURRENCY})": found.most_repeated,
    }
    print_table(["Measure", "Result"], [(name, str(value)) for name, value in rows.items()])
    faults = found.unverified, found.missing, found.doubled, found.survivors, found.most_repeated > 2 * CONCURRENCY
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
