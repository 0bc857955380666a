"""The one retry policy, through targets and a loopback server."""

import asyncio
import random
import socket
import threading
import time
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from evaltrail.domain.scoring.requests import AbortRun, CallFailed
from evaltrail.domain.suite.model import Connection
from support.cli import cli
from support.model_server import Response, completion, error
from support.projects import write_suite
from support.targets import opened

OPTIONS = {"connection": "c", "model": "small", "prompt": "{question}"}
LIMITED = error(429, "Slow down", retry_after=0)
BUSY = Response(503, "server busy", {"Retry-After": 0})


@pytest.fixture
def chat(tmp_path, server):
    @asynccontextmanager
    async def open_chat(*script, url=server.url, timeout=30, **limits):
        server.script = list(script) or server.script
        settings = {"connections": [Connection("id", "c", url, "KEY", **limits)], "environ": {"KEY": "sk-secret"}}
        async with opened(tmp_path, "chat", OPTIONS, timeout=timeout, **settings) as call:
            yield call

    return open_chat


async def all_of(call, count, concurrency):
    questions, outputs = iter(range(count)), []

    async def work():
        for question in questions:
            outputs.append(int((await call(str(question))).output))

    await asyncio.gather(*(work() for _ in range(concurrency)))
    return sorted(outputs)


class Load:
    """A step that holds each request for a moment, and notes how many it held then."""

    def __init__(self, refuses, seconds):
        self.refuses, self.seconds, self.held, self.seen = refuses, seconds, 0, []
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            if self.refuses(self.held):
                return LIMITED
            self.held += 1
            self.seen.append(self.held)
        time.sleep(self.seconds)
        with self.lock:
            self.held -= 1
        return request.prompt


async def test_with_429_on_a_fifth_of_1000_calls_all_finish_and_concurrency_stays(tmp_path, server):
    dice = random.Random(7)
    load = Load(lambda _: dice.random() < 0.2, 0.03)
    server.script = [lambda request: reply if (reply := load(request)) is LIMITED else Response(body=reply)]
    body = {"messages": [{"content": "{question}"}]}
    async with opened(tmp_path, "http", {"url": server.url, "body": body}) as call:
        assert await all_of(call, 1000, 64) == list(range(1000))
    assert len(server.requests) > 1200 and len(load.seen) == 1000
    assert max(load.seen[700:]) > 8


async def test_concurrency_backs_off_to_what_a_server_takes_and_recovers(chat, server):
    load = Load(lambda held: held >= 2 and len(load.seen) < 60, 0.03)
    async with chat(load) as call:
        assert await all_of(call, 160, 24) == list(range(160))
    # Unchecked, 22 callers would come back every 25 ms for most of a second.
    assert len(server.requests) - 160 < 90
    assert max(load.seen[60:]) > 5


async def test_waiting_out_a_limit_counts_toward_neither_deadline_nor_latency(chat, server):
    async with chat("warm", error(429, "Wait", retry_after=0.6), "done", timeout=0.5) as call:
        await call.together("q")
        reply = await call("q")
    assert reply.output == "done"
    assert reply.latency == reply.trace["calls"][-1]["seconds"]
    assert server.requests[2].time - server.requests[1].time >= 0.6


async def test_requests_a_minute_are_kept_and_the_queue_has_no_deadline(chat, server):
    async with chat(requests_per_minute=600, timeout=0.6) as call:
        started = time.monotonic()
        assert await all_of(call, 9, 9) == list(range(9))
    assert all(request.time - started >= 0.1 * place for place, request in enumerate(server.requests))


