"""Measures how much a run of RAG cases adds to the log, and the size and memory of a `--reuse` run after it."""

import argparse
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from big_project import EVALTRAIL
from log_size_server import prose
from markdown import print_table
from processes import Cost, finish, measure

MAX_BYTES_PER_CASE, MAX_REUSED_BYTES_PER_CASE = 13_000, 9_000
MAX_MORE_MB = 25
"""A small suite fills neither SQLite's page cache of 16 MB nor a page of cases. Nothing else may take more memory."""
_CONTEXT_SIZE, _PASSAGES = 20_000, 10
_SYSTEM = "You answer customers' questions from the context alone. If it has no answer, say so and stop. " * 5


class Measured(NamedTuple):
    growth: int
    cost: Cost


def write_files(folder: Path, cases: int, port: int, *, passages: bool) -> None:
    rng = random.Random(0)
    with (folder / "cases.jsonl").open("w", encoding="utf-8") as file:
        for number in range(cases):
            parts = [prose(rng, _CONTEXT_SIZE // _PASSAGES) for _ in range(_PASSAGES)]
            row = {"id": number, "question": prose(rng, 100), "context": parts if passages else "".join(parts)}
            print(json.dumps(row), file=file)
    judge = {"connection": "mock", "model": "judge"}
    prompt = "Context:\n{context}\n\nQuestion: {question}\nAnswer:"
    suite = {
        "name": "rag",
        "sources": [{"name": "cases", "path": "cases.jsonl", "key": "id"}],
        "connections": [{"name": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}],
        "targets": [
            {
                "name": "bot",
                "kind": "chat",
                "options": {"connection": "mock", "model": "answerer", "system": _SYSTEM, "prompt": prompt},
            }
        ],
        "evaluators": [
            {"name": "faithful", "kind": "faithfulness", "options": judge, "inputs": {"contexts": "case.context"}},
            {"name": "relevant", "kind": "answer_relevance", "options": judge},
        ],
    }
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def log_size(folder: Path) -> int:
    file = folder / ".evaltrail" / "log.db"
    with closing(sqlite3.connect(file)) as db:
        db.execute("pragma wal_checkpoint(truncate)")
    return file.stat().st_size


def run(folder: Path, cases: int, *, reuse: bool) -> Measured:
    before, began = log_size(folder), time.perf_counter()
    command = [*EVALTRAIL, "-C", str(folder), "run", "start", "rag", "--json", *(["--reuse"] if reuse else [])]
    with tempfile.TemporaryFile() as output:
        cost = finish(subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL), began)
        output.seek(0)
        [target] = json.load(output)["targets"]
    scored = sum(target["metrics"][f"{judge}.score"]["scored"] for judge in ("faithful", "relevant"))
    found = scored, target["reused"], target["reused_scores"]
    if found != (2 * cases, cases * reuse, 2 * cases * reuse):
        raise RuntimeError(f"{cases} cases gave these numbers of scores, reused outputs and reused scores: {found}.")
    return Measured(log_size(folder) - before, cost)


def check_traces(folder: Path, *, passages: bool) -> None:
    """Check that the log verifies, and that the reused run shows a case's whole context in its request."""
    measure([*EVALTRAIL, "-C", str(folder), "verify"])
    with (folder / "cases.jsonl").open(encoding="utf-8") as file:
        row = json.loads([next(file) for _ in range(12)][-1])
    command = [*EVALTRAIL, "-C", str(folder), "run", "results", "2", "--case", str(row["id"]), "--full", "--json"]
    [trial] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    context = json.dumps(row["context"]) if passages else row["context"]
    if context not in trial["trace"]["calls"][0]["request"]["messages"][-1]["content"]:
        raise RuntimeError("A reused trial's request lacks its context.")


def two_runs(folder: Path, cases: int, port: int, *, passages: bool) -> tuple[Measured, Measured]:
    folder.mkdir()
    write_files(folder, cases, port, passages=passages)
    measure([*EVALTRAIL, "-C", str(folder), "apply", "suite.json"])
    runs = run(folder, cases, reuse=False), run(folder, cases, reuse=True)
    check_traces(folder, passages=passages)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000, help="memory is also measured with a tenth as many")
    parser.add_argument("--keep-in", type=Path, help="an empty folder in which to leave the projects")
    args = parser.parse_args()
    if args.cases < 120:
        parser.error("--cases must be at least 120")
    command = [sys.executable, str(Path(__file__).with_name("log_size_server.py"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, tempfile.TemporaryDirectory() as scratch:
        try:
            assert server.stdout
            port, folder = int(server.stdout.readline()), args.keep_in or Path(scratch)
            text = two_runs(folder / "text", args.cases, port, passages=False)
            listed = two_runs(folder / "passages", args.cases, port, passages=True)
            small = two_runs(folder / "small", args.cases // 10, port, passages=False)
        finally:
            server.kill()
    rows = [(args.cases, "one text", text), (args.cases, "10 passages", listed), (args.cases // 10, "one text", small)]
    print_table(
        ["Cases", "Context", "A run adds", "Its CPU time", "`--reuse` adds", "Its CPU time", "Its peak memory"],
        (
            [
                f"{cases:,}",
                context,
                *(cell for each in runs for cell in (f"{each.growth / 1e6:.1f} MB", f"{each.cost.cpu_seconds:.1f} s")),
                f"{runs[1].cost.peak_mb:.0f} MB",
            ]
            for cases, context, runs in rows
        ),
    )
    for fresh, reused in (text, listed):
        if fresh.growth > MAX_BYTES_PER_CASE * args.cases or reused.growth > MAX_REUSED_BYTES_PER_CASE * args.cases:
            sys.exit(f"Over a limit: {MAX_BYTES_PER_CASE:,} bytes a case, or {MAX_REUSED_BYTES_PER_CASE:,} if reused.")
    if text[1].cost.peak_mb > small[1].cost.peak_mb + MAX_MORE_MB:
        sys.exit(f"Ten times the cases took over {MAX_MORE_MB} MB more memory.")


if __name__ == "__main__":
    main()
