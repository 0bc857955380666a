"""The keys that test a connection and suggest a case's name."""

import threading

import pytest

from evaltrail.tui.setup.tab import SetupTab
from support.model_server import ModelServer, error
from support.projects import write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow

CHAT = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "small", "prompt": "{question}"}}


def project(folder, server):
    connections = [{"name": "c", "base_url": server.url}]
    workspace = write_suite(folder, cases=[{"question": "Refund?"}], connections=connections, targets=[CHAT])
    workspace.suites.apply("suite.json")
    return workspace


async def test_a_connection_is_tested_as_saved_and_as_drafted(tmp_path):
    with ModelServer("OK", error(404, "No model [/] here")) as server:
        workspace = project(tmp_path, server)
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite("2", "gate")
            tui.app.screen.query_one(SetupTab).browser.table.select(("connections", "c"))
            await tui.press("T")
            await tui.sees("✓ Connection 'c' works")
            await tui.press("escape", "e")
            await tui.sees("Test ^t", "Cancel esc")
            await tui.press("d", "ctrl+t")
            await tui.sees("✗ Connection 'cd' has no model", "[/]")
    assert [each.name for each in workspace.connections.list("s")] == ["c"]


async def test_a_suggested_name_is_saved_by_the_user_and_never_replaces_what_was_typed_meanwhile(tmp_path):
    typed = threading.Event()
    with ModelServer('{"name": "Refund window"}', lambda _: typed.wait(60) and '{"name": "Late"}') as server:
        workspace = project(tmp_path, server)
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite()
            await tui.sees("a add", "Refund?")
            await tui.press("n")
            await tui.sees("Refund window", "Proposed by", "^g case")
            assert workspace.cases.get("s", "c1")
            await tui.press("enter")
            await tui.loses("Cancel")
            assert workspace.cases.get("s", "Refund window")
            await tui.press("a")
            await tui.sees("made up if empty")
            await tui.press("down", "q", "ctrl+n", "up", "x")
            typed.set()
            await tui.sees("The name that you typed stays", "Late")
    assert server.requests[-1].prompt == '{"question": "q"}'
