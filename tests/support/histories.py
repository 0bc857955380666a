"""Random histories of real edits and runs, for laws that must hold of any log."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date

from evaltrail.engine import (
    ColumnSpec,
    ConnectionSpec,
    EvaluatorSpec,
    GateSpec,
    OutputSpec,
    Refused,
    RunOptions,
    SourceSpec,
    TargetSpec,
    Workspace,
)
from evaltrail.eventstore.projections.registry import TABLES

_NAMES = ["a", "b", "c", "Best Answer", "x.y", "größe", "名前", "[/]", "it's", "100%"]
_TYPES = ["string", "string", "json", "json", "integer", "float", "boolean", "date", "list[integer]"]
_VALUES = ["1", "1", "0", "007", "yes", "two\nlines", "\udcff", "", None, 7, 2.5, True, 2**70, float("nan"), [1, 2]]
_VALUES += [date(2026, 1, 5), {"deep": [None, {"er": 1e-9}]}]


def log_file(workspace):
    return workspace.root / ".evaltrail" / "log.db"


def sql(workspace, statement, *parameters):
    """Through a connection of its own, as any SQLite tool would."""
    with closing(sqlite3.connect(log_file(workspace), isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def projections(workspace):
    return {table: Counter(sql(workspace, f"select * from {table}")) for table in TABLES}


def state(workspace, at=None):
    """All that a user can see of the suites. As text, since NaN equals nothing."""
    suites = workspace.suites.list(archived=True, at=at)
    return repr([(suite, list(workspace.cases.list(suite.name, at=at))) for suite in suites])


def small_suite(folder, name="s"):
    """Three operations: a suite, then the cases `right` and `wrong`."""
    workspace = Workspace(folder, search=False)
    workspace.suites.create(name)
    workspace.cases.add(name, "right", {"output": "1", "expected": "1"}, message="the first")
    workspace.cases.add(name, "wrong", {"output": "007", "expected": "2"})
    return workspace


def make_runnable(workspace, name="s"):
    workspace.targets.add(name, TargetSpec(name="bot", kind="recorded", inputs={"output": "case.output"}))
    workspace.evaluators.add(
        name, EvaluatorSpec(name="same", kind="string_match", inputs={"expected": "case.expected"})
    )
    return workspace


class History:
    """The same seed takes the same steps. Many are refused, as a user's would be.

    With `files`, it also takes the steps that read or name files.
    """

    def __init__(self, folder, seed, *, runs=True, files=False):
        self.workspace = make_runnable(small_suite(folder))
        self._random = random.Random(seed)
        self._steps = [self.suite, self.column, self.column, self.case, self.case, self.case, self.case]
        self._steps += [self.target, self.evaluator, self.connection, self.gate, *([self.run] if runs else [])]
        self._steps += [self.source, self.output, self.prompt, self.file, self.suite_file] if files else []
        if runs:  # so that even a seed whose later runs are all refused has one
            self.workspace.runs.start("s")

    def step(self):
        """Returns whether it was accepted."""
        suites = sorted(self.workspace.suites.list(archived=True), key=lambda suite: suite.id)
        suite = self._pick([suites[0]] * 4 + suites)
        try:
            self._pick(self._steps)(suite)
            if suite.archived and self._random.random() < 0.5:
                restored = next(each for each in self.workspace.suites.list(archived=True) if each.id == suite.id)
                self.workspace.suites.restore(restored.name)
        except Refused:
            return False
        return True

    def take(self, steps):
        for _ in range(steps):
            self.step()
        return self.workspace

    def _pick(self, choices):
        return self._random.choice(choices)

    def _name(self, parts):
        return self._pick([part.name for part in parts] or _NAMES)

    def _path(self, suite):
        return f'case["{self._name(suite.columns)}"]'

    def _opened(self):
        return self._pick([None, max(1, self.workspace.history.latest() - self._random.randrange(5))])

    def suite(self, suite):
        suites = self.workspace.suites
        match self._pick(["create", "rename", "archive"]):
            case "create":
                suites.create(self._pick(_NAMES), message=self._pick([None, "why\nnot"]))
            case "rename":
                suites.rename(suite.name, self._pick(_NAMES))
            case "archive":
                suites.archive(suite.name)

    def _part(self, parts, suite, present, spec):
        name = self._name(present)
        match self._pick(["add", "add", "edit", "rename", "move", "remove"]):
            case "add":
                parts.add(suite.name, spec)
            case "edit":
                parts.edit(suite.name, name, spec.changed(name=name), opened=self._opened())
            case "rename":
                parts.edit(suite.name, name, parts.get(suite.name, name).changed(name=spec.name))
            case "move":
                parts.move(suite.name, name, self._random.randint(1, len(present) + 1))
            case "remove":
                parts.remove(suite.name, name)

    def column(self, suite):
        spec = ColumnSpec(name=self._pick(_NAMES), type=self._pick(_TYPES))
        self._part(self.workspace.columns, suite, suite.columns, spec)

    def connection(self, suite):
        spec = ConnectionSpec(name=self._pick(_NAMES), requests_per_minute=self._pick([None, 60]))
        self._part(self.workspace.connections, suite, suite.connections, spec)

    def target(self, suite):
        spec = TargetSpec(name=self._pick(_NAMES), kind="recorded", inputs={"output": self._path(suite)})
        self._part(self.workspace.targets, suite, suite.targets, spec)

    def evaluator(self, suite):
        kind, objectives = self._pick([("string_match", {}), ("levenshtein", {"distance": {"at_most": 1}})])
        spec = EvaluatorSpec(
            name=self._pick(_NAMES),
            kind=kind,
            inputs={"expected": self._path(suite)},
            objectives=objectives,
            when=self._pick([None, self._path(suite)]),
            targets=self._pick([None, [self._name(suite.targets)]]),
        )
        self._part(self.workspace.evaluators, suite, suite.evaluators, spec)

    def gate(self, suite):
        metrics = self._pick([{}, {f"{self._name(suite.evaluators)}.match": {"at_least": 0.5}}])
        gate = GateSpec(min_pass_rate=self._pick([None, 0.5, 1.0]), metrics=metrics)
        self.workspace.suites.set_gate(suite.name, gate, opened=self._opened())

    def case(self, suite):
        cases = self.workspace.cases
        name = self._name(list(cases.list(suite.name)))
        values = {self._name(suite.columns): self._pick(_VALUES) for _ in range(3)}
        match self._pick(["add", "add", "edit", "edit", "rename", "remove"]):
            case "add":
                cases.add(suite.name, self._pick([None, *_NAMES]), values, must_pass=self._random.random() < 0.2)
            case "edit":
                cases.edit(suite.name, name, values, opened=self._opened())
            case "rename":
                cases.edit(suite.name, name, new_name=self._pick(_NAMES))
            case "remove":
                cases.remove(suite.name, name)

    def _write(self, name, text):
        (self.workspace.root / name).write_text(text)
        return name

    def _rows(self, name):
        rows = (f"{name}{key},{self._pick('12')}\n" for key in self._random.sample(range(5), 3))
        return self._write(f"{name}.csv", "id,output\n" + "".join(rows))

    def source(self, suite):
        sources, path = self.workspace.sources, self._rows("row")
        match self._pick(["sync", "sync", "rename", "remove", "import"] if suite.sources else ["add", "add", "import"]):
            case "add":
                sources.add(suite.name, SourceSpec(name=self._pick(_NAMES), path=path, key="id"))
            case "sync":
                sources.sync(suite.name)
            case "rename":
                sources.edit(suite.name, suite.sources[0].name, suite.sources[0].changed(name=self._pick(_NAMES)))
            case "remove":
                sources.remove(suite.name, suite.sources[0].name)
            case "import":
                self.workspace.cases.import_file(suite.name, self._rows("copy"), key="id")

    def output(self, suite):
        self.workspace.suites.set_output(suite.name, OutputSpec(path=self._pick([None, "out.csv", "out.jsonl"])))

    def prompt(self, suite):
        """Never run, since it would need a model."""
        file = self._write("prompt.txt", self._pick(["Be brief.", "Be kind.\nBe brief."]))
        spec = TargetSpec(name="chat", kind="chat", options={"model": "m", "prompt": {"$file": file}})
        if any(target.name == "chat" for target in suite.targets):
            self.workspace.targets.edit(suite.name, "chat", spec)
        else:
            self.workspace.targets.add(suite.name, spec)

    def file(self, suite):
        if not any(column.name == "scan" for column in suite.columns):
            self.workspace.columns.add(suite.name, ColumnSpec(name="scan", type="file"))
        name, file = self._name(list(self.workspace.cases.list(suite.name))), self._write("scan.txt", self._pick("ab"))
        self.workspace.cases.edit(suite.name, name, {"scan": file})

    def suite_file(self, suite):
        cases = [{"name": name, "values": {"output": self._pick("12")}} for name in self._random.sample("pqr", 2)]
        written = {"name": suite.name, "cases": cases, "gate": {"min_pass_rate": self._pick([0.25, 0.75])}}
        self.workspace.suites.apply(self._write("suite.json", json.dumps(written)), force=True)

    def run(self, suite):
        runs = self.workspace.runs
        if runs.count() and self._random.random() < 0.25:
            runs.delete(self._pick(runs.list()).run)
        else:
            runs.start(suite.name, RunOptions(iterations=self._pick([1, 1, 3])))
