"""Walks the TUI along a route, and compares its screen with a text file."""

import asyncio
import difflib
import os
import re

import pytest

_STEP = re.compile(r"<([^>]+)>|'([^']+)'|(\S+)")
# A function is timed in a process of its own, which the tests' stopped clock doesn't reach.
_LATENCY = re.compile(r"\b(\d+ ms|\d+\.\d s)\b(.*?)(?=  | ?│|$)")
_PERCENTILES = re.compile(r"p50 .*? p99 \S+ m?s *")
_NO_TIME = "p50 0 ms, p95 0 ms, p99 0 ms"
_LOOKS_TO_WRITE, _LOOKS_TO_FAIL = 25, 250


async def walk(tui, route):
    """A route is keys, `'text to type'` and `<text to wait for>`, with spaces between."""
    for awaited, typed, key in _STEP.findall(route):
        if awaited:
            await tui.sees(awaited)
        else:
            await tui.press(*(typed or [key]))


def steady_text(tui):
    """The screen, with every latency as `0 ms`. What follows it on the line stays in its column."""

    def zero(match):
        return f"0 ms{match[2]}{' ' * (len(match[1]) - len('0 ms'))}"

    lines = (_PERCENTILES.sub(lambda match: _NO_TIME.ljust(len(match[0])), line) for line in tui.lines)
    return "".join(_LATENCY.sub(zero, line).rstrip() + "\n" for line in lines)


async def at_rest(tui, looks, wanted=None):
    """The screen once it is `wanted`, or has stayed the same with no work going. Looks stretch with the load."""
    text, same = steady_text(tui), 0
    while text != wanted and same < looks:
        await asyncio.sleep(0.02)
        before, text = text, steady_text(tui)
        busy = any(worker.group in ("writes", "background") for worker in tui.app.workers)
        same = same + 1 if text == before and not busy else 0
    return text


async def assert_snapshot(tui, file):
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        file.write_text(await at_rest(tui, _LOOKS_TO_WRITE), "utf-8")
        return
    wanted = file.read_text("utf-8") if file.exists() else ""
    if (text := await at_rest(tui, _LOOKS_TO_FAIL, wanted)) != wanted:
        diff = difflib.unified_diff(wanted.splitlines(True), text.splitlines(True), file.name, "the screen")
        pytest.fail(f"{''.join(diff)}\nIf that is meant, run again with UPDATE_SNAPSHOTS=1.", pytrace=False)
