"""Opening prompts in the editor, and adding a connection from inside another form."""

import pytest

from support.model_server import ModelServer
from support.projects import run_suite, write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Set an editor that is named like one that takes a line. It logs its arguments, and appends `addition`."""
    script = tmp_path / "nano"
    script.write_text(f'#!/bin/sh\ncd {tmp_path}\necho "$@" > arguments\nfor f; do :; done\ncat addition >> "$f"\n')
    script.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(script))
    return tmp_path / "addition"


def chat(name, **options):
    return {"name": name, "kind": "chat", "options": {"model": "m", "prompt": "{question}", **options}}


async def test_a_prompt_that_is_edited_from_setup_or_its_form_is_applied_at_once(tmp_path, editor):
    (tmp_path / "system.txt").write_text("Be brief.")
    code = {"name": "code", "kind": "python", "options": {"function": "bot.py:answer"}}
    targets = [chat("filed", system={"$file": "system.txt"}), chat("inline"), code]
    workspace = write_suite(tmp_path, "\n\ndef answer(): ...\n", cases=[{"question": "hi"}], targets=targets)
    workspace.suites.apply("suite.json")

    def options(index):
        return workspace.targets.list("s", texts=True)[index].options

    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        editor.write_text(" Be kind.")
        await tui.press("E")
        await tui.until(lambda: options(0)["system"]["text"] == "Be brief. Be kind.")
        await tui.press("e", "x", "ctrl+g")
        await tui.until(lambda: options(0)["system"]["text"] == "Be brief. Be kind. Be kind.")
        await tui.press("ctrl+s")
        await tui.sees("renamed target filed to filedx")
        editor.write_text(" {nothing}")
        await tui.press("j", "E")
        await tui.sees("The text was not saved")
        assert "nothing" in tui.toasts[-1].message
        editor.write_text("")
        await tui.press("enter")
        await tui.until(lambda: len(tui.app.screen_stack) == 3 and "not saved" in tui.text)
        await tui.press("escape")
        editor.write_text("?")
        await tui.press("E")
        await tui.until(lambda: options(1)["prompt"] == "{question}?")
        await tui.press("j", "E")
        assert (tmp_path / "arguments").read_text().split() == ["+3", str(tmp_path / "bot.py")]
        assert tui.toasts[-1].message == "bot.py has changed. The next run uses it."


async def test_a_jinja_file_and_a_filters_code_are_opened_from_setup(tmp_path, editor):
    (tmp_path / "p.txt").write_text("{{ question }}")
    (tmp_path / "shout.js").write_text("module.exports = (text) => text")
    target = chat("bot", syntax="jinja", prompt={"$file": "p.txt"}, filters={"shout": "shout.js"})
    workspace = write_suite(tmp_path, cases=[{"question": "hi"}], targets=[target])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        editor.write_text("{{ question | shout }}")
        await tui.press("E")
        await tui.sees("p.txt", "shout.js")
        await tui.press("enter")
        wanted = "{{ question }}{{ question | shout }}"
        await tui.until(lambda: workspace.targets.list("s", texts=True)[0].options["prompt"]["text"] == wanted)
        await tui.press("E", "j", "enter")
        await tui.until(lambda: "shout.js" in (tmp_path / "arguments").read_text())


def test_a_variant_of_a_renamed_target_leads_to_that_target(tmp_path):
    with ModelServer() as server:
        connections = [{"name": "local", "base_url": server.url}]
        targets = [chat("bot", connection="local")]
        workspace = write_suite(tmp_path, cases=[{"question": "hi"}], targets=targets, connections=connections)
        run = run_suite(workspace, vary=["model=a,b"])
    workspace.targets.edit("s", "bot", workspace.targets.get("s", "bot").changed(name="renamed"))
    assert workspace.suites.target_of_run(1, run.targets[1].name) == workspace.targets.get("s", "renamed")


async def test_a_connection_is_added_from_a_targets_or_the_judges_form_which_keeps_what_was_typed(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"question": "hi"}], targets=[chat("bot")])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        await tui.press("e", "2", "ctrl+n", *"local", "ctrl+s")
        await tui.until(lambda: "options.connection" in tui.fields and tui.fields["options.connection"].text)
        await tui.press("ctrl+s")
        await tui.sees("renamed target bot to bot2")
        await tui.press("j", "j", "j", "e", "ctrl+o", "j", "enter")
        await tui.sees("New connection")
        await tui.press(*"other", "ctrl+s")
        await tui.until(lambda: "connection" in tui.fields and tui.fields["connection"].text)
        await tui.press("ctrl+s")
        await tui.until(lambda: workspace.suites.get("s").judge.connection == "other")
    assert workspace.targets.get("s", "bot2").options["connection"] == "local"
