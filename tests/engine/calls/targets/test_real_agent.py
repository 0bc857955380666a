"""A pydantic-ai agent with its usual instrumentation, in an environment that has no evaltrail."""

import json
import subprocess
import sys
import threading

import pytest

from support.cli import cli
from support.model_server import ModelServer, completion, tool_call
from support.projects import write_suite

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

REQUIREMENTS = ["pydantic-ai-slim[openai]>=2.85,<2.86", "opentelemetry-sdk"]
AGENT = """
import os
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

def get_weather(city: str) -> str:
    return f"sunny in {city}"

async def get_price(sku: str, count: int) -> float:
    return count * 1.5

def refund(order: int) -> str:
    raise LookupError(f"no order {order}")

Agent.instrument_all()
provider = OpenAIProvider(base_url=os.environ["AGENT_MODEL_URL"], api_key="none")
agent = Agent(OpenAIChatModel("small", provider=provider), tools=[get_weather, get_price, refund])

async def answer(question):
    return (await agent.run(question)).output
"""
CASES, CONCURRENCY, RAISING = 44, 10, (7, 18, 29, 40)
PRICE = {"input": 2.0, "output": 8.0}


def steps(number):
    """Return the tool calls of each of the model's replies in one case."""
    weather = {"name": "get_weather", "arguments": {"city": f"city {number}"}}
    price = {"name": "get_price", "arguments": {"sku": f"sku-{number}", "count": number}}
    if number in RAISING:
        return [[weather], [{"name": "refund", "arguments": {"order": number}}]]
    return [*[[], [[weather]], [[price], [weather]], [[weather, price]]][number % 4], []]


def calls(number):
    return [call for step in steps(number) for call in step]


def tokens(number, step):
    return 100 + 7 * number + 30 * step, 10 + number + step


def model():
    """Return a model's script, which answers nobody until it has as many requests as may run at once."""
    everyone = threading.Barrier(CONCURRENCY, timeout=120)

    def reply(request):
        messages = request.body["messages"]
        number = int(next(each["content"] for each in messages if each["role"] == "user"))
        step = sum(each["role"] == "assistant" for each in messages)
        if number < CONCURRENCY and not step:
            everyone.wait()
        if not (asked := [tool_call(call["name"], **call["arguments"]) for call in steps(number)[step]]):
            body = completion(f"done {number}", tokens=tokens(number, step))
        else:
            body = completion(None, finish="tool_calls", tokens=tokens(number, step), tool_calls=asked)
        body["usage"]["total_tokens"] = sum(tokens(number, step))
        return body | {"model": "small", "created": 1}

    return reply


def build_environment(folder):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, *REQUIREMENTS], check=True)


def run_agent(folder, code, url, **options):
    """Run the agent on every case with `run start`, and return the trials in the order of their cases."""
    (folder / ".env").write_text(f"AGENT_MODEL_URL={url}\n")
    workspace = write_suite(
        folder,
        code,
        cases=[{"question": str(number), "calls": calls(number)} for number in range(CASES)],
        connections=[{"name": "local", "base_url": url, "prices": {"small": PRICE}}],
        targets=[{"name": "bot", "kind": "python", "options": {"function": "bot.py:answer", "spans": True, **options}}],
        evaluators=[
            {"name": "tools", "kind": "tool_calls", "inputs": {"expected": "case.calls"}, "options": {"only": True}}
        ],
    )
    result = cli(folder, "run", "start", "suite.json", "--concurrency", str(CONCURRENCY))
    assert result.code in (0, 1), result
    with workspace:
        return [workspace.trials.get(1, trial.key) for trial in list(workspace.trials.list(1))]


def check_trial(number, detail):
    counts = [tokens(number, step) for step in range(len(steps(number)))]
    sent, received = map(sum, zip(*counts, strict=True))
    cost = pytest.approx((sent * PRICE["input"] + received * PRICE["output"]) / 1e6, rel=1e-9)
    assert detail.trial.usage == {"input_tokens": sent, "output_tokens": received, "cost": cost}
    assert sorted(detail.trace["tool_calls"], key=json.dumps) == sorted(calls(number), key=json.dumps)
    assert "spans_note" not in detail.trace


def test_every_trial_has_its_own_tool_calls_tokens_and_cost(tmp_path):
    build_environment(tmp_path / ".venv")
    with ModelServer(model()) as server:
        trials = run_agent(tmp_path, AGENT, server.url)
    assert len(trials) == CASES
    for number, detail in enumerate(trials):
        check_trial(number, detail)
        trial, trace = detail.trial, detail.trace
        if number not in RAISING:
            assert (trial.outcome, trial.output) == ("passed", f"done {number}")
            continue
        assert trial.error.startswith(f"LookupError: no order {number} (bot.py:")
        assert [span["tool"] for span in trace["spans"] if span["kind"] == "tool" and span["error"]] == ["refund"]
        assert "frames folded: pydantic_ai" in trace["traceback"]
        assert len(trace["traceback"].splitlines()) < 40
