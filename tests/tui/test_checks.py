"""Editing a case's checks, the default judge and a target's answer in the TUI."""

import pytest

from evaltrail.engine import Refused
from evaltrail.engine.frontend import CaseText
from evaltrail.tui.setup.tab import SetupTab
from support.projects import write_suite
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


def test_the_editor_s_text_has_the_checks_and_can_mend_broken_ones():
    draft = CaseText({"q": "string"}, "a", {"q": "Why?"}, must_pass=False)
    assert draft.with_yaml(draft.as_yaml()) == draft
    checked = draft.with_yaml(draft.as_yaml() + "  - keywords:\n      - 1.50\n  - safety\n")
    assert checked.checks == '- keywords: ["1.50"]\n- safety'
    assert checked.with_yaml(checked.as_yaml()) == checked
    broken = CaseText(draft.types, "a", draft.values, must_pass=False, checks="- keywords: [a")
    assert broken.with_yaml(broken.as_yaml().replace("[a", "[a]")).checks == "- keywords: [a]"
    with pytest.raises(Refused, match="no evaluator kind named 'keyword'"):
        draft.with_yaml(draft.as_yaml() + "  - keyword: a\n")


async def test_a_judge_check_is_typed_once_the_suite_has_a_default_judge(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "Hello"}])
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "no default")
        table = tui.app.screen.query_one(SetupTab).browser.table
        table.select(("judge", ""))
        await tui.press("e")
        await tui.sees("Edit the default judge")
        await tui.press("down", *"small", "enter")
        await tui.loses("Cancel")
        await tui.press("1")
        await tui.sees("Hello")
        await tui.press("e")
        await tui.sees("none of its own")
        await tui.press("down", "down", "down", *"judge: Kind #1", "ctrl+s")
        await tui.sees("✗ In a check, what follows # is a comment.")
        await tui.press("backspace", "backspace", "ctrl+s")
        await tui.loses("Cancel")
        await tui.sees("checks", "judge: Kind")
        await tui.press("r")
        await tui.sees("Max cost")
    assert workspace.suites.get("s").judge.model == "small"
    assert workspace.cases.get("s", "c1").checks == [{"judge": "Kind"}]


async def test_forms_keep_a_target_s_answer_and_show_what_an_evaluator_leaves_to_the_suite(tmp_path):
    target = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}, "answer": "output.text"}
    tone = {"name": "tone", "kind": "judge", "options": {"condition": "Kind"}}
    suite = {"targets": [target], "evaluators": [tone], "judge": {"model": "small"}}
    workspace = write_suite(tmp_path, cases=[{"output": "Hello"}], **suite)
    workspace.suites.apply("suite.json")
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "tone")
        await tui.press("e")
        await tui.sees("Answer", "output.text")
        await tui.press("2", "enter")
        await tui.loses("Cancel")
        await tui.press("j", "e")
        await tui.sees("small (the default judge's)", "output.text")
        await tui.press("2", "enter")
        await tui.loses("Cancel")
    found = workspace.suites.get("s")
    assert (found.targets[0].name, found.targets[0].answer) == ("bot2", "output.text")
    assert found.evaluators[0].written() == tone | {"name": "tone2"}
