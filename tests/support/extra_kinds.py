"""Kinds that evaltrail doesn't have, as a plug-in would bring them. Run as a script, it is the CLI with them added."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator, model_validator

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, actual
from evaltrail.domain.scoring.evaluators.parameters import Count, Text
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.scoring.requests import AbortRun
from evaltrail.domain.suite.templates import parse_template
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind
from evaltrail.engine.calls.targets.registry import TARGET_KINDS
from support.cli import Result, cli


class HasLabel(EvaluatorKind):
    kind = "has_label"
    metrics = (MetricSpec("match", boolean=True), MetricSpec("length", direction="minimize", low=0))
    actual: Text = actual("The text.")
    prefix: Text = Field(description="What it starts with, before a colon.")
    longest: Count = Field(default=100, description="The most characters.")

    @field_validator("prefix")
    @classmethod
    def add_colon(cls, prefix):
        if not prefix.strip():
            raise ValueError("it is blank")
        if prefix == "crash":
            raise KeyError(prefix)
        return f"{prefix}:"

    @field_validator("actual")
    @classmethod
    def refuse_secret(cls, text):
        if text == "secret":
            raise ValueError("It is secret.")
        return text

    @model_validator(mode="after")
    def check_lengths(self):
        if len(self.prefix) > self.longest:
            raise ValueError("the prefix is too long")
        if len(self.actual) > self.longest:
            raise ValueError("the output is too long")
        return self

    def score(self):
        return {"match": self.actual.startswith(self.prefix), "length": len(self.actual)}, None


class Lookup(EvaluatorKind):
    kind = "lookup"
    actual: Text = actual("yes or no.")

    def score(self):
        if self.actual == "abort":
            raise AbortRun("The licence has run out.")
        return {"match": {"yes": True, "no": False}[self.actual]}, None


class AsyncLookup(Lookup):
    kind = "async_lookup"
    needs_io = True

    def converse(self):
        yield from ()
        return Evaluation(metrics=self.score()[0])


class Parrot(TargetKind):
    kind = "parrot"
    text: Annotated[str, Templated()] = Field(description="The output.")

    @field_validator("text")
    @classmethod
    def trim(cls, text):
        if not text.strip():
            raise ValueError("it is blank")
        return text.strip()

    async def open(self, target, services):
        return _ParrotCaller(parse_template(self.text))


class _ParrotCaller(Caller):
    def __init__(self, template):
        self._template, self.reads = template, {str(path): path for path in template.paths}

    async def call(self, inputs, scope):
        text = self._template.expand(scope)
        if text.startswith("crash"):
            raise KeyError(text)
        if ending := {"abort": AbortRun, "unfinished": Unfinished}.get(text):
            raise ending("The licence has run out.")
        return Reply(text, 0.001)


EVALUATORS = {kind.kind: kind for kind in (HasLabel, Lookup, AsyncLookup)}


def with_extra_kinds(folder, *commands):
    """Run CLI commands in one other process that has these kinds, and return a Result for each."""
    command = [sys.executable, "-m", __name__, folder, json.dumps(commands)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [Result(*each) for each in json.loads(done.stdout)]


if __name__ == "__main__":
    KINDS.built_in.update(EVALUATORS)
    TARGET_KINDS.built_in[Parrot.kind] = Parrot
    print(json.dumps([list(vars(cli(sys.argv[1], *command)).values()) for command in json.loads(sys.argv[2])]))
