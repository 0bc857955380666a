"""The Setup tab and its forms."""

from contextlib import asynccontextmanager

import pytest
from textual.widgets import Select

from evaltrail.domain.scoring.evaluators.registry import KINDS as EVALUATORS
from evaltrail.engine import RunOptions
from evaltrail.engine.calls.targets.registry import TARGET_KINDS as TARGETS
from evaltrail.tui.setup.part_form import SpecForm
from evaltrail.tui.setup.setting import Setting
from evaltrail.tui.setup.tab import SetupTab
from support.model_server import ModelServer, completion
from support.projects import MATCH, write_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, WIDE, open_tui

pytestmark = pytest.mark.slow

CODE = """
def answer(text, tone="dry"):
    return {"answer": text.upper(), "docs": [{"id": 1}]}

def grade(output):
    return {"stars": 3}

def keywords(**given):
    return given
"""
CASES = [{"question": "hi", "expected": "HI"}, {"question": "yo", "expected": "no"}]
OLD = {"name": "old", "kind": "recorded", "inputs": {"output": "case.question"}}


def project(folder, **suite):
    workspace = write_suite(folder, CODE, **{"cases": CASES, "targets": [OLD]} | suite)
    workspace.suites.apply("suite.json")
    return workspace


@asynccontextmanager
async def setup(workspace, size=WIDE):
    async with open_tui(workspace, size) as tui:
        await tui.open_suite("2", "gate")
        yield tui


async def open_form(tui, section, name=""):
    table = tui.app.screen.query_one(SetupTab).browser.table
    table.select((section, name))
    assert table.current_key == (section, name)
    await tui.press("e")
    await tui.sees("Save ^s")


async def focus(tui, key):
    await tui.until(lambda: key in tui.fields and tui.fields[key].is_mounted)
    tui.fields[key].take_focus()
    await tui.until(lambda: tui.fields[key].has_focus_within)
    return tui.fields[key]


async def fill(tui, key, text):
    field = await focus(tui, key)
    field.fill(field.mode, text)


async def choose_kind(tui, kind):
    tui.app.screen.query_one(Select).value = kind
    await tui.until(lambda: tui.app.screen.kind == kind)
    await tui.pilot.pause()


async def save(tui):
    await tui.press("ctrl+s")
    await tui.until(lambda: not isinstance(tui.app.screen, SpecForm))


@pytest.mark.parametrize(("section", "kinds"), [("targets", TARGETS), ("evaluators", EVALUATORS)])
async def test_every_kind_has_a_field_for_each_parameter_input_and_metric(tmp_path, section, kinds):
    async with setup(project(tmp_path, targets=[])) as tui:
        await tui.sees("a adds one")
        await open_form(tui, section)
        form = tui.app.screen
        for name, kind in kinds.items():
            form.kind, form.shows_rare = name, True
            made = [field.key for field in form.kind_fields() if isinstance(field, Setting)]
            wanted = {f"options.{each}" for each in kind.parameters()}
            wanted |= {f"inputs.{each}" for each in getattr(kind, "inputs", None) or ()}
            wanted |= {f"objectives.{each.name}" for each in getattr(kind, "metrics", None) or ()}
            assert wanted <= set(made) and len(made) == len(set(made)), name


async def test_a_function_is_mapped_from_its_signature_tried_and_then_scored_on_a_path_that_it_showed(tmp_path):
    workspace = project(tmp_path, targets=[])
    async with setup(workspace, NARROW) as tui:
        await tui.press("a")
        await tui.sees("New target")
        await fill(tui, "options.function", "bot.py:answer")
        await tui.press("tab")
        await tui.sees("tone")
        await tui.press("ctrl+r")
        await tui.sees("✗", "Nothing feeds")
        await tui.until(lambda: tui.fields["inputs.text"].has_focus_within)
        await tui.press("ctrl+o")
        await tui.sees("case.question  hi")
        await tui.press("enter", "ctrl+r")
        await tui.sees("answer    HI")
        await tui.press("]")
        await tui.sees("answer    YO")
        assert workspace.targets.list("s") == []
        await tui.press("escape")
        await save(tui)
        assert workspace.targets.get("s", "python").inputs == {"text": "case.question"}

        await open_form(tui, "evaluators")
        await focus(tui, "options.actual")
        await tui.press("ctrl+o")
        await tui.sees("output.answer", "output.docs.*.id")
        await tui.press("j", "j", "j", "enter")
        await save(tui)
    assert workspace.evaluators.list("s")[0].inputs == {"actual": "output.answer", "expected": "case.expected"}
    assert not workspace.runs.list()


