import pytest

from evaltrail.engine import RunOptions, Workspace
from support.projects import MATCH, run_suite, until, write_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, WIDE, open_tui

BOT = """
    import os, time

    def answer(question):
        while question == "held" and not os.path.exists("go"):
            time.sleep(0.02)
        if question.startswith("raise "):
            raise ValueError(question[6:])
        return question
"""
RECORDED = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("old", "new")]


def case(name, question, expected):
    return {"name": name, "values": {"question": question, "expected": expected}}


@pytest.fixture
def two_targets(tmp_path):
    cases = [
        {"name": "greeting", "values": {"old": "hi", "new": "hi", "expected": "hi"}},
        {"name": "refund", "values": {"old": "14 days", "new": "30 days", "expected": "30 days"}},
    ]
    workspace = write_suite(tmp_path, cases=cases, targets=RECORDED, evaluators=[MATCH])
    run_suite(workspace)
    return workspace


@pytest.fixture
def held(tmp_path):
    """One case waits until the file `go` exists."""
    cases = [case("quick", "a", "a"), case("slow", "held", "b"), case("last", "c", "c")]
    workspace = write_suite(tmp_path, BOT, cases=cases, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    yield workspace
    (tmp_path / "go").touch()
    until(lambda: all(run.status != "running" for run in workspace.runs.list()))


async def to_run(tui):
    await tui.open_suite("3", "completed")
    await tui.press("enter")
    await tui.sees("reason or output")


def selected(tui):
    return next((line for line in tui.lines if "▌" in line), "")


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_a_failure_comes_first_and_opens_to_its_diff(two_targets, size):
    async with open_tui(two_targets, size) as tui:
        await to_run(tui)
        assert "✗ refund" in selected(tui)
        await tui.press("m")
        await tui.sees("same.match", "9.5% to 90.5%", "✗ gate  1 case failed")
        await tui.press("escape", "enter", "G")
        await tui.sees("[-30-]{+14+} days")
        await tui.press("escape", "escape")
        await tui.sees("data file", "suite.json")


async def test_trials_narrow_by_outcome_target_and_text(two_targets):
    async with open_tui(two_targets) as tui:
        await to_run(tui)
        await tui.press("o")
        await tui.sees("trials · failed", "1 of 1")
        await tui.press("t", "t")
        await tui.sees("trials · failed · new", "No such trials")
        await tui.press("o", "o")
        await tui.sees("trials · passed · new", "1 of 2")
        await tui.press("/", *"DAYS", "enter")
        await tui.sees("1 of 1")
        assert "✓ refund" in selected(tui)
        await tui.press("escape")
        await tui.sees("2 of 2")


async def test_names_outputs_and_errors_stay_literal(tmp_path):
    name, target = "[/] 日本語", {"kind": "python", "options": {"function": "bot.py:answer"}}
    cases = [case(f"{name} one", AWKWARD, "x"), case(f"{name} two", f"raise {AWKWARD}", "x")]
    workspace = write_suite(
        tmp_path, BOT, cases=cases, targets=[target | {"name": "[b]t[/]"}], evaluators=[MATCH | {"name": "[i]判定"}]
    )
    run_suite(workspace)
    async with open_tui(workspace) as tui:
        await to_run(tui)
        await tui.sees("[b]t[/]", "[i]判定.match", f"✗ {name} one", f"! {name} two")
        await tui.press("enter")
        await tui.sees(f"{{+{AWKWARD_SHOWN}+}}")
        await tui.press("]")
        await tui.sees(f"ValueError: {AWKWARD_SHOWN}", "Traceback")
        assert "\x1b" not in tui.text


async def test_a_run_from_elsewhere_appears_and_the_selection_stays_on_its_item(held):
    async with open_tui(held) as tui:
        await tui.open_suite("3")
        await tui.sees("Press r")
        Workspace(held.root).runs.spawn("s")
        await tui.sees("▶ running", "2/3  100% passing")
        await tui.press("enter")
        await tui.sees("1 of 2")
        (held.root / "go").touch()
        await tui.sees("✗ gate fails", "2 of 3")
        assert "✓ quick" in selected(tui)


async def test_a_started_run_opens_and_outlives_the_tui(held):
    async with open_tui(held) as tui:
        await tui.open_suite("3")
        await tui.press("r")
        await tui.sees("Iterations")
        await tui.press("tab", "2", "enter")
        await tui.sees("› run 1", "4/6")
    (held.root / "go").touch()
    until(lambda: held.runs.get(1).status != "running")
    run = held.runs.get(1)
    assert (run.status, run.iterations, run.scored) == ("completed", 2, 6)


async def test_a_refusal_shows_in_the_form_and_nothing_starts(held):
    (held.root / "bot.py").write_text("")
    async with open_tui(held) as tui:
        await tui.open_suite("3")
        await tui.press("r")
        await tui.sees("Iterations")
        await tui.press("space", "enter")
        await tui.sees("No target is ticked")
        await tui.press("space", "tab", "x", "enter")
        await tui.sees('"x" is not a whole number')
        await tui.press("backspace", "1", "enter")
        await tui.sees("✗ Target 'bot'", "Iterations")
    assert held.runs.count() == 0


async def test_s_stops_a_run(held):
    async with open_tui(held) as tui:
        await tui.open_suite("3")
        held.runs.spawn("s", RunOptions(cases=["slow"], iterations=10_000, concurrency=1))
        await tui.sees("0/10,000")
        await tui.press("s")
        await tui.sees("Stopping run 1")
        (held.root / "go").touch()
        await tui.sees("■ stopped", "It was told to stop.")


async def test_d_deletes_a_run_once_that_is_confirmed(two_targets):
    async with open_tui(two_targets) as tui:
        await tui.open_suite("3")
        await tui.press("d")
        await tui.sees("Delete run 1?", "for good")
        await tui.press("escape")
        assert two_targets.runs.count() == 1
        await tui.press("d", "enter")
        await tui.sees("No runs yet")
    assert two_targets.runs.count() == 0


async def test_a_run_deleted_elsewhere_closes_its_screen(two_targets):
    async with open_tui(two_targets) as tui:
        await to_run(tui)
        Workspace(two_targets.root).runs.delete(1)
        await tui.sees("Run 1 has been deleted.", "No runs yet")
