"""Install the last commit in each way that the manual offers, outside the checkout, and use it as a user would.

python scripts/release_check.py [pip-wheel] [pip-git] [uv-wheel] [uv-git]

Run this before a release, with `make release-check`. It builds a wheel of the last commit and installs evaltrail in
four ways: with pip and with `uv tool`, each from the wheel and from a git URL. Name some of them to run only those.
It prints each environment's size (from `du`, with bytecode and no extras), and fails if one reaches `MAX_MB`.

It runs only on Linux, because it needs `tmux` to drive the TUI and `strace` to check that the demo makes no connection.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
LAYERS = ("cli", "domain", "engine", "eventstore", "presentation", "pytest_plugin", "toplevel", "tui")
METHODS = ("pip-wheel", "pip-git", "uv-wheel", "uv-git")
MAX_MB = 300
CASES = 5000

# A user's project, with modules named like evaltrail's layers.
PROJECT = {
    "domain.py": "ANSWER = 'yes'\n",
    "engine.py": "from domain import ANSWER\n",
    "cli.py": "import time\nimport engine\n\ndef answer(question):\n    time.sleep(0.02)\n    return engine.ANSWER\n",
    "big.csv": "question,expected\n" + "".join(f"q{number},yes\n" for number in range(CASES)),
    "small.csv": "question,expected\nq,yes\n",
    "cases.parquet": "PAR1",
    "translation.yaml": "name: translation\ncases: [{name: one, values: {said: a cat}}]\n"
    "targets: [{name: old, kind: recorded, inputs: {output: case.said}}]\n"
    "evaluators: [{name: near, kind: bleu, options: {expected: a cat}}]\n",
} | {
    f"{name}.yaml": f"name: {name}\nsources: [{{name: rows, path: {name}.csv}}]\n"
    "targets: [{name: bot, kind: python, options: {function: 'cli.py:answer'}}]\n"
    "evaluators: [{name: same, kind: exact_match, inputs: {expected: case.expected}},\n"
    "  {name: near, kind: rouge, options: {expected: answers, variant: rougeLsum, stem: true}}]\n"
    for name in ("big", "small")
}
# Each command needs the extra that it is listed under, and is rejected before it makes any connection.
EXTRA_COMMANDS = {
    "bleu": "run start translation.yaml",
    "s3": "case import other s3://bucket/cases.csv",
    "sql": "source add small db --database-env CASES_URL --query 'select 1'",
    "cluster": "run start small --cluster tcp://127.0.0.1:8786",
    "parquet": "case import other cases.parquet",
}
IMPORT_ALL = """
import importlib, pathlib, evaltrail
from evaltrail import Refused
root = pathlib.Path(evaltrail.__path__[0])
for file in root.rglob("*.py"):
    if file.stem != "__main__" and "demo/project" not in str(file):
        try:
            importlib.import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
        except Refused:
            pass
        except ModuleNotFoundError as error:
            print(error.name)
"""
EXTRA_PACKAGES = {"dask", "distributed", "fsspec", "pyarrow", "s3fs", "sqlalchemy", "pytest", "_pytest"}


def require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"Failed: {message}")


def run(folder: Path, *command: str | Path, code: int = 0) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    require(done.returncode == code, f"{command} ended with {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stderr if code else done.stdout


def build(scratch: Path) -> Path:
    run(scratch, "git", "clone", CHECKOUT, "clone")
    run(scratch, "uv", "build", "--wheel", "clone", "--out-dir", "dist")
    wheel = next((scratch / "dist").glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        packaged = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = run(scratch / "clone", "git", "ls-files", *LAYERS).split()
    tracked = {f"evaltrail/{name.removeprefix('toplevel/')}" for name in files}
    require(packaged == tracked, f"the wheel and the layers differ in {sorted(packaged ^ tracked)}")
    require("evaltrail/py.typed" in packaged, "the wheel has no py.typed")
    print(f"The wheel holds the layers' {len(packaged)} files, and nothing else.")
    return wheel


def install(method: str, folder: Path, origin: str) -> Path:
    """Install evaltrail from `origin`, and return the virtual environment's folder."""
    if method.startswith("uv"):
        os.environ.update(UV_TOOL_DIR=str(folder / "tools"), UV_TOOL_BIN_DIR=str(folder / "bin"))
        run(folder, "uv", "tool", "install", "--compile-bytecode", origin)
        return folder / "tools/evaltrail"
    run(folder, sys.executable, "-m", "venv", "venv")
    run(folder, folder / "venv/bin/pip", "install", origin)
    return folder / "venv"


