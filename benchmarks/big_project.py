"""Builds a project with many cases and one run of them all. Building is slow, so the project is cached on disk."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

EVALTRAIL = [str(Path(sys.executable).with_name("evaltrail"))]
SUITE = "big"
CACHE = Path(tempfile.gettempdir()) / "evaltrail-benchmarks"
_EXPECTED = {"expected": "case.expected"}


def write_files(folder: Path, cases: int) -> None:
    """Write `suite.json` and `cases.jsonl`. The cases hold recorded outputs, and every tenth output is wrong."""
    with (folder / "cases.jsonl").open("w", encoding="utf-8") as file:
        for number in range(1, cases + 1):
            row = {
                "id": f"case-{number:06}",
                "question": f"I placed order {number} last week and have heard nothing since. When will it arrive?",
                "expected": f"Order {number} arrives in {number % 9 + 2} days.",
                "answer": f"Order {number} arrives in {number % 9 + 2} {'days' if number % 10 else 'weeks'}.",
            }
            print(json.dumps(row), file=file)
    suite = {
        "name": SUITE,
        "sources": [{"name": "cases", "path": "cases.jsonl", "key": "id"}],
        "targets": [{"name": "bot", "kind": "recorded", "inputs": {"output": "case.answer"}}],
        "evaluators": [
            {"name": "same", "kind": "string_match", "inputs": _EXPECTED},
            {"name": "close", "kind": "levenshtein", "inputs": _EXPECTED},
        ],
    }
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def run_suite(folder: Path) -> None:
    command = [*EVALTRAIL, "-C", str(folder), "run", "start", "suite.json", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    # The gate fails by design. A crash also exits with 1, but prints no summary.
    if result.returncode != 1 or not result.stdout:
        raise RuntimeError(f"The run exited with {result.returncode}: {result.stderr}")


def refresh_projections(folder: Path) -> None:
    """Open a cached log once, so that any outdated projections are rebuilt before the timing starts."""
    subprocess.run([*EVALTRAIL, "-C", folder, "suite", "list"], stdout=subprocess.DEVNULL, check=True)


def cached_project(cached: Path, build: Callable[[Path], None]) -> Path:
    """Return the folder `cached`. If it doesn't exist, `build` first makes a project in an empty folder."""
    if not cached.exists():
        print(f"Building {cached}", file=sys.stderr)
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            (folder := Path(scratch) / "project").mkdir()
            build(folder)
            folder.rename(cached)
    refresh_projections(cached)
    return cached


@contextmanager
def big_project(cache: Path = CACHE, cases: int = 100_000) -> Iterator[Path]:
    """Yield a temporary copy of the cached project, which the caller may change."""

    def build(folder: Path) -> None:
        write_files(folder, cases)
        run_suite(folder)

    cached = cached_project(cache.resolve() / str(cases), build)
    with tempfile.TemporaryDirectory(dir=cached.parent, ignore_cleanup_errors=True) as scratch:
        shutil.copytree(cached, folder := Path(scratch) / "project")
        os.sync()
        yield folder
