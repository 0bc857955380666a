"""Small projects on disk, for tests of runs."""

import json
import textwrap
import time

from evaltrail.engine import RunOptions, Workspace

MATCH = {"name": "same", "kind": "string_match", "inputs": {"expected": "case.expected"}}


def write_suite(folder, code=None, **suite):
    """Write suite.json, and `code` as bot.py, and return a Workspace. Cases given as bare values are named c1, c2…"""
    cases = [
        case if "values" in case else {"name": f"c{number}", "values": case}
        for number, case in enumerate(suite.pop("cases", []), 1)
    ]
    if code:
        (folder / "bot.py").write_text(textwrap.dedent(code))
        suite.setdefault("targets", [{"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}}])
    suite.setdefault("targets", [{"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}}])
    (folder / "suite.json").write_text(json.dumps({"name": "s", "cases": cases, **suite}))
    return Workspace(folder, search=False)


def run_suite(workspace, **options):
    return workspace.runs.start("suite.json", RunOptions(**options))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.02)
    return found


def close(at_most, **more):
    """Return the settings of a `levenshtein` evaluator that allows `at_most` edits."""
    return MATCH | {"name": "close", "kind": "levenshtein", "objectives": {"distance": {"at_most": at_most}}} | more
