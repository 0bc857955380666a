"""Measures the CPU time of a TUI that nobody touches, and how soon it shows changes. Exits with 1 on a missed goal."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from big_project import EVALTRAIL, SUITE, run_suite, write_files
from markdown import milliseconds, print_table
from terminal import Terminal

from evaltrail.engine import Workspace

MAX_PERCENT = 1
MAX_DELAY_SECONDS = 0.5
CASES = 1000
_SETTLE_SECONDS = 1.5
_CHANGES = 5
_ENTER, _ESCAPE = "\r", "\x1b[27u"
_SCREENS = [
    ("The list of suites", "", "─ suites ─"),
    ("Cases", _ENTER, "─ cases"),
    ("Setup", "2", "─ setup ─"),
    ("Compare", "4", "─ why it moved ─"),
    ("History", "5", "─ history ─"),
    ("Trend", "6", "whole runs ─"),
    ("Runs", "3", "─ runs ─"),
    ("A finished run", _ENTER, "─ trials"),
    ("The form that adds a case", _ESCAPE + "1a", "a message for the history"),
]
"""Each screen's name, the keys that lead to it from the one before, and a text that it shows."""


def idle_percent(terminal: Terminal, seconds: float) -> float:
    """Return the share of one core that the process uses while no key is pressed."""
    terminal.drain(_SETTLE_SECONDS)
    process = psutil.Process(terminal.process.pid)
    process.cpu_percent()
    terminal.drain(seconds)
    return float(process.cpu_percent())


def slowest_change(terminal: Terminal, change: Callable[[int], Callable[[str], bool]]) -> float:
    """Return the longest time that any of several changes took to show. `change` returns a test of the screen."""
    delays = []
    for number in range(_CHANGES):
        terminal.drain(1)
        time.sleep(0.2 * number / _CHANGES)  # The changes fall at different times between two polls.
        shows = change(number)
        terminal.send()
        delays.append(terminal.until(shows))
    return max(delays)


def toggle_file(file: Path, original: str, number: int) -> Callable[[str], bool]:
    changed = number % 2 == 0
    file.write_text(original.replace('"close"', '"near"') if changed else original)
    return lambda text: (f"{file.name} changed" in text) == changed


def toggle_archived(workspace: Workspace, number: int) -> Callable[[str], bool]:
    archived = number % 2 == 0
    (workspace.suites.archive if archived else workspace.suites.restore)(SUITE)
    return lambda text: ("archived" in text.partition("\n")[0]) == archived


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="how long each screen is left alone")
    seconds = parser.parse_args().seconds
    percents = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, CASES)
        run_suite(folder)
        run_suite(folder)
        with Terminal(EVALTRAIL, folder) as terminal, Workspace(folder) as workspace:
            for title, keys, shows in _SCREENS:
                terminal.send(keys)
                terminal.until(shows)
                percents[title] = idle_percent(terminal, seconds)
            terminal.press(_ESCAPE, lambda text: _SCREENS[-1][2] not in text)
            file = folder / "suite.json"
            delays = {
                "An edit of the suite file": slowest_change(terminal, partial(toggle_file, file, file.read_text())),
                "An edit by another process": slowest_change(terminal, partial(toggle_archived, workspace)),
            }
    print_table(["Screen", "Share of a core"], ([title, f"{each:.1f}%"] for title, each in percents.items()))
    print()
    print_table(["Change", "Slowest time to show"], ([title, milliseconds(each)] for title, each in delays.items()))
    return int(max(percents.values()) >= MAX_PERCENT or max(delays.values()) > MAX_DELAY_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
