"""Times `run trend`, as a whole process, on 300 runs of a suite whose rules and cases change in every run."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from big_project import CACHE, EVALTRAIL, SUITE, refresh_projections, write_files
from markdown import print_table
from processes import measure

from evaltrail.engine import Workspace

MAX_SECONDS = 2
_EDITED, _REPLACED = 10, 2
_COMMANDS = {
    "`run trend`": [],
    "`run trend --metric close.distance`": ["--metric", "close.distance"],
    "`run trend --json`": ["--json"],
}


def write_version(folder: Path, cases: int, number: int) -> None:
    """Write the suite for one run. Each has another threshold, and edits, removes and adds cases.

    A Python evaluator scores every case and a Python check scores the last one. Their code changes every tenth run.
    """
    write_files(folder, cases + number * _REPLACED)
    source, suite = folder / "cases.jsonl", json.loads((folder / "suite.json").read_text("utf-8"))
    rows = [json.loads(line) for line in source.read_text("utf-8").splitlines()][number * _REPLACED :]
    for row in rows[number % 50 :: cases // _EDITED]:
        row["expected"] += "!"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    code = f"def brief(output):\n    return len(output) < {100 + number // 10}\n"
    (folder / "rules.py").write_text(code, encoding="utf-8")
    function = {"kind": "python", "options": {"function": "rules.py:brief"}}
    suite["evaluators"][1]["objectives"] = {"distance": {"at_most": number % 5}}
    suite["evaluators"].append({"name": "brief", **function})
    suite["cases"] = [{"name": "checked", "values": {"answer": "Soon.", "expected": "Soon."}, "checks": [function]}]
    (folder / "suite.json").write_text(json.dumps(suite), encoding="utf-8")


def project_with_runs(runs: int, cases: int) -> Path:
    """Return the cached project, and build it if needed. The timed commands only read it."""
    if not (cached := CACHE / f"trend-{runs}-{cases}").exists():
        print(f"Building {cached}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            (folder := Path(scratch) / "project").mkdir()
            with Workspace(folder, search=False) as workspace:
                for number in range(runs):
                    write_version(folder, cases, number)
                    workspace.runs.start("suite.json", message=f"Version {number + 1}")
            folder.rename(cached)
    refresh_projections(cached)
    return cached


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--cases", type=int, default=2_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    trend = [*EVALTRAIL, "-C", str(project_with_runs(options.runs, options.cases)), "run", "trend", SUITE]
    points = json.loads(subprocess.check_output([*trend, "--json"]))
    if (marked := sum(point["rules_changed"] and point["cases_changed"] for point in points)) != options.runs - 1:
        raise RuntimeError(f"{marked} of {len(points)} points have both marks")
    rows, missed = [], False
    for name, arguments in _COMMANDS.items():
        costs = [measure([*trend, *arguments]) for _ in range(options.rounds)]
        seconds, peak = statistics.median(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs)
        missed |= seconds > MAX_SECONDS
        rows.append([name, f"{seconds:.1f} s", f"{peak:.0f} MB"])
    print_table(["Command", "Time", "Peak memory"], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
