"""A project with many cases and one run of them all. It is built once and kept, since that takes a while."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

EVALTRAIL = [str(Path(sys.executable).with_name("evaltrail"))]
SUITE = "big"
KEPT = Path(tempfile.gettempdir()) / "evaltrail-benchmarks"
_EXPECTED = {"expected": "case.expected"}


def write_files(folder: Path, cases: int) -> None:
    """`suite.json` and its `cases.jsonl`, with recorded outputs of which every tenth is wrong."""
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
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    # The gate fails by design, which exits with 1 as a crash does.
    if ran.returncode != 1 or not ran.stdout:
        raise RuntimeError(f"The run exited with {ran.returncode}: {ran.stderr}")


def refresh_projections(folder: Path) -> None:
    """Those that a newer version must rebuild are rebuilt here, once, and not while the clock runs."""
    subprocess.run([*EVALTRAIL, "-C", folder, "suite", "list"], stdout=subprocess.DEVNULL, check=True)


@contextmanager
def big_project(keep_in: Path = KEPT, cases: int = 100_000) -> Iterator[Path]:
    """A copy of the project, which the caller may change."""
    kept = keep_in.resolve() / str(cases)
    keep_in.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent, ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch) / "project"
        if not kept.exists():
            print(f"Building {kept}", file=sys.stderr)
            folder.mkdir()
            write_files(folder, cases)
            run_suite(folder)
            folder.rename(kept)
        refresh_projections(kept)
        shutil.copytree(kept, folder)
        os.sync()
        yield folder
