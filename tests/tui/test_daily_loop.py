"""Reading failures, editing the prompt, running the failures again and comparing, by keys alone."""

import sys

from support.model_server import ModelServer
from support.projects import MATCH, run_suite, write_suite
from support.tui import NARROW, open_tui

CASES = [{"topic": "refund" if n < 8 else "login", "expected": "yes"} for n in range(20)]


def knows_the_topic(request):
    system, user = (message["content"] for message in request.body["messages"])
    return "yes" if user in system else "no"


async def test_the_whole_loop_takes_under_15_keys_besides_the_edit(tmp_path, monkeypatch):
    (tmp_path / "system.txt").write_text("You know about login.\n")
    (tmp_path / "editor.py").write_text("import sys\nopen(sys.argv[-1], 'a').write('And about refund.\\n')\n")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {tmp_path / 'editor.py'}")
    options = {"connection": "c", "model": "m", "system": {"$file": "system.txt"}, "prompt": "{topic}"}
    with ModelServer(knows_the_topic) as server:
        workspace = write_suite(
            tmp_path,
            cases=CASES,
            targets=[{"name": "bot", "kind": "chat", "options": options}],
            connections=[{"name": "c", "base_url": server.url}],
            evaluators=[MATCH],
        )
        run_suite(workspace)
        pressed = []

        async def press(key, *then):
            pressed.append(key)
            await tui.press(key)
            await tui.sees(*then)

        async with open_tui(workspace, NARROW) as tui:
            await tui.sees("1 of 1")
            await press("enter", "1 Cases")
            await press("3", "60.0%")
            await press("enter", "run 1", "✗ c1")
            await press("B", "refund", "login")
            await press("enter", "topic=refund", "1 of 8")
            await press("E")
            await tui.until(lambda: workspace.history.list("s")[0].kind != "run start")
            await press("!", "Run the failures of run 1 again")
            await press("ctrl+s", "run 2", "1 of 8", "100%", "completed")
            await press("C", "run 1 → run 2", "Inconclusive", "8 improved")
            await press("r", "Run 20 cases of s")
            await press("ctrl+s", "run 3", "of 20", "100%", "completed")
            await press("C", "run 1 → run 3", "Better")
    assert len(pressed) < 15
    assert len(server.requests) == 20 + 8 + 20


async def test_conditions_filter_the_lists_and_choose_a_run_and_one_key_reruns_free_failures(tmp_path):
    cases = [case | {"level": n, "output": "no" if n % 5 == 0 else "yes"} for n, case in enumerate(CASES)]
    workspace = write_suite(tmp_path, cases=cases, evaluators=[MATCH])
    run_suite(workspace)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite()
        for typed, shown in (("level>=17", "1 of 3"), ("level=x", "not a valid")):
            await tui.press("/", *typed, "enter")
            await tui.sees(shown)
            await tui.press("escape")
        await tui.press("3", "enter")
        for typed, shown in (("topic=refund level>5", "1 of 2"), ("topic>1", "can't be compared"), ("login", "of 12")):
            await tui.sees("of 20")
            await tui.press("/", *typed, "enter")
            await tui.sees(shown)
            await tui.press("escape")
        await tui.press("!")
        await tui.sees("run 2", "1 of 4")
        await tui.press("r")
        await tui.sees("Run 20 cases")
        for key, text in (("where", "topic=login"), ("sample", "5")):
            tui.fields[key].take_focus()
            await tui.settle()
            await tui.press(*text)
        await tui.press("ctrl+s")
        await tui.sees("› run 3", "completed", "5 of 20 cases")
    drawn = [int(trial.case[1:]) for trial in workspace.trials.list(3)]
    assert (len(drawn), min(drawn) > 8) == (5, True)
