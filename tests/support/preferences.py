"""Projects with two recorded targets, and mock judges that compare their outputs."""

import json
import re

from support.projects import run_suite, write_suite

SIDES = "1:old", "1:new"
CRITERION = "It is right."
TARGETS = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("old", "new")]


def blocks(request):
    """Return the blocks of a judge's prompt by name, reading only the tags that end in the prompt's code."""
    code = re.search(r"The CODE is (\w+)\.\Z", request.prompt)[1]
    return dict(re.findall(rf"<([\w-]+)-{code}>\n(.*?)\n</\1-{code}>", request.prompt, re.DOTALL))


def says(winner, reason="It is so."):
    return json.dumps({"reason": reason, "winner": winner})


def by_quality(request):
    """Prefer the response that says "good". One that says "first" wins by its place, and "garble" gets no answer."""
    one, two = (blocks(request)[f"response-{number}"] for number in (1, 2))
    if "garble" in one + two:
        return "I can't decide."
    if "first" in one + two:
        return says("1")
    winner = "tie" if ("good" in one) == ("good" in two) else "1" if "good" in one else "2"
    return says(winner, f"{one} against {two}")


def judged_by(server):
    """Return the settings of a suite whose default judge is the server. A reply costs 2 cents."""
    connection = {"name": "local", "base_url": server.url, "prices": {"small": {"input": 1000, "output": 2000}}}
    return {"connections": [connection], "judge": {"connection": "local", "model": "small"}}


def pairs_project(folder, pairs, server=None, **suite):
    """Run a suite with a case for each (old output, new output), and return its workspace."""
    cases = [{"question": f"question {n:04}", "old": old, "new": new} for n, (old, new) in enumerate(pairs, 1)]
    workspace = write_suite(folder, cases=cases, **{"targets": TARGETS} | (judged_by(server) if server else {}) | suite)
    run_suite(workspace)
    return workspace


def counts(result):
    return result.wins, result.losses, result.ties, result.errors
