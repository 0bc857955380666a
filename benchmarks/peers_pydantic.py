"""Runs the benchmark's cases with pydantic-evals, and prints how many cases passed each check.

peers.py runs this in the peer's own environment and the cases' folder, with the concurrency and an optional base URL.
"""

import json
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, EqualsExpected, Evaluator, EvaluatorContext


@dataclass
class Short(Evaluator[str, str]):
    def evaluate(self, ctx: EvaluatorContext[str, str]) -> bool:
        return len(ctx.output) <= 80


async def answer_immediately(question: str) -> str:
    return question.upper()


def chat_task(url: str) -> Callable[[str], Awaitable[str | None]]:
    from openai import AsyncOpenAI, DefaultAioHttpClient

    # The faster of openai's two transports, which evaltrail uses too.
    client = AsyncOpenAI(base_url=url, api_key="none", http_client=DefaultAioHttpClient())

    async def ask(question: str) -> str | None:
        reply = await client.chat.completions.create(model="small", messages=[{"role": "user", "content": question}])
        return reply.choices[0].message.content

    return ask


def main(concurrency: str, url: str | None = None) -> None:
    with open("cases.jsonl", encoding="utf-8") as lines:
        rows = map(json.loads, lines)
        cases = [Case(name=str(row["id"]), inputs=row["question"], expected_output=row["expected"]) for row in rows]
    checks = [EqualsExpected(evaluation_name="same"), Contains("ORDER", evaluation_name="mentions"), Short()]
    dataset = Dataset(name="orders", cases=cases, evaluators=checks)
    report = dataset.evaluate_sync(
        chat_task(url) if url else answer_immediately, max_concurrency=int(concurrency), progress=False
    )
    passes = Counter(name.lower() for case in report.cases for name, check in case.assertions.items() if check.value)
    print(json.dumps({"cases": len(report.cases), **passes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
