"""`evaluate` in a real Jupyter kernel, and on a real terminal."""

import os
import pty
import subprocess
import sys

import pytest
from jupyter_client import KernelManager

pytestmark = pytest.mark.integration

CELLS = """
import asyncio
from evaltrail import Workspace, aevaluate, evaluate
rows, GREETING, loop = [{"id": n, "name": f"n{n}"} for n in range(3)], "Hello", asyncio.get_running_loop()
def greet(name):
    return f"{GREETING}, {name}"
def run():
    polite = {"polite": lambda actual: actual.startswith("Hello")}
    return evaluate("greetings", cases=rows, key="id", target=greet, evaluators=polite, reuse=True)
run()
---
def greet(name):  # The same cell, run again.
    return f"{GREETING}, {name}"
run().targets[0].reused
---
GREETING = "<i>Yo</i>"
run()
---
def greet(name):
    return name
run()
[each.what for pair in ((2, 3), (3, 4)) for each in Workspace().runs.explain(*pair)[0].causes]
---
async def is_here():
    return asyncio.get_running_loop() is loop
(await aevaluate("loops", cases=rows, target=is_here, evaluators={"here": lambda actual: actual})).passed
"""


@pytest.fixture
def kernel(tmp_path):
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"), transport="ipc", ip="kernel")
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_notebook_shows_a_bar_and_a_table_and_notices_edited_cells(kernel):
    def execute(cell):
        messages = []
        reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return {each["msg_type"]: each["content"].get("data") for each in messages}

    first, again, changed, explained, awaited = map(execute, CELLS.split("---"))
    assert "<progress" in first["display_data"]["text/html"]
    assert first["update_display_data"]["text/html"] == ""
    assert first["execute_result"]["text/plain"].startswith("Run 1 of greetings: passed.")
    assert again["execute_result"]["text/plain"] == "3"
    assert "&lt;i&gt;Yo&lt;/i&gt;, n0</td>" in changed["execute_result"]["text/html"]
    causes = ["new values in the target's variables", "the target's new code"]
    assert explained["execute_result"]["text/plain"] == repr(causes)
    assert awaited["execute_result"]["text/plain"] == "True"


def test_a_terminal_shows_a_bar_and_can_debug_a_callable():
    code = """
from evaltrail import evaluate
def target(n):
    breakpoint()
    return n
print(evaluate("s", cases=[{"n": 7001}], target=target, concurrency=1).status)
"""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as stderr:
        done = subprocess.run([sys.executable, "-c", code], input=b"p n\nc\n", stdout=subprocess.PIPE, stderr=stderr)
        shown = terminal.read(4096)
    assert b"7001" in done.stdout and done.stdout.endswith(b"completed\n")
    assert b"] Run 1: " in shown and shown.endswith(b"\r\x1b[K")
