import pytest

from support.cli import cli, ok
from support.explaining import run
from support.trends import eventful_history, switchable_suite
from support.tui import AWKWARD, AWKWARD_SHOWN


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return eventful_history(tmp_path_factory.mktemp("history"), message=f"<b>{AWKWARD} | @x").root


def test_the_json_is_a_list_of_points_oldest_first(project):
    result = ok(project, "run", "trend", "s", "--json")
    assert [(each["run"], each["target"], each["value"], each["rules_changed"]) for each in result.json] == [
        (1, "bot", 2 / 3, False),
        (2, "bot", 1 / 3, False),
        (4, "bot", 1 / 3, True),
        (5, "bot", 1 / 2, False),
    ]
    assert all(each["low"] < each["value"] < each["high"] for each in result.json)
    assert result.err == "Left out: 1 run of only some cases.\n"
    limited = ok(project, "run", "trend", "s", "--metric", "close.distance", "--target", "bot", "-n", 1, "--json")
    assert [(each["run"], each["value"]) for each in limited.json] == [(5, 1.5)]


def test_the_text_has_a_chart_and_says_what_changed(project):
    out = ok(project, "run", "trend", "s").out
    assert out.count("●") == 4 and "─≠─" in out and "─±─" in out and "\x1b" not in out
    assert AWKWARD_SHOWN in out
    assert out.endswith("≠ Run 4: a looser threshold on close.distance.\n± Run 5: 1 added case.\n")


def test_a_suite_without_whole_runs_says_so(tmp_path):
    run(switchable_suite(tmp_path), cases=["c1"])
    assert "no whole run yet" in ok(tmp_path, "run", "trend", "s").err
    assert ok(tmp_path, "run", "trend", "s", "--json").json == []
    assert cli(tmp_path, "run", "trend", "nothing").code == 2


def test_cases_are_listed_by_their_outcomes_and_show_them(project):
    listed = ok(project, "case", "list", "s", "--history", "newly-failing").out
    assert [line.split() for line in listed.splitlines()[1:]] == [["c1", "bot", "✓✗✗✗✗", "5"]]
    [case] = ok(project, "case", "list", "s", "--history", "always-failing", "--json").json
    assert (case["name"], case["history"]) == ("c2", ok(project, "case", "show", "s", "c2", "--json").json["history"])
    assert (
        ok(project, "case", "list", "s", "--history", "always-failing", "--where", "question=q1", "--json").json == []
    )
    assert "✓✗✗✗✗  newly failing, runs 1–5" in ok(project, "case", "show", "s", "c1").out
    assert cli(project, "case", "list", "s", "--history", "bad").code == 2


def test_case_explain_names_the_run_and_the_operation(project):
    out = ok(project, "case", "explain", "s", "c1").out
    assert "It passed in run 1 and broke in run 2.\nCause: the target's new inputs\n  operation 4, by" in out
    [found] = ok(project, "case", "explain", "s", "c1", "--json").json
    assert (found["broke_in"], found["causes"][0]["operations"]) == (2, [4])


def report(project, number, ending):
    ok(project, "run", "export", number, "-o", file := project / f"run-{number}.{ending}")
    return file.read_text("utf-8")


def test_a_report_has_the_trend_up_to_its_run(project):
    markdown, page = report(project, 4, "md"), report(project, 4, "html")
    assert "`▆▃▃` from run 1 to run 4" in markdown and "≠ `a looser threshold on close.distance`" in markdown
    assert "`<b>" in markdown and "\\| @x`" in markdown
    section = page.partition('<section id="trend">')[2].partition("</section>")[0]
    assert section.count("<circle") == 3 and section.count('class="change"') == 1
    assert "&lt;b&gt;" in section and "<b>" not in section and "added case" not in section + markdown


@pytest.mark.parametrize("number", [1, 3])
def test_the_report_of_a_first_or_a_partial_run_has_no_trend(project, number):
    assert "Trend" not in report(project, number, "md") + report(project, number, "html")
