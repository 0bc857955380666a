"""How spans and conversations show in the TUI, the CLI and the HTML page, which share one project here."""

import html
import re

import pytest
from rich.console import Console

from evaltrail.engine import TrialFilter
from evaltrail.engine.export.reports.html_steps import ShownSteps
from evaltrail.engine.results.trial_parts import parts_of
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.setup.summaries import target_line
from support.browser import open_browser
from support.cli import ok
from support.model_server import ModelServer, completion, tool_call
from support.projects import run_suite, write_suite
from support.tui import AWKWARD_SHOWN, NARROW, open_tui

pytestmark = pytest.mark.slow

BOT = r"""
    from opentelemetry import trace

    tracer = trace.get_tracer("bot")
    AWKWARD = "[/] list[int] \x1b[31mred 日本語"

    def reply(message):
        with tracer.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
            tracer.start_span(AWKWARD, attributes={"<script>": "alert(1)</dd>"}).end()
            if message == "deep":
                above = None
                for level in range(1100):
                    span = tracer.start_span("nested", above)
                    above = trace.set_span_in_context(span)
                    span.end()
            called = {"gen_ai.tool.name": "find", "gen_ai.tool.call.arguments": '{"order": 7}'}
            with tracer.start_as_current_span("find", attributes=called) as span:
                if message == "boom":
                    raise ValueError("no such order")
                span.set_attribute("gen_ai.tool.call.result", "in stock")
        return {"answer": f"re {len(message)}", "mood": "calm"}

    def user(history):
        if history:
            raise KeyError("lost")
        return "opening"
"""
CHECKED = [{"say": "first", "checks": [{"keywords": ["re"]}]}, {"say": "second", "checks": [{"keywords": ["absent"]}]}]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Run 1 has scripts, run 2 a simulated user that fails, and run 3 a chat target that runs a tool."""
    bot = {"kind": "python", "options": {"function": "bot.py:reply", "spans": True}, "answer": "output.answer"}
    tools = {"connection": "m", "model": "m", "prompt": "Go", "tools": [{"name": "find"}], "tool_results": {"find": 42}}
    targets = [
        bot | {"name": "bot", "conversation": {"turns": "case.turns"}},
        bot | {"name": "probed", "conversation": {"user": {"function": "bot.py:user"}}},
        {"name": "tools", "kind": "chat", "options": tools},
    ]
    scripts = {"checked": CHECKED, "erred": ["first", "boom", "never said"], "deep": ["deep"]}
    cases = [{"name": name, "values": {"turns": turns}} for name, turns in scripts.items()]
    with (
        ModelServer(completion(None, finish="tool_calls", tool_calls=[tool_call("find")]), "It is found.") as server,
        write_suite(
            tmp_path_factory.mktemp("agent"),
            BOT,
            cases=cases,
            targets=targets,
            connections=[{"name": "m", "base_url": server.url}],
        ) as workspace,
    ):
        run_suite(workspace, targets=["bot"])
        run_suite(workspace, targets=["probed"], cases=["erred"])
        run_suite(workspace, targets=["tools"], cases=["erred"])
        yield workspace


def report(workspace, run, case, **settings):
    [key] = workspace.trials.keys(run, TrialFilter(case=case))
    console = Console(width=100)
    with console.capture() as captured:
        console.print(TrialReport(workspace.trials.get(run, key), **settings))
    return captured.get()


def page(workspace, run):
    workspace.runs.export(run, file := workspace.root / f"{run}.html")
    return file


def everywhere(workspace, run, case):
    """Return a trial's text in the TUI, the CLI and the HTML page, without the summary at its top."""
    trials = page(workspace, run).read_text().split('<details class="trial ')
    markup = next(each for each in trials if f"<b>{case}</b>" in each).partition("</summary>")[2]
    texts = report(workspace, run, case), ok(workspace.root, "run", "results", run, "--case", case).out
    return [*(text.partition("\n\n")[2] for text in texts), html.unescape(re.sub("<[^>]*>", " ", markup))]


def test_a_conversation_is_a_chat_with_each_turns_checks_and_nothing_twice(workspace):
    for shown in everywhere(workspace, 1, "checked"):
        order = ["Turn 1", "first", 'find {"order": 7}', "in stock", "re 5", "calm", "✓ keywords#turn1", "Turn 2"]
        order += ["failed", "second", "re 6", "✗ keywords#turn2", "The script ended after 2 turns.", AWKWARD_SHOWN]
        assert re.search(".*".join(map(re.escape, order)), shown, re.S), shown
        assert [shown.count(text) for text in ("first", "second", "re 6", "keywords#turn2")] == [1, 1, 1, 1]


def test_markdown_shows_a_failed_conversation_in_place_of_its_script(workspace):
    workspace.runs.export(1, file := workspace.root / "1.md")
    order = ["turn 1 user: first", 'turn 1 calls: find {"order": 7}', "turn 1 reply: re 5", "turn 2 user: second"]
    order += ["ended: The script ended", "turn 2 error: ValueError", "not reached: never said"]
    assert re.search(".*".join(map(re.escape, order)), text := file.read_text(), re.S), text
    assert "case.turns" not in text


