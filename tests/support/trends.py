"""A small suite with recorded outputs, whose cases a test can make pass or fail from one run to the next."""

from support.explaining import change, run
from support.projects import close, write_suite

_OUTPUTS = {"good": "a", "bad": "zzz"}


def switchable_suite(folder, code=None, **suite):
    """Apply a suite of three cases that expect "a". The target reads `output`, and `other` is wrong only for `c1`."""
    cases = [
        {"question": f"q{n}", "expected": "a", "output": "a", "other": "zzz" if n == 1 else "a"} for n in (1, 2, 3)
    ]
    workspace = write_suite(folder, code, **{"cases": cases, "evaluators": [close(1)]} | suite)
    workspace.suites.apply("suite.json")
    return workspace


def answer(workspace, case, quality, message=None):
    workspace.cases.edit("s", case, {"output": _OUTPUTS[quality]}, message=message)


def read_column(workspace, column, message=None):
    """Change the target, so that it answers with another column."""
    return change(workspace.targets, "bot", message, inputs={"output": f"case.{column}"})


def threshold(workspace, at_most, message=None):
    return change(workspace.evaluators, "close", message, objectives={"distance": {"at_most": at_most}})


def eventful_history(folder, message="try the other column"):
    """Make runs in which `c1` breaks by a change to the target, `c2` never passes, and the rules and cases change."""
    workspace = switchable_suite(folder)
    workspace.cases.edit("s", "c2", {"output": "zzz", "other": "zzz"})
    run(workspace)
    read_column(workspace, "other", message)
    run(workspace)
    run(workspace, cases=["c1"])
    threshold(workspace, 2)
    run(workspace)
    workspace.cases.add("s", "c4", {"question": "q4", "expected": "a", "output": "a", "other": "a"})
    run(workspace)
    return workspace
