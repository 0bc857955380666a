"""A project with tests of its own, on which a real pytest runs: in this process for speed, or in a subprocess."""

import io
import linecache
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from textwrap import dedent

import pytest

from evaltrail.engine import TrialFilter, Workspace

# Loading every installed plug-in would take most of each run's time.
_ONLY_OURS = ("--disable-plugin-autoload", "-p", "evaltrail.pytest_plugin")
BOT = """
import os

def bot(question):
    return "No idea." if question in os.environ.get("BROKEN", "").split() else f"The answer is {question.upper()}."
"""
ANSWERS = """
import pytest
from app import bot

ROWS = [(each, [each.upper()]) for each in ("qa", "qb", "qc", "qd", "qe", "qf", "qg")]

@pytest.mark.evaltrail("support", min_pass_rate=0)
@pytest.mark.parametrize("question, expected", ROWS, ids=[row[0] for row in ROWS])
def test_answers(question, expected, trial):
    trial.output = bot(question)
    assert "crash" not in trial.output
    trial.check("keywords", keywords=expected)
"""
ALL_ROWS = "qa qb qc qd qe qf qg"


@dataclass(frozen=True)
class Session:
    code: int
    text: str

    @property
    def verdict(self):
        """The summary's last line, which comes just before pytest's own counts."""
        return [line for line in self.text.splitlines() if not line.startswith("!")][-2]


class PytestProject:
    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        folder.mkdir(exist_ok=True)
        self.write({"pytest.ini": "[pytest]\npythonpath = .\n", "app.py": BOT})
        self.workspace = Workspace(folder, search=False)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(dedent(text))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def pytest(self, *arguments, inside=".", **variables):
        linecache.clearcache()
        output = io.StringIO()
        with self._monkeypatch.context() as patch, redirect_stdout(output), redirect_stderr(output):
            patch.chdir(self.folder / inside)
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "dont_write_bytecode", True)
            for name, value in variables.items():
                patch.setenv(name, value)
            before = set(sys.modules)
            code = pytest.main([*_ONLY_OURS, "--capture=sys", "-p", "no:unraisableexception", *arguments])
        for name in set(sys.modules) - before:
            if str(self.folder) in str(
                getattr(sys.modules[name], "__file__", "") or getattr(sys.modules[name], "__path__", "")
            ):
                del sys.modules[name]
        return Session(int(code), output.getvalue())

    def pytest_process(self, *arguments, only_ours=True, **variables):
        command = [sys.executable, "-m", "pytest", *(_ONLY_OURS if only_ours else ()), *arguments]
        environ = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
        done = subprocess.run(command, cwd=self.folder, env=environ, capture_output=True, text=True, timeout=120)
        return Session(done.returncode, done.stdout + done.stderr)

    @property
    def run(self):
        return self.workspace.runs.get("latest")

    def trials(self, run="latest"):
        """Return a run's trials by the names of their tests, without the file."""
        return {trial.case.partition("::")[2] or trial.case: trial for trial in self.workspace.trials.list(run)}

    def outcomes(self, run="latest"):
        return {name: trial.outcome for name, trial in self.trials(run).items()}

    def detail(self, name):
        [trial] = self.workspace.trials.list("latest", TrialFilter(case=self.trials()[name].case))
        return self.workspace.trials.get("latest", trial.key)

    def case_count(self, suite="support"):
        return self.workspace.cases.count(suite)

    def kinds_of_operations(self):
        return [operation.kind for operation in self.workspace.history.list()]