async def test_a_targets_rare_options_show_when_set_or_asked_for_and_a_picked_column_is_in_its_syntax(tmp_path):
    echo = {"name": "echo", "kind": "echo", "options": {"prompt": "Hi", "values": {"python": "{'n': 7}"}}}
    workspace = project(tmp_path, targets=[echo])
    async with setup(workspace, NARROW) as tui:
        await open_form(tui, "targets", "echo")
        await tui.sees("More ^f", "Cancel esc")
        assert [key for key in tui.fields if "options" in key] == ["options.prompt", "options.syntax", "options.values"]
        await fill(tui, "options.syntax", "jinja")
        await fill(tui, "options.prompt", "")
        await tui.press("ctrl+o")
        await tui.sees("{{ case.question }}")
        await tui.press("enter", "ctrl+f")
        await tui.until(lambda: "options.messages" in tui.fields and tui.fields["options.messages"].has_focus_within)
        await fill(tui, "options.filters", '{"shout": {"python": "value.upper()"}}')
        await save(tui)
    added = {"prompt": "{{ case.question }}", "syntax": "jinja", "filters": {"shout": {"python": "value.upper()"}}}
    assert workspace.targets.get("s", "echo").options == echo["options"] | added


async def test_a_function_that_takes_only_keywords_is_warned_of_and_is_offered_the_columns(tmp_path):
    workspace = project(
        tmp_path, targets=[{"name": "bot", "kind": "python", "options": {"function": "bot.py:keywords"}}]
    )
    async with setup(workspace) as tui:
        await open_form(tui, "targets", "bot")
        await tui.sees("not passed")
        await tui.press("escape", "r")
        await tui.sees("Start")
        await tui.press("ctrl+s")
        await tui.sees("Target 'bot' gets nothing")
        await tui.until(lambda: workspace.runs.list()[0].status == "completed")
    async with setup(workspace) as tui:
        await open_form(tui, "targets", "bot")
        await fill(tui, "inputs.question", "case.question")
        await save(tui)
    assert workspace.targets.get("s", "bot").inputs == {"question": "case.question"}


async def test_what_is_not_touched_is_saved_as_it_was(tmp_path):
    (tmp_path / "system.txt").write_text("Be brief.")
    options = {"connection": "c", "model": "7", "system": {"$file": "system.txt"}, "prompt": "a\r\n\x1b{question} "}
    close = {
        "name": AWKWARD.replace("\x1b", ""),
        "kind": "levenshtein",
        "targets": ["old", "chat"],
        "when": "case.expected",
        "options": {"expected": ""},
        "extract": {"actual": " (.*)"},
        "per_target": {"chat": {"inputs": {"expected": "case.question"}}, "old": {"options": {"actual": AWKWARD}}},
        "objectives": {"distance": {"at_least": 0, "at_most": 2.5}, "similarity": "minimize"},
    }
    workspace = project(
        tmp_path,
        connections=[{"name": "c", "prices": {"a=b": {"input": 1}}, "tokens_per_minute": 5}],
        targets=[{"name": "chat", "kind": "chat", "options": options | {"params": {"temperature": 0}}}, OLD],
        evaluators=[close, MATCH | {"objectives": {"match": False}}],
        gate={"min_pass_rate": 0, "metrics": {"same.match": {"at_least": 0.5}}},
    )
    before, latest = workspace.suites.get("s"), workspace.history.latest()
    parts = [("targets", "chat"), ("evaluators", "same"), ("connections", "c"), ("gate", "")]
    async with setup(workspace) as tui:
        for section, name in parts:
            await open_form(tui, section, name)
            await save(tui)
        assert workspace.history.latest() == latest
        await open_form(tui, "evaluators", close["name"])
        await tui.sees(AWKWARD_SHOWN)
        await fill(tui, "name", "renamed")
        await save(tui)
    assert workspace.evaluators.get("s", "renamed") == before.evaluators[0].changed(name="renamed")


