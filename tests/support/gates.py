"""A project whose bot and test can each be edited, as in a pull request, and then gated on an earlier run."""

import json
import shutil
from copy import deepcopy

from support.cli import cli, ok
from support.git import git
from support.projects import MATCH

RIGHT = "right"
PYTHON_BOT = {"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}}
CHECKS = "def same(actual, expected, slack=0):\n    return slack > 0 or actual == expected\n"
CHECK = {"name": "check", "kind": "python", "options": {"function": "checks.py:same"}}
ANYTHING = {"name": "any", "kind": "string_length", "options": {"max": 99}}
BROKEN = range(8)
"""The numbers of enough cases that breaking them makes the verdict `worse`."""


def case(number, **values):
    return {"name": f"c{number}", "values": {"question": f"q{number}", "expected": RIGHT} | values}


def words(text):
    return " ".join(text.split())


class Repo:
    """An editable project. `suite` is the suite file's content, and `answers` overrides the bot's correct answers."""

    def __init__(self, folder, cases=20, **suite):
        folder.mkdir(exist_ok=True)
        self.folder, self.answers, self.files = folder, {}, {}
        self.returns, self.more_code = "ANSWERS.get(question, RIGHT)", ""
        defaults = {"name": "s", "cases": list(map(case, range(cases))), "targets": [PYTHON_BOT], "evaluators": [MATCH]}
        self.suite = deepcopy(defaults | {"gate": {"min_pass_rate": 0}} | suite)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        other = deepcopy(self)
        other.folder = folder
        return other

    def say(self, answer, numbers):
        """Make the bot give `answer` for the cases with these numbers."""
        self.answers |= {f"q{number}": answer for number in numbers}

    def drop(self, numbers):
        self.suite["cases"] = [each for each in self.suite["cases"] if int(each["name"][1:]) not in numbers]

    def edit(self, numbers, **values):
        for each in self.suite["cases"]:
            if int(each["name"][1:]) in numbers:
                each["values"] |= values

    def write(self):
        header = f"import random\n\nRIGHT = {RIGHT!r}\nANSWERS = {self.answers!r}\n\n"
        code = f"{header}\ndef answer(question):\n    return {self.returns}\n\n\n{self.more_code}"
        for name, text in ({"bot.py": code, "suite.json": json.dumps(self.suite)} | self.files).items():
            (self.folder / name).write_text(text)

    def commit(self):
        self.write()
        if not (self.folder / ".git").exists():
            git(self.folder, "init")
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--allow-empty", "-m", "A change")

    def run(self, *options):
        self.write()
        result = cli(self.folder, "run", "start", "suite.json", *options)
        assert result.code in (0, 1) or "--max-cost" in options, result.err
        return result

    def gate(self, *options, baseline=1):
        """Run against a baseline, and return the exit code, the verdict as JSON and the gate's failures."""
        result = self.run("--baseline", baseline, "--json", *options)
        run = result.json
        return result.code, run["baseline"]["verdicts"]["bot"], " ".join(run["targets"][0]["gate_failures"])

    def ask(self, *command):
        return ok(self.folder, *command, "--json").json

    def compare(self, first=1, second=2):
        return self.ask("run", "compare", first, second)[0]

    def causes(self, first=1, second=2):
        """Map each cause between two runs to its effect in whole points."""
        [found] = self.ask("run", "explain", first, second)
        return {each["cause"]: round(each["effect"] * 100) for each in found["causes"]}

    def as_ci(self, folder):
        """Continue in a fresh clone as CI would, and return the name of a bundle that holds the latest run."""
        if (self.folder / ".git").exists():
            git(self.folder, "clone", ".", folder)
        folder.mkdir(exist_ok=True)
        ok(self.folder, "run", "export", "latest", "-o", folder / "main.evaltrail")
        self.folder = folder
        return "main.evaltrail"
