"""evaltrail and pydantic-evals side by side, as whole processes. It exits with 1 where a row misses its goal."""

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
from big_project import KEPT
from markdown import print_table
from peers_jobs import passes_in, write_job

PEER = "pydantic-evals==2.82.0"
HERE = Path(__file__).resolve().parent
MAX_MB = 250


class Row(NamedTuple):
    work: str
    goal: float
    """The least that the other side's time over ours may be."""
    cases: int = 0
    concurrency: int = 64
    calls_server: bool = False


ROWS = {
    "10k": Row("10,000 cases", 3, 10_000),
    "100k": Row("100,000 cases", 5, 100_000),
    "64": Row("2,000 calls, 64 at a time", 1, 2000, 64, calls_server=True),
    "256": Row("2,000 calls, 256 at a time", 1.3, 2000, 256, calls_server=True),
    "help": Row("`--help`, against importing typer", 0.5),
}


class Taken(NamedTuple):
    wall: float
    cpu: float
    mb: float


class Sides(NamedTuple):
    """The `bin` folders of two virtual environments."""

    ours: Path
    theirs: Path


def installed(folder: Path, *requirements: str) -> Path:
    """Without this project's tools: sqlite-utils, for one, imports numpy and pandas wherever it finds them."""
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


def note_children(parent: psutil.Process, peaks: dict[int, int], ended: threading.Event) -> None:
    while not ended.wait(0.25):
        with suppress(psutil.Error):
            for child in parent.children(recursive=True):
                peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)


def timed(command: Sequence[str], folder: Path) -> tuple[Taken, str]:
    """With what it printed. CPU time covers the children that it waited for; memory is the sum of each one's peak."""
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    peaks: dict[int, int] = {}
    ended = threading.Event()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=out, stderr=err)
        threading.Thread(target=note_children, args=(psutil.Process(process.pid), peaks, ended)).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
        finally:
            ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in (0, 1) or (process.returncode and not os.fstat(out.fileno()).st_size):
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{err.read()}")  # 1 is a failed gate
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) + sum(peaks.values())
        return Taken(wall, usage.ru_utime + usage.ru_stime, peak / 1e6), out.read()


def both(row: Row, sides: Sides) -> tuple[Taken, Taken]:
    """Ours, then theirs, in a new project."""
    evaltrail, python, peer = str(sides.ours / "evaltrail"), str(sides.ours / "python"), str(sides.theirs / "python")
    with tempfile.TemporaryDirectory() as name, server() if row.calls_server else nullcontext() as url:
        folder, concurrency = Path(name), str(row.concurrency)
        if not row.cases:
            return timed([evaltrail, "--help"], folder)[0], timed([python, "-c", "import typer"], folder)[0]
        write_job(folder, row.cases, url)
        start = ["-C", name, "run", "start", "suite.yaml", "--concurrency", concurrency, "--json"]
        ours, summary = timed([evaltrail, *start], folder)
        theirs, counts = timed([peer, str(HERE / "peers_pydantic.py"), concurrency, *filter(None, [url])], folder)
    if (passes := passes_in(summary)) != json.loads(counts) or passes["cases"] != row.cases:
        sys.exit(f"{row.work}: the results differ.\nevaltrail: {passes}\npeer: {counts}")
    return ours, theirs


def compare(row: Row, sides: Sides, rounds: int) -> tuple[list[str], bool]:
    print(f"{row.work}…", file=sys.stderr)
    both(row._replace(cases=min(row.cases, 20)), sides)  # so that neither side is timed compiling its bytecode
    taken = zip(*(both(row, sides) for _ in range(rounds if row.cases else 7 * rounds)), strict=True)
    ours, theirs = (Taken(*map(median, zip(*side, strict=True))) for side in taken)
    met = theirs.wall / ours.wall >= row.goal and ours.mb < MAX_MB
    cells = [f"{side.wall:.2f} s ({side.cpu:.2f})" for side in (ours, theirs)]
    ratio = f"{theirs.wall / ours.wall:.2f} ({theirs.cpu / ours.cpu:.2f})"
    memory = f"{ours.mb:,.0f} MB, {theirs.mb:,.0f} MB" if row.cases else "–"
    return [row.work, *cells, ratio, f"{row.goal:g}" + ("" if met else ", missed"), memory], met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="times that each side runs; medians are printed")
    parser.add_argument("--concurrency", type=int, help="for both sides, in the rows that call no server")
    parser.add_argument("--keep", type=Path, default=KEPT, help="where both sides' virtual environments are kept")
    asked = parser.parse_args()
    if strange := set(asked.rows) - ROWS.keys():
        parser.error(f"there is no row {min(strange)}")
    rows = [ROWS[name] for name in asked.rows or ROWS]
    if asked.concurrency:
        rows = [row if row.calls_server else row._replace(concurrency=asked.concurrency) for row in rows]
    kept = asked.keep.absolute()
    sides = Sides(installed(kept / "ours", "--editable", str(HERE.parent)), installed(kept / "peer", PEER))
    results = [compare(row, sides, asked.rounds) for row in rows]
    headers = ["Work", "evaltrail: wall (CPU)", "Peer: wall (CPU)", "Times its speed", "Goal", "Memory: ours, its"]
    print_table(headers, (cells for cells, _ in results))
    return int(not all(met for _, met in results))


if __name__ == "__main__":
    sys.exit(main())
