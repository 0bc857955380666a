"""Times the TUI's keys on a suite of 100,000 cases and its run, and prints the table in benchmarks/README.md."""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

from big_project import CACHE, EVALTRAIL, SUITE, big_project
from markdown import median_and_slowest, milliseconds, print_table
from processes import measure
from terminal import Terminal

_REPEATS = 7
_PAGE_DOWN, _ENTER, _ESCAPE = "\x1b[6~", "\r", "\x1b[27u"
_BARE_IMPORTS = "import textual.app, sqlite_utils; from pydantic import BaseModel"
Times = defaultdict[str, list[float]]


def cursor_position(text: str) -> tuple[int, int]:
    """Read the cursor's row and the number of rows from the list's border."""
    found = re.search(r"([\d,]+) of ([\d,]+) ─", text)
    return (int(found[1].replace(",", "")), int(found[2].replace(",", ""))) if found else (0, 0)


def selected_row(text: str) -> str | None:
    """Return the case and iteration under the cursor, or None until the preview shows the same ones."""
    if not (found := re.search(r"▌[^\n]*?(case-\d+)(?: +(\d+) )?", text)):
        return None
    case, iteration = found[1], found[2] or "1"
    previewed = re.search(r"· iteration (\d+)", text)
    in_preview = f"─ {case} ─" in text and iteration == (previewed[1] if previewed else "1")
    return f"{case} {iteration}" if in_preview else None


def trial_is_open(text: str) -> bool:
    """True if a trial has replaced the run's summary on the screen, and the footer shows the trial's keys."""
    return "─ run " not in text and "] next" in text and bool(selected_row(text))


def tab_key(text: str, title: str) -> str:
    return str(re.findall(rf"(\d) {title}", text)[0])


def move(terminal: Terminal, key: str, arrived: Callable[[int], bool] = bool) -> float:
    terminal.until(selected_row)  # a live run may have left the screen between two paints
    before = selected_row(terminal.text)
    return terminal.press(
        key, lambda text: selected_row(text) not in (None, before) and arrived(cursor_position(text)[0])
    )


def browse(terminal: Terminal, times: Times, what: str) -> None:
    for _ in range(_REPEATS):
        times[f"{what}: next row"].append(move(terminal, "j"))
        times[f"{what}: next page"].append(move(terminal, _PAGE_DOWN))
        rows = cursor_position(terminal.text)[1]
        times[f"{what}: `G`"].append(move(terminal, "G", rows.__le__))
        move(terminal, "g")


def time_actions(folder: Path, *, live: bool) -> tuple[Times, float]:
    """Browse the cases and the latest run. Return the times of each action, and the peak memory in MB."""
    times: Times = defaultdict(list)
    with Terminal(EVALTRAIL, folder) as terminal:
        terminal.until("1 of 1")
        times["Open the suite"].append(terminal.press(_ENTER, selected_row))
        browse(terminal, times, "Cases")
        terminal.press("/", "COLUMN=VALUE")
        times["Cases: filter"].append(
            terminal.press("order 9999" + _ENTER, lambda text: cursor_position(text)[1] == 11)
        )
        terminal.press(tab_key(terminal.text, "Runs"), "data file")
        times["Open the run"].append(terminal.press(_ENTER, lambda text: "─ trials" in text and selected_row(text)))
        browse(terminal, times, "Trials")
        for _ in range(_REPEATS):
            move(terminal, "j")
            times["Open a trial"].append(terminal.press(_ENTER, trial_is_open))
            terminal.press(_ESCAPE, lambda text: "o outcome" in text and "─ run " in text)
        if ("▶ running" in terminal.text) != live:
            raise RuntimeError(f"The run should {'' if live else 'not '}be going:\n{terminal.text}")
        return times, terminal.quit("q").peak_mb


def time_actions_during_run(folder: Path) -> tuple[Times, float]:
    """Browse while a run writes as fast as it can. The run has ten iterations so that it outlasts the browsing."""
    command = [*EVALTRAIL, "run", "start", SUITE, "--iterations", "10"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            with Terminal(EVALTRAIL, folder) as terminal:
                terminal.until("1 of 1")
                terminal.press(_ENTER, lambda text: re.search(r"▶ run 2 .* \d+,\d+/", text))
            return time_actions(folder, live=True)
        finally:
            run.kill()


def first_paint(folder: Path) -> float:
    with Terminal(EVALTRAIL, folder) as terminal:
        return terminal.until(lambda text: "1 of 1" in text and "90.0%" in text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CACHE, help="the folder in which the project is cached")
    with big_project(parser.parse_args().folder) as folder:
        starts = [(measure([sys.executable, "-c", _BARE_IMPORTS]).seconds, first_paint(folder)) for _ in range(5)]
        idle, idle_mb = time_actions(folder, live=False)
        live, live_mb = time_actions_during_run(folder)
    bare, paint = map(median, zip(*starts, strict=True))
    rows = [
        ["First paint", f"{milliseconds(paint)}, {paint / bare:.1f} × the bare imports' {milliseconds(bare)}", "–"],
        *([name, median_and_slowest(idle[name]), median_and_slowest(live[name])] for name in idle),
        ["Peak memory", f"{idle_mb:.0f} MB", f"{live_mb:.0f} MB"],
    ]
    print_table(["", "At rest", "During a live run"], rows)


if __name__ == "__main__":
    main()
