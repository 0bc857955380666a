"""Runs the benchmark's cases with `evaluate`, and prints the run as `run start --json` would.

peers.py runs this in the cases' folder, with the concurrency and how the length is checked: `built-in` or `callable`.
Like peers_pydantic.py, it reads the rows into a list first.
"""

import json
import sys

from evaltrail import evaluate

LENGTH_CHECKS = {
    "built-in": {"kind": "string_length", "options": {"max": 80}},
    "callable": lambda actual: len(actual) <= 80,
}


async def answer_immediately(question: str) -> str:
    return question.upper()


def main(concurrency: str, length_check: str) -> None:
    with open("cases.jsonl", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    evaluators = {
        "same": {"kind": "exact_match", "inputs": {"expected": "case.expected"}},
        "mentions": {"kind": "keywords", "options": {"keywords": "ORDER"}},
        "short": LENGTH_CHECKS[length_check],
    }
    run = evaluate(
        "orders", cases=rows, key="id", target=answer_immediately, evaluators=evaluators, concurrency=int(concurrency)
    )
    print(json.dumps(run.as_json()))


if __name__ == "__main__":
    main(*sys.argv[1:])
