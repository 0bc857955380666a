"""Runs a suite whose Python file is slow to import, and counts imports and workers. Exits with 1 on a missed goal."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from big_project import EVALTRAIL
from markdown import print_table

CASES = 100
CRASHING = (25, 75)
EVALUATORS = ("is_text", "is_short", "is_upper")
MAX_IMPORT_TIMES = 1.25
MAX_ALIVE = 3
_BOT = """\
import os, pathlib, psutil, time

with open("started", "a") as started:
    print(os.getpid(), file=started)
with open("alive", "a") as alive:
    print(sum(psutil.pid_exists(int(pid)) for pid in pathlib.Path("started").read_text().split()), file=alive)
while time.process_time() < SECONDS:
    sum(range(10_000))

def answer(question):
    time.sleep(0.1)
    return os._exit(3) if question == "crash" else question.upper()

def is_text(actual): return isinstance(actual, str)
def is_short(actual): return len(actual) < 20
def is_upper(actual): return actual.isupper()
"""


class Outcome(NamedTuple):
    seconds: float
    imports: int
    most_alive: int


def function(name: str) -> dict[str, object]:
    return {"name": name, "kind": "python", "options": {"function": f"bot.py:{name}"}}


def run(import_seconds: float, crashing: tuple[int, ...]) -> Outcome:
    """Run the suite in a new project, and stop unless the cases that crash are exactly those that don't pass."""
    questions = {str(number): "crash" if number in crashing else "hello" for number in range(CASES)}
    suite = {
        "name": "slow",
        "cases": [{"name": name, "values": {"question": question}} for name, question in questions.items()],
        "targets": [function("answer")],
        "evaluators": list(map(function, EVALUATORS)),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bot.py").write_text(_BOT.replace("SECONDS", str(import_seconds)))
        (folder / "suite.json").write_text(json.dumps(suite))
        runs = [*EVALTRAIL, "-C", name, "run"]
        began = time.perf_counter()
        started = subprocess.run([*runs, "start", "suite.json"], capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if started.returncode != bool(crashing):
            sys.exit(f"The run exited with {started.returncode}:\n{started.stderr}")
        subprocess.run([*runs, "export", "-o", folder / "out.jsonl"], capture_output=True, check=True)
        trials = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
        outcomes = {trial["case"]: trial["outcome"] for trial in trials}
        alive = [int(count) for count in (folder / "alive").read_text().split()]
    if outcomes != {name: "error" if question == "crash" else "passed" for name, question in questions.items()}:
        sys.exit(f"The outcomes are wrong: {outcomes}")
    return Outcome(seconds, len(alive), max(alive))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="the CPU time that importing the file takes")
    seconds = parser.parse_args().seconds
    quick, slow, crashes = run(0, ()), run(seconds, ()), run(seconds, CRASHING)
    waited = (slow.seconds - quick.seconds) / seconds
    rows = [
        ("An instant import", quick, "–", True),
        (f"An import of {seconds:g} s", slow, f"the time of one import: {waited:.2f}", waited <= MAX_IMPORT_TIMES),
        ("The same, with two crashes", crashes, f"at most {MAX_ALIVE} alive", crashes.most_alive <= MAX_ALIVE),
    ]
    print_table(
        ["Run", "Time", "Imports", "Most workers alive", "Goal"],
        (
            [
                title,
                f"{each.seconds:.1f} s",
                str(each.imports),
                str(each.most_alive),
                goal + ("" if met else " (missed)"),
            ]
            for title, each, goal, met in rows
        ),
    )
    return int(not all(met for *_, met in rows))


if __name__ == "__main__":
    sys.exit(main())