async def test_tokens_a_minute_are_kept_by_the_servers_own_count(chat, server):
    async with chat(lambda request: completion(request.prompt, tokens=(10, 4990)), tokens_per_minute=3_000_000) as call:
        started = time.monotonic()
        await call("0")
        await all_of(call, 4, 4)
    assert all(request.time - started >= 0.1 * place for place, request in enumerate(server.requests))


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (error(401, "Bad key sk-secret"), r"denies access \(401: .Bad key \[\$KEY\].*Check the key in KEY"),
        (Response(400, [{"error": {"message": "API key not valid."}}]), "denies access"),
        (error(429, "Pay up", "insufficient_quota"), "no quota left"),
        (error(400, "Your credit balance is too low."), "no quota left"),
        (error(402, "Add credits"), "no quota left"),
        (error(429, "Come back tomorrow", retry_after=3600), "doesn't lift"),
    ],
)
async def test_what_every_call_would_meet_aborts_and_nothing_more_is_sent(chat, server, step, said):
    async with chat(step, requests_per_minute=1) as call:
        errors = await call.together("a", "b", "c")
        with pytest.raises(AbortRun, match=said) as last:
            await call("d")
    assert {(type(each), str(each)) for each in errors} == {(AbortRun, str(last.value))}
    assert len(server.requests) == 1


async def test_a_server_that_only_ever_limits_aborts(chat):
    async with chat(LIMITED) as call:
        with pytest.raises(AbortRun, match="every request with a rate limit"):
            await call("q")


async def test_no_retry_is_made_with_too_little_time_left(chat):
    async with chat(BUSY, timeout=0.1) as call:
        failures = [(await call.together(question))[0] for question in "abcde"]
    assert [len(failure.trace["calls"]) for failure in failures] == [1] * 5


async def test_a_port_where_nothing_listens_aborts(chat):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        async with chat(url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1", timeout=0.5) as call:
            with pytest.raises(AbortRun, match=r"could not be reached: nothing listens.*server is running"):
                await call("q")


@pytest.mark.parametrize("step", [BUSY, Response(fault="hang"), error(404, "No such model")])
async def test_an_endpoint_that_fails_every_call_aborts(chat, step):
    async with chat(step, timeout=0.4) as call:
        await call.together(*"abcdefghij")
        with pytest.raises(AbortRun, match="calls in a row"):
            await call("q")


@pytest.mark.parametrize("step", [error(403, "Flagged"), error(413, "Big")])
async def test_requests_that_are_refused_one_by_one_never_abort(chat, step):
    async with chat(step) as call:
        assert Counter(map(type, await call.together(*"abcdefghijkl"))) == {CallFailed: 12}


async def test_slow_calls_never_abort_while_others_are_answered(chat):
    async with chat(lambda request: Response(fault="hang") if request.prompt == "x" else "ok", timeout=0.6) as call:
        assert Counter(map(type, await call.together(*"x" * 10, "a"))) == {CallFailed: 10, str: 1}


def suite(folder, server, count):
    cases = [{"question": str(number)} for number in range(count)]
    targets = [{"name": "bot", "kind": "chat", "options": OPTIONS}]
    connections = [{"name": "c", "base_url": server.url}]
    check = {"name": "same", "kind": "exact_match", "inputs": {"expected": "case.question"}}
    return write_suite(folder, cases=cases, targets=targets, connections=connections, evaluators=[check])


def test_a_last_call_that_drips_for_ever_is_one_timeout_beside_nine_results(tmp_path, server):
    server.script = [LIMITED, LIMITED, lambda asked: Response(fault="drip") if asked.prompt == "9" else asked.prompt]
    suite(tmp_path, server, 10)
    run = cli(tmp_path, "run", "start", "suite.json", "--timeout", "1.5", "--json").json
    assert (run["status"], run["targets"][0]["passed"], run["targets"][0]["errors"]) == ("completed", 9, 1)
    assert "timed out after 1.5 s" in cli(tmp_path, "run", "results", "1", "--json").out


def test_a_bad_key_is_a_tried_trials_error_and_ends_a_run_resumably(tmp_path, server):
    server.script = [error(401, "Who?")]
    workspace = suite(tmp_path, server, 30)
    aborted = cli(tmp_path, "run", "start", "suite.json")
    assert (aborted.code, (aborted.out + aborted.err).count("denies access")) == (3, 1)
    assert len(server.requests) <= 10
    assert "denies access" in workspace.trials.try_one("s").trial.error
    server.script = [lambda request: request.prompt]
    assert cli(tmp_path, "run", "resume", "1", "--json").json["targets"][0]["passed"] == 30
