"""Projects whose target's labels are recorded in the cases, so that a run calls nothing."""

from support.projects import write_suite

INTENT = {"name": "intent", "kind": "classification", "inputs": {"expected": "case.label"}}
ERROR = object()
"""Stands for an output that the target fails to give."""
BOT = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.reply.said"}}
TICKETS = [
    *[("billing", "billing")] * 4,
    *[("billing", "refund")] * 2,
    ("billing", ERROR),
    *[("refund", " Refund\n")] * 2,
    ("refund", ["a", "list"]),
]


def classified(folder, pairs, least=None, **settings):
    """Write a suite with a case for each (expected, output). `least` maps the gate's metrics to their thresholds."""
    cases = [
        {
            "name": f"c{number}",
            "values": {"n": number, "label": label, "reply": {} if said is ERROR else {"said": said}},
        }
        for number, pair in enumerate(pairs)
        if pair
        for label, said in [pair]
    ]
    gate = {"min_pass_rate": 0, "metrics": {f"intent.{name}": {"at_least": at} for name, at in (least or {}).items()}}
    columns = {"n": "integer", "label": "json", "reply": "json"}
    return write_suite(
        folder,
        **{"columns": columns, "cases": cases, "targets": [BOT], "evaluators": [INTENT], "gate": gate} | settings,
    )


def figures(run, evaluator="intent"):
    return run.targets[0].classification[evaluator]


def failures(run):
    return list(run.targets[0].gate_failures)
