"""Sends the TUI a sequence of keys, and compares its screen with a text file."""

import asyncio
import difflib
import os
import re

import pytest

_STEP = re.compile(r"<([^>]+)>|'([^']+)'|(\S+)")
# Latencies vary, because a function is timed in a worker process, where the tests' frozen clock doesn't apply.
_LATENCY = re.compile(r"\b(\d+ ms|\d+\.\d s)\b(.*?)(?=  | ?│|$)")
_PERCENTILES = re.compile(r"p50 .*? p99 \S+ m?s *")
_NO_TIME = "p50 0 ms, p95 0 ms, p99 0 ms"
_POLLS_TO_WRITE, _POLLS_TO_FAIL = 25, 250


async def walk(tui, route):
    """Follow a route: a space-separated list of keys, `'text to type'` and `<text to wait for>`."""
    for awaited, typed, key in _STEP.findall(route):
        if awaited:
            await tui.sees(awaited)
        else:
            await tui.press(*(typed or [key]))


def steady_text(tui):
    """Return the screen's text with every latency replaced by `0 ms`, keeping the columns aligned."""

    def zero(match):
        return f"0 ms{match[2]}{' ' * (len(match[1]) - len('0 ms'))}"

    lines = (_PERCENTILES.sub(lambda match: _NO_TIME.ljust(len(match[0])), line) for line in tui.lines)
    return "".join(_LATENCY.sub(zero, line).rstrip() + "\n" for line in lines)


async def _wait_until_stable(tui, polls, wanted=None):
    """Return the screen's text once it equals `wanted`, or has been idle and unchanged for `polls` polls."""
    # Counting polls instead of seconds makes the wait longer on a busy machine.
    text, same = steady_text(tui), 0
    while text != wanted and same < polls:
        await asyncio.sleep(0.02)
        before, text = text, steady_text(tui)
        busy = any(worker.group in ("writes", "background") for worker in tui.app.workers)
        same = same + 1 if text == before and not busy else 0
    return text


async def assert_snapshot(tui, file):
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        file.write_text(await _wait_until_stable(tui, _POLLS_TO_WRITE), "utf-8")
        return
    wanted = file.read_text("utf-8") if file.exists() else ""
    if (text := await _wait_until_stable(tui, _POLLS_TO_FAIL, wanted)) != wanted:
        diff = difflib.unified_diff(wanted.splitlines(True), text.splitlines(True), file.name, "the screen")
        pytest.fail(f"{''.join(diff)}\nIf the change is intended, run again with UPDATE_SNAPSHOTS=1.", pytrace=False)
