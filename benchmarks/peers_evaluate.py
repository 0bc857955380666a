"""Runs the benchmark's cases with `evaluate`, and prints the run as `run start --json` would.

peers.py runs this in the cases' folder, with the concurrency. It does what peers_pydantic.py does: it reads the rows
into a list, and scores them with two built-in evaluators and one function of its own.
"""

import json
import sys

from evaltrail import evaluate


async def answer_immediately(question: str) -> str:
    return question.upper()


def main(concurrency: str) -> None:
    with open("cases.jsonl", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    evaluators = {
        "same": {"kind": "exact_match", "inputs": {"expected": "case.expected"}},
        "mentions": {"kind": "keywords", "options": {"keywords": "ORDER"}},
        "short": lambda actual: len(actual) <= 80,
    }
    run = evaluate(
        "orders", cases=rows, key="id", target=answer_immediately, evaluators=evaluators, concurrency=int(concurrency)
    )
    print(json.dumps(run.as_json()))


if __name__ == "__main__":
    main(*sys.argv[1:])