async def test_a_refusal_shows_beside_its_field_and_what_was_typed_outlives_it_and_a_change_of_kind(tmp_path):
    workspace = project(tmp_path)
    async with setup(workspace, NARROW) as tui:
        await open_form(tui, "evaluators")
        await fill(tui, "options.expected", "case.expcted")
        await choose_kind(tui, "levenshtein")
        await fill(tui, "objectives.distance", "2")
        await tui.press("ctrl+s")
        await tui.sees("is not an objective")
        await fill(tui, "objectives.distance", "≤ 2")
        await tui.press("ctrl+s")
        await tui.sees("Did you mean")
        await tui.until(lambda: tui.fields["options.expected"].has_focus_within)
        await tui.press("ctrl+o")
        await tui.sees("Type a value…")
        await tui.press("G", "k", "enter")
        await save(tui)
        saved = workspace.evaluators.get("s", "levenshtein")
        assert (saved.options, saved.objectives) == ({"expected": "case.expcted"}, {"distance": {"at_most": 2}})
        await tui.press("d")
        await tui.until(lambda: not workspace.evaluators.list("s"))


async def test_trying_a_function_lists_its_metrics(tmp_path):
    mine = {"name": "mine", "kind": "python", "options": {"function": "bot.py:grade"}}
    workspace = project(tmp_path, evaluators=[mine])
    async with setup(workspace) as tui:
        await open_form(tui, "evaluators", "mine")
        await tui.press("ctrl+r")
        await tui.sees("stars")
        await tui.press("escape")
        await fill(tui, "objectives.stars", ">=4")
        await save(tui)
    assert workspace.evaluators.get("s", "mine").objectives == {"stars": {"at_least": 4}}


