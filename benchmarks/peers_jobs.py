"""Writes the cases that evaltrail and pydantic-evals are both given, and evaltrail's suite for them."""

import json
from pathlib import Path

_BOT = "async def answer(question):\n    return question.upper()\n"
_SUITE = """\
name: orders
sources:
  - {name: orders, path: cases.jsonl, key: id}
evaluators:
  - {name: same, kind: exact_match, inputs: {expected: case.expected}}
  - {name: mentions, kind: keywords, options: {keywords: ORDER}}
  - {name: short, kind: string_length, options: {max: 80}}
"""
_FUNCTION = """\
targets:
  - {name: bot, kind: python, options: {function: "bot.py:answer"}}
"""
_CHAT = """\
connections:
  - {name: local, base_url: "URL"}
targets:
  - {name: bot, kind: chat, options: {connection: local, model: small, prompt: "{question}"}}
"""


def _row(number: int) -> dict[str, object]:
    """Return one case. Each check fails on a different share of cases, so equal counts show that the checks match."""
    thing = "order" if number % 7 else "parcel"
    question = f"What happened to {thing} {number}, which was placed on day {number % 365} and never came?"
    question += "" if number % 13 else " It was a birthday present."
    return {"id": number, "question": question, "expected": question.upper() if number % 10 else "It was refunded."}


def write_job(folder: Path, cases: int, url: str | None) -> None:
    """Write the cases and a suite whose target is the chat endpoint at `url`, or a function if `url` is None."""
    with (folder / "cases.jsonl").open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(_row(number)) + "\n" for number in range(cases))
    (folder / "bot.py").write_text(_BOT)
    (folder / "suite.yaml").write_text(_SUITE + (_CHAT.replace("URL", url) if url else _FUNCTION))


def count_passes(summary: str) -> dict[str, int]:
    """Count each check's passes in the output of `run start --json`, in the form that peers_pydantic.py prints."""
    [target] = json.loads(summary)["targets"]
    passes = {name.partition(".")[0]: round(each["mean"] * each["scored"]) for name, each in target["metrics"].items()}
    return {"cases": target["cases"] - target["errors"], **passes}
