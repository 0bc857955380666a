"""Small projects on disk, for tests of runs."""

import json
import textwrap
import time

from evaltrail.engine import RunOptions, Workspace


def write_suite(folder, code=None, **suite):
    """Writes suite.json, and `code` as bot.py. A case given as a dict of values gets a name by its place."""
    cases = [
        case if "values" in case else {"name": f"c{place}", "values": case}
        for place, case in enumerate(suite.pop("cases", []), 1)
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
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


MATCH = {"name": "same", "kind": "string_match", "inputs": {"expected": "case.expected"}}
