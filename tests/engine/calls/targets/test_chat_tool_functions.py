import asyncio
import json

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Connection
from evaltrail.engine import RunOptions
from support.cli import ok
from support.model_server import completion, tool_call
from support.projects import write_suite
from support.targets import opened, write
from support.tui import open_tui

SHOP = '''
    import enum, os, time
    from os import getcwd
    from typing import Literal

    class Speed(enum.Enum):
        SLOW = "slow"

    _carts = {}

    def add(item: str, session, counts: list[int] | None = None, speed: Speed = Speed.SLOW, size: Literal[1, 2] = 1):
        """Put an item in the cart."""
        print("adding", item)
        _carts.setdefault(session, []).append(item)
        return speed.name

    async def cart(session):
        return _carts.get(session, [])

    def pay():
        raise ValueError("Card declined")

    def crash():
        os._exit(3)

    def _wipe():
        return "wiped"
'''


def scripted(request):
    """A model that makes the calls which the question lists, one in each step, and then repeats the results."""
    messages = request.body["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    for name, arguments in json.loads(messages[0]["content"])[len(results) :]:
        return completion(None, finish="tool_calls", tool_calls=[tool_call(name, **arguments)])
    return " | ".join(results)


def steps(*names, **arguments):
    return json.dumps([[name, arguments if name == "add" else {}] for name in names])


def shop(root, server, source=SHOP, **options):
    write(root, {"shop.py": source})
    server.script = [scripted]
    options = {"connection": "c", "model": "m", "prompt": "{question}", "tool_functions": "shop.py"} | options
    return opened(root, "chat", options, connections=[Connection("id", "c", server.url)])


async def test_a_files_own_public_functions_are_the_tools_and_each_trial_has_its_own_session(tmp_path, server):
    async with shop(tmp_path, server) as call:
        questions = [steps("add", "cart", item=item, speed="slow", session="forged") for item in "abc"]
        assert await call.together(*questions) == [f'SLOW | ["{item}"]' for item in "abc"]
        reply = await call(steps("pay", "getcwd", "_wipe", "add"))
    paid, imported, private, unfit = reply.output.split(" | ")
    assert paid.startswith("Error: ValueError: Card declined") and "Card declined" in reply.trace["traceback"]
    assert "no tool named 'getcwd'" in imported and "no tool named '_wipe'" in private and "'item'" in unfit
    assert [each.get("is_error") for each in reply.trace["messages"] if each["role"] == "tool"] == [True] * 4
    add, *others = (tool["function"] for tool in server.requests[0].body["tools"])
    assert [tool["name"] for tool in others] == ["cart", "pay", "crash"]
    assert add["description"] == "Put an item in the cart." and add["parameters"]["required"] == ["item"]
    assert add["parameters"]["properties"] == {
        "item": {"type": "string"},
        "counts": {"type": "array", "items": {"type": "integer"}},
        "speed": {"type": "string", "enum": ["slow"]},
        "size": {"type": "integer", "enum": [1, 2]},
    }


async def test_only_declared_tools_are_called_and_a_given_result_comes_before_a_function(tmp_path, server):
    tools = [{"name": "add"}, {"name": "pay"}]
    async with shop(tmp_path, server, tools=tools, tool_results={"pay": "paid"}) as call:
        reply = await call(steps("add", "pay", "crash", item="a"))
    assert reply.output.startswith("SLOW | paid | Error: There is no tool named 'crash'")
    assert (reply.trace["printed"], reply.fingerprint) == ("adding a\n", call.caller.fingerprint)


async def test_a_crash_fails_its_own_trial_and_others_start_again_with_their_tokens_counted(tmp_path, server):
    waits_once = """
    def wait():
        if not os.path.exists("w"):
            open("w", "w").close()
            time.sleep(60)
    """
    async with shop(tmp_path, server, SHOP + waits_once) as call:
        innocent = asyncio.create_task(call(steps("add", "wait", "cart", item="a")))
        while not (tmp_path / "w").exists():
            await asyncio.sleep(0.01)
        with pytest.raises(CallFailed, match=r"The tool crash gave no result: shop\.py ended its process"):
            await call(steps("crash"))
        reply = await innocent
    assert (reply.output, reply.usage["input_tokens"]) == ('SLOW | null | ["a"]', 60)


@pytest.mark.parametrize(
    ("source", "options", "said"),
    [
        ("def find(): ...", {"tools": [{"name": "fnd"}]}, "no function in shop.py named 'fnd'"),
        ("def find(when: range): ...", {}, "'when' of find.*the option `tools`"),
        ("import absent", {}, r"shop\.py can't be loaded"),
    ],
)
async def test_a_file_that_cannot_serve_the_tools_is_refused(tmp_path, server, source, options, said):
    with pytest.raises(Refused, match=said) as refusal:
        async with shop(tmp_path, server, source, **options):
            pass
    assert refusal.value.field == "options.tool_functions"


def test_the_file_lies_beside_its_suite_and_an_edit_of_it_ends_reuse(tmp_path, server):
    write(tmp_path, {"evals/shop.py": "def cart(): return 'empty'"})
    server.script = [scripted]
    options = {"connection": "c", "model": "m", "prompt": "{q}", "tool_functions": "shop.py", "max_steps": 4}
    workspace = write_suite(
        tmp_path,
        cases=[{"q": steps("cart")}],
        connections=[{"name": "c", "base_url": server.url}],
        targets=[{"name": "bot", "kind": "chat", "options": options}],
        evaluators=[{"name": "used", "kind": "tool_calls", "options": {"expected": ["cart"]}}],
    )
    (tmp_path / "suite.json").rename(tmp_path / "evals/suite.json")
    assert "1 to 4 calls, of unknown cost" in ok(tmp_path, "run", "start", "evals/suite.json", "--dry-run").out
    requests = []
    for source in ("", "", "\nLIMIT = 1"):
        write(tmp_path, {"evals/shop.py": f"def cart(): return 'empty'{source}"})
        assert workspace.runs.start("evals/suite.json", RunOptions(reuse=True)).targets[0].passed == 1
        requests.append(len(server.requests))
    assert requests == [2, 2, 4]


async def test_flags_and_the_form_set_the_results_as_an_option_and_as_an_input(tmp_path, server):
    server.script = [scripted]
    cases = [{"q": steps("cart", "pay"), "own": {"pay": "paid"}}]
    workspace = write_suite(tmp_path, cases=cases, connections=[{"name": "c", "base_url": server.url}], targets=[])
    workspace.suites.apply("suite.json")
    options = ["connection=c", "model=m", "prompt={q}", 'tools=[{"name": "cart"}, {"name": "pay"}]']
    options += ['tool_results={"cart": "empty"}', "max_steps=3"]
    flags = [word for option in options for word in ("--option", option)]
    ok(tmp_path, "target", "add", "s", "bot", "--kind", "chat", *flags, "--input", "tool_results=case.own")
    [before] = workspace.suites.get("s").targets
    async with open_tui(workspace) as tui:
        await tui.open_suite("2", "bot")
        await tui.press("e")
        await tui.sees("Cancel")
        await tui.press("2", "enter")
        await tui.loses("Cancel")
    assert workspace.suites.get("s").targets[0].written() == before.written() | {"name": "bot2"}
    run = workspace.runs.start("s", RunOptions())
    assert [trial.output for trial in workspace.trials.page(run.run, 0, 9)] == ["empty | paid"]