async def test_a_connection_is_tried_as_drafted_and_keeps_what_another_changed_meanwhile(tmp_path):
    chat = {"name": "chat", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{question}"}}
    with ModelServer(completion("pong")) as server:
        workspace = project(tmp_path, connections=[{"name": "c", "base_url": server.url}], targets=[chat])
        async with setup(workspace) as tui:
            await open_form(tui, "connections", "c")
            workspace.connections.edit("s", "c", workspace.connections.get("s", "c").changed(tokens_per_minute=9))
            await fill(tui, "prices", "m = 1, 2, 0.5")
            await fill(tui, "headers", "X-Team: support")
            await fill(tui, "params", '{"seed": 7}')
            await tui.press("ctrl+r")
            await tui.sees("pong", "$0.00002")
            await tui.press("escape")
            await save(tui)
    saved = workspace.connections.get("s", "c")
    assert (saved.tokens_per_minute, saved.prices["m"].output, saved.prices["m"].cached_input) == (9, 2, 0.5)
    assert (server.requests[0].headers["x-team"], server.requests[0].body["seed"]) == ("support", 7)


async def test_saving_again_overrules_only_the_clash_that_was_shown(tmp_path):
    workspace = project(tmp_path, connections=[{"name": "c", "base_url": "http://127.0.0.1:1/v1"}])

    def another_sets(**changes):
        workspace.connections.edit("s", "c", workspace.connections.get("s", "c").changed(**changes))

    async with setup(workspace) as tui:
        await open_form(tui, "connections", "c")
        another_sets(tokens_per_minute=9, api_key_env="THEIRS")
        await fill(tui, "tokens_per_minute", "5")
        await tui.press("ctrl+s")
        await tui.sees("(now 9)")
        another_sets(tokens_per_minute=11)
        await tui.press("ctrl+s")
        await tui.sees("(now 11)")
        await save(tui)
    saved = workspace.connections.get("s", "c")
    assert (saved.tokens_per_minute, saved.api_key_env) == (5, "THEIRS")


async def test_the_output_is_set_in_setup_and_a_run_says_when_it_was_not_added_and_tries_again(tmp_path):
    (tmp_path / "spoil.py").write_text("def answer():\n    open('r.jsonl', 'w').write('broken')\n    return 'no'")
    spoiler = {"name": "spoiler", "kind": "python", "options": {"function": "spoil.py:answer"}}
    workspace = project(tmp_path, targets=[spoiler], evaluators=[MATCH])
    async with setup(workspace) as tui:
        await open_form(tui, "output")
        await fill(tui, "path", "r.pdf")
        await tui.press("ctrl+s")
        await tui.sees("doesn't say which")
        await fill(tui, "path", "r.jsonl")
        await save(tui)
        await tui.sees("r.jsonl")
        file = tmp_path / "r.jsonl"
        workspace.runs.start("s")
        await tui.sees("not added to the output")
        await tui.press("3")
        await tui.sees("were not added to r.jsonl")
        file.unlink()
        await tui.press("a")
        await tui.loses("not added to")
    assert len(file.read_text().splitlines()) == 2


async def test_the_gate_takes_a_percentage_and_a_threshold_for_each_metric(tmp_path):
    workspace = project(tmp_path, evaluators=[MATCH])
    async with setup(workspace) as tui:
        await open_form(tui, "gate")
        await fill(tui, "metrics.same.match", ">= 0.5")
        await fill(tui, "min_pass_rate", "95")
        await tui.press("ctrl+s")
        await tui.sees("between 0 and 1")
        await fill(tui, "min_pass_rate", "95%")
        await fill(tui, "others", "pass_hat_k.2>=50")
        await tui.press("ctrl+s")
        await tui.sees("pass_hat_k.2 lies between")
        await fill(tui, "others", "pass_hat_k.2>=0.5")
        await save(tui)
        await tui.sees("pass rate >= 95%")
        workspace.runs.start("s", RunOptions(iterations=2))
        await tui.press("3")
        await tui.sees("pass^k: all pass", "pass@k: any passes")
    assert workspace.suites.get("s").gate.written() == {
        "min_pass_rate": 0.95,
        "metrics": {"same.match": {"at_least": 0.5}, "pass_hat_k.2": {"at_least": 0.5}},
    }


async def test_a_judge_s_connection_and_sample_are_picked_from_lists(tmp_path):
    workspace = project(tmp_path, connections=[{"name": "local", "base_url": "http://127.0.0.1:9/v1"}])
    async with setup(workspace) as tui:
        await open_form(tui, "evaluators")
        await choose_kind(tui, "custom_judge")
        await fill(tui, "options.model", "small")
        for key, first in (("options.connection", "local"), ("options.template", "sample:rule_per_case")):
            await focus(tui, key)
            await tui.press("ctrl+o")
            await tui.sees("enter choose", first)
            await tui.press(*["down"] * (key == "options.template"), "enter")
            await tui.until(lambda: isinstance(tui.app.screen, SpecForm))
        await tui.sees("Rate the tone")
        await save(tui)
    [saved] = workspace.evaluators.list("s")
    assert (saved.options["connection"], saved.inputs) == ("local", {"question": "case.question"})
    assert "\n{response}\n" in saved.options["template"]


async def test_a_targets_form_sets_up_a_conversation_and_keeps_it_through_another_edit(tmp_path):
    target = {"name": "bot", "kind": "http", "options": {"url": "http://127.0.0.1:9/"}}
    workspace = project(tmp_path, targets=[target])
    async with setup(workspace) as tui:
        await open_form(tui, "targets", "bot")
        assert "conversation.user.goal" not in tui.fields
        await fill(tui, "options.url", "http://127.0.0.1:9/{turn.message}")
        await fill(tui, "conversation.turns", "case.question")
        await fill(tui, "conversation.user.model", "small")
        await fill(tui, "conversation.max_turns", "4")
        await tui.press("ctrl+s")
        await tui.until(lambda: tui.fields["conversation.user.goal"].has_focus_within)
        await fill(tui, "conversation.user.goal", "case.expected")
        await save(tui)
        await open_form(tui, "targets", "bot")
        await fill(tui, "name", "talker")
        await save(tui)
        await tui.sees("user goal = case.expected")
    user = {"model": "small", "goal": "case.expected"}
    saved = workspace.targets.get("s", "talker").conversation
    assert saved.written() == {"turns": "case.question", "user": user, "max_turns": 4}
