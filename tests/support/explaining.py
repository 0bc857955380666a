"""A suite whose score every kind of edit can change, and short summaries of what `run explain` says about it."""

import shlex

from evaltrail.engine import RunOptions
from support.cli import cli
from support.projects import close, write_suite


def distance_suite(folder, code=None, **suite):
    """Apply a suite in which case `cN` expects "a", with `output` N edits away and `other` 4 - N edits away."""
    cases = [
        {"name": f"c{n}", "values": {"expected": "a", "output": "a" + "x" * n, "other": "a" + "y" * (4 - n)}}
        for n in range(5)
    ]
    workspace = write_suite(folder, code, **{"cases": cases, "evaluators": [close(1)]} | suite)
    workspace.suites.apply("suite.json")
    return workspace


def run(workspace, **options):
    return workspace.runs.start("s", RunOptions(**options)).run


def change(parts, part, message=None, **settings):
    """Edit the settings of a target or evaluator, and return the operation's number."""
    return parts.edit("s", part, parts.get("s", part).changed(**settings), message=message).operation


def summarize_causes(workspace, first=1, second=2):
    """Map each cause between two runs to its effect in points, its operation numbers and its cases' names."""
    [explanation] = workspace.runs.explain(first, second)
    assert sum(cause.share for cause in explanation.causes) == explanation.share
    return {
        cause.cause: (
            cause.share * 100,
            [each.operation for each in cause.operations],
            sorted(each.case for each in cause.cases()),
        )
        for cause in explanation.causes
    }


def cause(workspace, name, first=1, second=2):
    [explanation] = workspace.runs.explain(first, second)
    return next(each for each in explanation.causes if each.cause == name)


def run_suggested_commands(workspace, first=1, second=2):
    """Run the commands suggested for an unattributed change. Return the effects, in points, of each `run explain`."""
    shown = []
    for command in cause(workspace, "unattributed", first, second).commands:
        result = cli(workspace.root, *shlex.split(command)[1:], "--json")
        assert result.code in (0, 1), result.err
        if " explain " in command:
            shown.append({each["cause"]: round(each["effect"] * 100) for each in result.json[0]["causes"]})
    return shown
