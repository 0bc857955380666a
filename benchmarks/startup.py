"""Times `run list` and `run show` on the demo project, against importing the libraries that they are built on."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

from big_project import EVALTRAIL
from markdown import milliseconds, print_table
from processes import measure

MAX_RATIO = 1.2
# sqlite-utils imports pandas if it is installed, which it is for the tests but not with evaltrail alone.
IMPORTS = [sys.executable, "-c", "import sys; sys.modules['pandas'] = None; import typer, pydantic.main, sqlite_utils"]
COMMANDS = {
    "run list": "",
    "run list --json": "",
    "run show 2": "",
    "run show 2 --json": "",
    "run show 9": ", with a confusion matrix",
}


def check_results(evaltrail: list[str]) -> None:
    listed = json.loads(subprocess.check_output([*evaltrail, "run", "list", "--json"]))
    shown = json.loads(subprocess.check_output([*evaltrail, "run", "show", "9", "--json"]))
    if [run["run"] for run in listed] != [*range(9, 0, -1)] or not shown["targets"][0]["classification"]:
        raise RuntimeError("The demo doesn't have nine runs, of which the last classifies")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*EVALTRAIL, "demo"], cwd=folder, capture_output=True, check=True)
        check_results(evaltrail := [*EVALTRAIL, "-C", f"{folder}/evaltrail-demo"])
        commands = [IMPORTS, *([*evaltrail, *command.split()] for command in COMMANDS)]
        # The first round compiles the bytecode, and is not counted.
        _, *rounds = ([measure(command).seconds for command in commands] for _ in range(options.rounds + 1))
    imports, *times = map(statistics.median, zip(*rounds, strict=True))
    rows = [
        [f"`{command}`{note}", milliseconds(seconds), f"{seconds / imports:.2f}"]
        for (command, note), seconds in zip(COMMANDS.items(), times, strict=True)
    ]
    print_table(["Command", "Time", "Ratio"], [["The imports", milliseconds(imports), "–"], *rows])
    return int(max(times) > MAX_RATIO * imports)


if __name__ == "__main__":
    sys.exit(main())