def run_traced(folder: Path, calls: str, *command: str | Path) -> tuple[str, str]:
    """Return a command's output, and strace's log of the given system calls in all its processes."""
    trace = folder / "trace.txt"
    strace = ("strace", "-fy", "--seccomp-bpf", "-s", "100", "-e", calls, "-o", trace)  # -s keeps module names whole
    return run(folder, *strace, *command), trace.read_text()


def check_demo(folder: Path, evaltrail: Path) -> None:
    printed, calls = run_traced(folder, "trace=execve,socket", evaltrail, "demo", "--json")
    require(json.loads(printed)["status"] == "completed", "the demo's run is not complete")
    require(calls.count("execve(") > 1, "strace did not follow the demo's workers")
    require("AF_INET" not in calls, "the demo opened a network socket")


def check_big_run(project: Path, evaltrail: Path) -> None:
    printed, calls = run_traced(project, "trace=execve,pwrite64", evaltrail, "run", "start", "big.yaml", "--json")
    require(json.loads(printed)["targets"][0]["passed"] == CASES, "not every case passed")
    # A run continues silently if its writer process can't start, so look for that process's writes.
    writers = re.findall(r"^(\d+) +execve\(.*\.writer_main", calls, re.M)
    require(any(re.search(rf"^{pid} +pwrite64\(.*log\.db", calls, re.M) for pid in writers), "no writer process wrote")
    run(project, evaltrail, "run", "export", "-o", "report.html")


def check_tui(project: Path, evaltrail: Path) -> None:
    tmux = ("tmux", "-S", str(project / "tmux"))

    def press(key: str, awaited: str) -> None:
        run(project, *tmux, "send-keys", key)
        deadline = time.monotonic() + 90
        while not re.search(awaited, screen := run(project, *tmux, "capture-pane", "-p")):
            require(time.monotonic() < deadline, f"the TUI never showed {awaited!r}\n{screen}")
            time.sleep(0.5)

    run(project, evaltrail, "apply", "small.yaml")
    run(project, *tmux, "new-session", "-d", "-x", "120", "-y", "36", evaltrail)
    try:
        press("", "small")
        press("r", "Iterations")
        press("C-s", "(?i)completed|passed")
    finally:
        run(project, *tmux, "kill-server")
    shown = json.loads(run(project, evaltrail, "run", "show", "--json"))
    require(shown["targets"][0]["passed"] == 1, "the TUI's run did not pass")


def check_extras(project: Path, evaltrail: Path, python: Path) -> None:
    os.environ["CASES_URL"] = "sqlite:///cases.db"
    for extra, command in EXTRA_COMMANDS.items():
        refusal = run(project, evaltrail, *shlex.split(command), code=2)
        require(f"needs the extra {extra!r}" in refusal, refusal)
    hint = refusal.partition("Install it with: ")[2].strip()
    run(project, "sh", "-c", hint)
    write = "import pyarrow as a, pyarrow.parquet as p; p.write_table(a.table({'q': ['x']}), 'cases.parquet')"
    run(project, python, "-P", "-c", write)
    run(project, evaltrail, *shlex.split(EXTRA_COMMANDS["parquet"]))
    print(f"  This added an extra: {hint}")


def check(method: str, folder: Path, origin: str) -> None:
    (project := folder / "project").mkdir(parents=True)
    for name, text in PROJECT.items():
        (project / name).write_text(text)
    environment = install(method, folder, origin)
    evaltrail, python = environment / "bin/evaltrail", environment / "bin/python"
    megabytes = int(run(folder, "du", "-sk", environment).split()[0]) * 1024 / 1e6
    print(f"{method}: {run(project, evaltrail, '--version').strip()} takes {megabytes:.0f} MB.")
    require(megabytes < MAX_MB, f"it takes {MAX_MB} MB or more")
    missing = set(run(folder, python, "-P", "-c", IMPORT_ALL).split()) - EXTRA_PACKAGES
    require(not missing, f"it imports {missing}, which is neither a dependency nor in an extra")
    check_demo(folder, evaltrail)
    check_tui(project, evaltrail)
    check_big_run(project, evaltrail)
    check_extras(project, evaltrail, python)
    print(f"  The demo, with no network socket, a run from the TUI and one of {CASES:,} cases all pass.")


def main(methods: list[str]) -> None:
    require(set(methods) <= set(METHODS), f"the methods are {', '.join(METHODS)}")
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # where `make install` puts uv
    with tempfile.TemporaryDirectory() as name:
        wheel = build(scratch := Path(name))
        for method in methods:
            origin = str(wheel) if method.endswith("wheel") else f"git+{(scratch / 'clone').as_uri()}"
            check(method, scratch / method, origin)


if __name__ == "__main__":
    main(sys.argv[1:] or list(METHODS))
