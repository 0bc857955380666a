"""Small runs of several targets, for tests of the matrix."""

from support.projects import MATCH, run_suite, write_suite

HOSTILE = "@team <b>x</b> [/] `a|b` \x1b[31m\n\n# 日本語"
_GRADED = MATCH | {"when": "case.expected"}
_CASES = {
    "agreed": {"question": "Open today?", "topic": "hours", "expected": "yes", "old": "yes", "new": "yes"},
    "fixed": {"question": "Refund?", "topic": "billing", "expected": "30 days", "old": "14 days", "new": "30 days"},
    "both wrong": {"question": "Price?", "topic": "billing", "expected": "$5", "old": "", "new": "$6"},
    "crashed": {"question": "Ship abroad?", "topic": "shipping", "expected": "yes", "old": "no"},
    "ungraded": {"question": "Hello", "topic": "hours", "old": "Hi", "new": "Hey"},
    "[b]返金[/]": {"question": HOSTILE, "topic": "billing", "expected": "ok", "old": "ok", "new": HOSTILE},
}
_HELD = """
    import os, time

    PASSES = ["yes"] * {passes}

    def answer(question):
        if question == "held" and PASSES:
            return PASSES.pop()
        while question == "held" and not os.path.exists("go"):
            time.sleep(0.02)
        return "no"
"""


def recorded(name, column, input="output"):
    return {"name": name, "kind": "recorded", "inputs": {input: f"case.{column}"}}


def run_targets(folder, cases, targets, **options):
    workspace = write_suite(folder, cases=cases, targets=targets, evaluators=[_GRADED])
    run_suite(workspace, **options)
    return workspace


def two_targets(folder):
    """Run `old` and `new`, which disagree on `fixed`, `crashed` and the last case."""
    cases = [{"name": name, "values": values} for name, values in _CASES.items()]
    return run_targets(folder, cases, [recorded("old", "old"), recorded("new", "new")])


def twelve_targets(folder, cases=3):
    """Run targets that are named like variants. Only the last fails, on every second case."""
    names = [f"bot/model=large-2026-{model},temperature={heat}" for model in "abcd" for heat in (0, 0.5, 1)]
    targets = [recorded(name, "last" if name == names[-1] else "expected") for name in names]
    answer = "It arrives in a week or so."
    return run_targets(
        folder, [{"expected": answer, "last": "Never." if n % 2 else answer} for n in range(cases)], targets
    )


def write_held(folder, passes=0):
    """Write a suite whose target `slow` passes the second of 40 cases `passes` times, then blocks until `go` exists."""
    cases = [{"question": "held" if number == 2 else "quick", "expected": "yes"} for number in range(1, 41)]
    targets = [
        recorded("saved", "expected"),
        {"name": "slow", "kind": "python", "options": {"function": "bot.py:answer"}},
    ]
    return write_suite(folder, _HELD.format(passes=passes), cases=cases, targets=targets, evaluators=[MATCH])
