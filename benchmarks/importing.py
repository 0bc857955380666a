"""Measures the time and memory of importing many rows or a sample, and checks that an unchanged sync adds no event."""

import argparse
import csv
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from markdown import print_table
from processes import Cost, measure

from evaltrail.engine import Workspace

MAX_RATIO, MAX_MB = 12, 200
SAMPLE, MAX_GROWTH_MB = 200, 5


def rows(count: int) -> Iterator[dict[str, object]]:
    for number in range(count):
        yield {
            "id": number,
            "question": f"What happened to order {number}, which was placed on day {number % 365} and never came?",
            "expected": f"Order {number} was refunded. " * 5,
            "max_words": number % 80,
        }


def write_rows(file: Path, count: int) -> None:
    with file.open("w", encoding="utf-8", newline="") as text:
        if file.suffix == ".jsonl":
            text.writelines(json.dumps(row) + "\n" for row in rows(count))
        else:
            writer = csv.DictWriter(text, next(rows(1)))
            writer.writeheader()
            writer.writerows(rows(count))


def evaltrail(folder: Path, *arguments: str) -> Cost:
    return measure([sys.executable, "-P", "-m", "evaltrail.cli", "-C", str(folder), *arguments])


def count_events(folder: Path) -> int:
    with Workspace(folder, search=False) as workspace:
        return workspace.verify().events


def measure_import(extension: str, count: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        write_rows((folder := Path(name)) / f"rows.{extension}", count)
        cost = evaltrail(folder, "case", "import", "s", f"rows.{extension}", "--key", "id")
        with Workspace(folder, search=False) as workspace:
            if (found := workspace.cases.count("s")) != count:
                raise RuntimeError(f"{count} rows gave {found} cases")
        return cost


def measure_unchanged_sync(count: int) -> tuple[Cost, int]:
    """Return the cost of syncing an unchanged source, and the number of events that the sync appended."""
    with tempfile.TemporaryDirectory() as name:
        write_rows((folder := Path(name)) / "rows.csv", count)
        evaltrail(folder, "suite", "create", "s")
        evaltrail(folder, "source", "add", "s", "rows", "--path", "rows.csv", "--key", "id")
        before = count_events(folder)
        return evaltrail(folder, "source", "sync", "s"), count_events(folder) - before


def measure_sampled_log(count: int) -> Cost:
    """Return the cost of importing a sample from half the rows of a nested log."""
    with tempfile.TemporaryDirectory() as name:
        with ((folder := Path(name)) / "log.jsonl").open("w", encoding="utf-8") as text:
            for row in rows(count):
                messages = [{"role": "user", "content": row["question"]}]
                entry = {"inputs": {"messages": messages}, "output": row["expected"], "usage": row["max_words"]}
                text.write(json.dumps(entry) + "\n")
        column = "question=field:inputs.messages.0.content"
        choice = "--column", column, "--where", "usage>=40", "--sample", str(SAMPLE)
        cost = evaltrail(folder, "case", "import", "s", "log.jsonl", *choice)
        with Workspace(folder, search=False) as workspace:
            if (found := workspace.cases.count("s")) != SAMPLE:
                raise RuntimeError(f"A sample of {SAMPLE} gave {found} cases")
        return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size; the smaller is a tenth of it")
    large = parser.parse_args().rows
    # A child's peak memory starts from its parent's, so the sync, which verifies in this process, comes last.
    costs = {
        extension: (measure_import(extension, large // 10), measure_import(extension, large))
        for extension in ("jsonl", "csv")
    }
    ratios = {extension: big.seconds / small.seconds for extension, (small, big) in costs.items()}
    print_table(
        ["Import", f"{large // 10:,} rows", f"{large:,} rows", "Ratio", "Peak memory"],
        (
            [
                extension.upper(),
                f"{small.seconds:.1f} s",
                f"{big.seconds:.1f} s",
                f"{ratios[extension]:.1f}",
                f"{big.peak_mb:.0f} MB",
            ]
            for extension, (small, big) in costs.items()
        ),
    )
    short, long = measure_sampled_log(large // 10), measure_sampled_log(large * 5)
    print(
        f"\nA sample of {SAMPLE} from a log of {large * 5:,} rows: {long.seconds:.1f} s and {long.peak_mb:.0f} MB, "
        f"against {short.peak_mb:.0f} MB for {large // 10:,} rows."
    )
    cost, appended = measure_unchanged_sync(large)
    print(f"\nSyncing {large:,} unchanged rows: {cost.seconds:.1f} s, {appended} events appended.")
    if long.peak_mb > short.peak_mb + MAX_GROWTH_MB:
        return 1
    return int(
        appended > 0 or max(ratios.values()) > MAX_RATIO or max(big.peak_mb for _, big in costs.values()) > MAX_MB
    )


if __name__ == "__main__":
    sys.exit(main())
