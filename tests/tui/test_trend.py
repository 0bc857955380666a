import pytest

from evaltrail.domain.results.trend import Trend, TrendPoint
from evaltrail.presentation.trend_chart import trend_chart
from support.explaining import change, run
from support.trends import eventful_history, switchable_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


async def test_the_trend_tab_draws_whole_runs_and_leads_to_a_run_and_to_its_comparison(tmp_path):
    workspace = eventful_history(tmp_path, message=AWKWARD)
    change(workspace.targets, "bot", name="assistant")
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("▆▃▃▅")
        await tui.open_suite("6", "assistant: pass rate in 4 whole runs")
        await tui.sees("1 other left out", "± run 5: 1 added case", AWKWARD_SHOWN)
        await tui.press("m", "left")
        await tui.sees("close.distance in 4", "≠ run 4: a looser threshold")
        run(workspace)
        await tui.sees("in 5 whole runs", "3 of 5")
        await tui.press("enter")
        await tui.sees("› run 4")
        await tui.press("escape", "C")
        await tui.sees("run 2", "run 4", "looser threshold")
        await tui.press("6", "G", "C")
        await tui.sees("first whole run")


async def test_the_cases_tab_filters_by_outcomes_and_leads_to_where_a_case_broke(tmp_path):
    workspace = eventful_history(tmp_path, message=AWKWARD)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite(then="✓✗✗✗✗")
        await tui.press("o")
        await tui.sees("always failing", "▌ c2", "1 of 1")
        await tui.press("o", "o")
        await tui.sees("No case is flaky")
        await tui.press("escape", "o", "o", "/", *"question=q2", "enter")
        await tui.sees("newly failing", "Nothing matches")
        await tui.press("escape")
        await tui.sees("▌ c1", "1 of 1")
        await tui.press("w")
        await tui.sees("passed in run 1 and broke in run 2", AWKWARD_SHOWN, '"case.output" → "case.other"')
        await tui.press("enter")
        await tui.sees("› run 2", "▌ ✗ c1")
        await tui.press("escape", "o")
        await tui.sees("─ #4 target edit ─")


async def test_without_runs_the_keys_say_why_and_strips_appear_with_the_first_run(tmp_path):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("output", "other")]
    workspace = switchable_suite(tmp_path, targets=targets)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("6", "there is none yet")
        await tui.press("1", "o", "w")
        await tui.sees("no outcomes yet", "No run has an outcome")
        run(workspace)
        await tui.sees("o outcomes · w why")
        await tui.press("o")
        await tui.sees("always failing", "▌ c1")
        assert "c2" not in tui.text
        await tui.press("t")
        await tui.sees("always failing on output", "No case is always failing")
        await tui.press("6")
        await tui.sees("output: pass rate in 1 whole run")
        await tui.press("t")
        await tui.sees("other: pass rate", "66.7%")


def chart(values, width=40, height=9, **options):
    points = [TrendPoint(run, "bot", value, value, value, 1, "", "bot") for run, value in enumerate(values, 1)]
    return [line.plain for line in trend_chart(Trend("s", None, tuple(points), **options), points, width, height)]


def test_a_chart_puts_each_value_at_its_label_and_leaves_a_gap_for_a_missing_one():
    lines = chart([0, 0.5, None, 1])
    assert [line[:6] for line in lines if "●" in line] == ["100% ┤", " 50% ┤", "  0% ┤"]
    assert all(line[lines[3].index("●") + 1 : lines[0].index("●")].strip() == "" for line in lines[:-2])


@pytest.mark.parametrize("values", [[0, 0], [-5, -5], [1e-9, 3e-9], [1e30, -1e30], [0.3, 0.1 + 0.2], list(range(300))])
def test_a_chart_of_any_values_fits_its_size(values):
    lines = chart(values, is_rate=False)
    assert len(lines) == 9 and max(map(len, lines)) <= 40 and lines[-1].endswith(str(len(values)))
