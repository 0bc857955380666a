"""Checks `suite save` on many randomly styled files, and times the check of a large suite file.

Usage: python benchmarks/suite_save.py [FILES]
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from evaltrail.engine import Workspace

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

CASES = 10_000


def check_styles(files: int) -> bool:
    from support.styled_files import check_save

    saves, failures = 0, 0
    for seed in range(files):
        with tempfile.TemporaryDirectory() as folder:
            try:
                saves += check_save(random.Random(seed), Path(folder), rounds=4)
            except Exception as error:
                failures += 1
                print(f"seed {seed}: {error!r}")
    print(f"{files:,} files, {saves:,} saves, {failures} files with a failure")
    return not failures


def timed(what: str, work: Callable[[], object]) -> None:
    started = time.process_time()
    work()
    print(f"{what:<40}{time.process_time() - started:6.2f} s of CPU time")


def time_large_file(folder: Path) -> None:
    lines = (
        f"  - {{name: case {n}, values: {{question: What is {n} doubled, expected: {2 * n}}}}}\n" for n in range(CASES)
    )
    (file := folder / "suite.yaml").write_text("name: large\ncases:\n" + "".join(lines))
    with Workspace(folder, search=False) as workspace:
        suites = workspace.suites
        timed(f"apply {CASES:,} cases", lambda: suites.apply("suite.yaml"))
        workspace.cases.edit("large", "case 7", {"expected": 15})
        timed("check an unchanged file", lambda: suites.file_status("large"))
        timed("save one edit", lambda: suites.save("large"))
        file.write_text(file.read_text() + "gate: {min_pass_rate: 0.9}\n")
        timed("check a changed file", lambda: suites.file_status("large"))
        timed("check it again", lambda: suites.file_status("large"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_large_file(Path(scratch))
    sys.exit(0 if check_styles(int(sys.argv[1]) if sys.argv[1:] else 500) else 1)
