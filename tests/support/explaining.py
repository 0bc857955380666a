"""A suite whose score can be moved in every way, and its explanations in short."""

import shlex

from evaltrail.engine import RunOptions
from support.cli import cli
from support.projects import write_suite


def close(at_most, **more):
    objectives = {"distance": {"at_most": at_most}}
    return {
        "name": "close",
        "kind": "levenshtein",
        "inputs": {"expected": "case.expected"},
        "objectives": objectives,
    } | more


def ladder(folder, code=None, **suite):
    """Case `cN` expects "a". Its `output` is N edits away from that, and its `other` is 4 - N."""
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
    """Returns the operation."""
    return parts.edit("s", part, parts.get("s", part).changed(**settings), message=message).operation


def why(workspace, first=1, second=2):
    """By cause: its points, its operations and its cases."""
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


def settle(workspace, first=1, second=2):
    """Runs the commands that an explanation gives. Returns the effects, in points, that each `explain` then shows."""
    shown = []
    for command in cause(workspace, "unattributed", first, second).commands:
        result = cli(workspace.root, *shlex.split(command)[1:], "--json")
        assert result.code in (0, 1), result.err
        if " explain " in command:
            shown.append({each["cause"]: round(each["effect"] * 100) for each in result.json[0]["causes"]})
    return shown
