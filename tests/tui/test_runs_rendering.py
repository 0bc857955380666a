import io
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import pytest
from rich.cells import cell_len
from rich.console import Console

from evaltrail.domain.stats.histogram import histogram
from evaltrail.tui.rendering.progress import progress_line
from evaltrail.tui.rendering.run_summary import RunSummary
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.rendering.trial import TrialReport
from evaltrail.tui.rendering.word_diff import word_diff
from support.projects import MATCH, run_suite, write_suite

CLOSE = {"name": "close", "kind": "levenshtein", "inputs": {"expected": "case.expected"}}


def shown(renderable, width=100):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


def ran(folder, pairs, evaluators=(MATCH,)):
    cases = [{"output": output, "expected": expected} for output, expected in pairs]
    workspace = write_suite(folder, cases=cases, evaluators=list(evaluators))
    return workspace, run_suite(workspace)


def first_trial(workspace):
    return workspace.trials.get(1, workspace.trials.page(1, 0, 1)[0].key)


@pytest.mark.parametrize(
    ("expected", "actual", "diff"),
    [
        ("30 days", "14 days", "[-30-]{+14+} days"),
        ("a red fox ran", "a blue dog ran", "a [-red fox-]{+blue dog+} ran"),
        ("返金は三十日", "返金は四十日", "返金は[-三-]{+四+}十日"),
        ("yes", "yes\n", "yes{+↵+}"),
        ("yes", "yes ", "yes{+ +}"),
        ("", "\x1b", "{+\\x1b+}"),
    ],
)
def test_a_diff_reads_without_colour(expected, actual, diff):
    assert word_diff(expected, actual).plain == diff


def test_a_diff_of_huge_texts_shows_the_first_difference_however_deep():
    same = "word " * 200_000
    diff = word_diff(same + "old " + same, same + "new " + same).plain
    assert "[-old-]{+new+}" in diff and "999,800 equal characters" in diff and "not compared" in diff
    assert len(diff) < 5000


@pytest.mark.parametrize(
    ("counts", "bins"),
    [
        ({1: 2, 2: 1, 5: 4}, (2, 1, 0, 0, 4)),
        ({0.0: 1, 0.5: 2, 1.0: 3}, (1, 0, 0, 0, 2, 0, 0, 3)),
        ({0.25: 7}, (7,)),
        ({-1e149: 1, 1e149: 1}, (1, 0, 0, 0, 0, 0, 0, 1)),
    ],
)
def test_a_histogram_counts_every_value_once(counts, bins):
    assert histogram(counts).counts == bins


@pytest.mark.parametrize("width", [44, 56, 76, 116])
def test_a_metric_table_loses_no_figure_at_any_width(tmp_path, width):
    pairs = [("abc", "abc"), ("abc", "abc"), ("abd", "abc"), ("x", None)]
    workspace, run = ran(tmp_path, pairs, [MATCH, CLOSE | {"when": "case.expected"}])
    histograms = workspace.trials.histograms(1)
    assert histograms["bot"]["close.distance"] == (0, 1, (2, 1))
    text = shown(RunSummary(run, histograms), width)
    for said in ("50.0% passed", "15.0% to 85.0%", "66.7%", "0.333", "█▄", "skipped", "! 1", "✗ gate", "1 case failed"):
        assert said in text
    assert max(map(cell_len, text.splitlines())) <= width


def test_time_left_follows_the_pace_so_far(tmp_path):
    _, run = ran(tmp_path, [("a", "a"), ("a", "b")])
    going = replace(run, status="running", finished=None, trials=900, scored=300)
    line = progress_line(going, datetime.fromisoformat(run.started).timestamp() + 35, 78).plain
    assert line.endswith("300/900  50.0% passing · 1:10 left")


def test_the_diff_is_of_what_was_extracted(tmp_path):
    workspace, _ = ran(
        tmp_path, [("Let me think. Answer: 14", "30")], [MATCH | {"extract": {"actual": "Answer: (.*)"}}]
    )
    assert "  [-30-]{+14+}\n" in shown(TrialReport(first_trial(workspace)))


def test_a_huge_output_is_cut_and_the_rest_is_counted(tmp_path):
    workspace, _ = ran(tmp_path, [("x" * 1_000_000, "y")], [])
    page = TrialReport(first_trial(workspace), 1000)
    assert page.is_truncated()
    assert "… 999,000 more characters" in shown(page) and len(shown(page)) < 5000


@pytest.mark.parametrize(
    "wanted",
    [
        {"a/n=1": "a/n=1", "a/n=2": "a/n=2"},
        {"bot/model=x/y,temperature=0": "0", "bot/model=x/y,temperature=1": "1"},
        {"plain": "plain", "bot/temperature=0": "bot,0", "bot/temperature=1": "bot,1"},
        {"bot/model=a-long-name-1": "a-long-name-1", "bot/model=a-long-name-2": "a-long-name-2"},
        {"one long name": "one long…"},
        {"small-prompts-1": "small-…s-1", "small-prompts-2": "small-…s-2", "large-prompts-1": "large-…s-1"},
    ],
)
def test_targets_can_be_told_apart_by_their_short_names(wanted):
    assert short_names(SimpleNamespace(targets=[SimpleNamespace(name=name) for name in wanted]), 10) == wanted