def test_a_targets_line_names_its_switches(workspace):
    assert target_line(workspace.suites.get("s").targets[0]) == "python · conversation · bot.py:reply · spans"


def test_a_blind_review_shows_the_chat_without_its_checks(workspace):
    shown = report(workspace, 1, "checked", blind=True)
    assert "re 6" in shown
    assert not re.search("keywords|absent|failed|passed|[✓✗]", shown)


def test_a_failure_names_its_turn_its_span_and_the_turns_not_reached(workspace):
    for shown in everywhere(workspace, 1, "erred"):
        assert "The target erred in turn 2." in shown
        assert re.search(r"ot reached:?\s+never said", shown)
        assert re.search(r"✗ find.*?ValueError: no such order", shown, re.S)


def test_a_simulated_users_failure_is_not_worded_as_the_targets(workspace):
    for shown in everywhere(workspace, 2, "erred"):
        assert re.search(r"simulated user:?\s+opening", shown)
        assert "The simulated user erred after 1 turn." in shown
        assert "KeyError" in shown and "target erred" not in shown


def test_a_chat_targets_tools_show_once_without_its_requests(workspace):
    for shown in everywhere(workspace, 3, "erred"):
        assert re.search(r"user:?\s+Go\s+calls:?\s+find {}\s+returns:?\s+42", shown, re.S)
        assert [shown.count(text) for text in ("It is found.", "find {}", "request")] == [1, 1, 0]


def test_capped_spans_have_their_note(workspace):
    for shown in everywhere(workspace, 1, "deep"):
        assert "Only 1,000 of 1,103 spans are kept." in shown


async def test_the_tree_opens_at_the_failure_and_folds(workspace):
    async with open_tui(workspace, NARROW) as tui:
        await tui.app.push_screen(RunScreen(workspace.runs.get(1)))
        await tui.sees("reason or output")
        await tui.press("j", "T")
        await tui.sees("6 spans in", "2 failed", "▌ └ · ✗ find", AWKWARD_SHOWN)
        await tui.press("enter")
        await tui.sees("ValueError: no such order", "Input", "gen_ai.tool.name")
        await tui.press("escape", "left", "left")
        await tui.sees("▌ ▸ turn 2 ✗ agent +2 ✗ 1", "4 of 4")
        await tui.press("z", "z")
        await tui.sees("2 of 2")
        await tui.press("n")
        await tui.sees("▌ └ · ✗ find", "4 of 4")
        await tui.press("escape", "G", "T")
        await tui.sees("Only 1,000 of 1,103 spans are kept.")
        await tui.press("G", "k")
        await tui.sees("level 998 nested")
        await tui.app.push_screen(RunScreen(workspace.runs.get(3)))
        await tui.sees("reason or output")
        await tui.press("T")
        await tui.sees("This trial has no spans.")


async def test_compare_shows_both_chats_and_opens_either_sides_spans(workspace):
    async with open_tui(workspace, (140, 50)) as tui:
        await tui.open_suite("4")
        tui.app.screen.query_one("CompareTab").show_run(workspace.runs.get(2))
        await tui.sees("in turn 1, at the user's message", "turn 2")
        await tui.press("T")
        await tui.sees("run 2 › probed › erred › spans")
        await tui.press("S")
        await tui.sees("run 1 › bot › erred › spans")


@pytest.mark.integration
def test_the_pages_tree_folds_without_scripts(workspace, tmp_path):
    with open_browser(tmp_path) as browser:
        browser.call("Emulation.setScriptExecutionDisabled", value=True)
        browser.visit(page(workspace, 1))
        browser.value("document.querySelector('.trial').open = true")
        visible = "[...document.querySelectorAll('.span b')].filter(each => each.checkVisibility()).length"
        assert browser.value(visible) == 6
        browser.value("document.querySelector('.inside > summary').click()")
        assert browser.value(visible) == 4
        assert browser.value("[document.scripts.length, document.querySelectorAll('.span').length]") == [1, 1012]
        assert not browser.told("Log.entryAdded")


def test_a_recorded_cases_spans_show_as_a_tree_alone_and_a_page_keeps_failures_when_short_of_room(tmp_path):
    def span(at):
        known = {"id": f"id-{at}", "parent": None, "name": f"step {at}", "start": at, "duration": 1, "events": []}
        return known | {"error": "broken" if at == 59 else None, "attributes": {"text": "x" * 400}}

    target = {"name": "t", "kind": "recorded", "inputs": {"output": "case.output", "spans": "case.spans"}}
    with write_suite(tmp_path, cases=[{"output": "a", "spans": list(map(span, range(60)))}], targets=[target]) as made:
        run_suite(made)
        for shown in everywhere(made, 1, "c1"):
            assert "✗ step 59" in shown and "id-0" not in shown
        steps = ShownSteps(parts_of(made.trials.get(1, made.trials.keys(1)[0])), 8_000)
    assert steps.size < 9_000
    assert (len(steps.roots), steps.roots[-1].sections[0]) == (10, ("Error", [("", "broken")]))
    assert steps.left_out.startswith("To stay quick, the page leaves out 50 spans and the details of")
