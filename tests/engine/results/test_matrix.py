"""The matrix of cases by targets, through the Python API, the CLI and the reports."""

import html
import os
import pty
import random
import re
import termios
from collections import defaultdict
from contextlib import suppress

import pytest

from evaltrail.domain.scoring.evaluation import worst
from evaltrail.engine import Workspace
from evaltrail.engine.export.reports.matrix import MOST_HTML_CELLS
from evaltrail.engine.results.matrix_wording import cell_gist, cell_mark, gist, not_started, outcome_in_words
from support.browser import open_browser
from support.cli import cli, ok, start_cli
from support.matrix_project import HOSTILE, recorded, run_targets, twelve_targets, two_targets, write_held
from support.projects import run_suite, until

DISAGREEING = ["fixed", "crashed", "[b]返金[/]"]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    with two_targets(tmp_path_factory.mktemp("two")) as workspace:
        run_suite(workspace, targets=["old"], cases=["fixed", "crashed"])
        yield workspace


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    with twelve_targets(tmp_path_factory.mktemp("twelve"), cases=MOST_HTML_CELLS // 12 + 4) as workspace:
        yield workspace


def shown(matrix):
    run = matrix.run
    return {row.case: [f"{cell_mark(cell, run)} {cell_gist(cell, run)}" for cell in row.cells] for row in matrix}


def names(matrix):
    return [row.case for row in matrix]


def exported(workspace, name, run=1):
    workspace.runs.export(run, name)
    return (workspace.folder / name).read_text("utf-8")


def test_each_cell_has_its_outcome_and_its_output_or_error(two):
    matrix = two.trials.matrix(1)
    cells = shown(matrix)
    assert cells["agreed"] == ["✓ yes", "✓ yes"]
    assert cells["fixed"] == ["✗ 14 days", "✓ 30 days"]
    assert cells["both wrong"] == ["✗ (empty)", "✗ $6"]
    assert cells["ungraded"] == ["· Hi", "· Hey"]
    assert re.fullmatch(r"! .*case\.new.*", cells["crashed"][1])
    assert [(target.name, target.pass_rate) for target in matrix.targets] == [("old", 0.4), ("new", 0.4)]
    assert list(matrix.inputs(matrix.page(0, 1)[0])) == ["question", "topic", "expected"]


def test_targets_disagree_where_their_outcomes_differ_and_not_where_only_their_outputs_do(two):
    matrix = two.trials.matrix(1, disagree=True)
    assert names(matrix) == [row.case for row in two.trials.matrix(1) if row.disagree] == DISAGREEING
    assert (matrix.count, matrix.disagreeing, matrix.matching, matrix.not_started) == (3, 3, 6, 0)
    assert [row.case for row in matrix.page(1, 5)] == DISAGREEING[1:]
    assert [matrix.index_of(place) for place in range(7)] == [None, 0, None, 1, None, 2, None]


def test_a_search_keeps_the_whole_row_and_looks_only_at_the_chosen_targets(two):
    assert shown(two.trials.matrix(1, text="14 DAYS")) == {"fixed": ["✗ 14 days", "✓ 30 days"]}
    assert names(two.trials.matrix(1, text="abroad")) == names(two.trials.matrix(1, text="case.new")) == ["crashed"]
    assert names(two.trials.matrix(1, text="case.new", targets="old")) == []
    billing = two.trials.matrix(1, where="topic=billing", disagree=True, targets=["new", "old", "new"])
    assert (billing.count, billing.matching, shown(billing)["fixed"]) == (2, 3, ["✓ 30 days", "✗ 14 days"])
    assert names(two.trials.matrix(1, where="topic=other")) == []
    assert shown(two.trials.matrix(2)) == {"fixed": ["✗ 14 days"], "crashed": ["✗ no"]}


def test_with_iterations_the_matrix_equals_a_pivot_of_the_trials(tmp_path):
    chance = random.Random(1)

    def attempts():  # A list that is too short gives errors.
        return chance.choices(["yes", "no"], [4, 1], k=chance.choice([1, 2, 3, 3, 3]))

    cases = [{"expected": "yes" if n % 7 else "", "a": attempts(), "b": attempts(), "c": attempts()} for n in range(40)]
    workspace = run_targets(tmp_path, cases, [recorded(name, name, "outputs") for name in "abc"], iterations=3)
    outcomes = defaultdict(list)
    for trial in workspace.trials.list(1):
        outcomes[trial.case, trial.target].append(trial.outcome)
    matrix = workspace.trials.matrix(1)
    assert len({cell.outcome for row in matrix for cell in row.cells}) == 4
    for row in matrix:
        for cell in row.cells:
            own = outcomes[row.case, cell.target]
            assert (cell.outcome, cell.trial.iteration) == (worst(own), own.index(worst(own)) + 1)
            tries = 3 - own.count("unscored")
            assert cell_mark(cell, matrix.run)[2:] == (f"{own.count('passed')}/{tries}" if tries else "")
    for index, target in enumerate(matrix.targets):
        assert sum(row.cells[index].outcome == "passed" for row in matrix) == target.passed
    for chosen in ("abc", "ca"):
        differing = [case for case in names(matrix) if len({worst(outcomes[case, name]) for name in chosen}) > 1]
        assert names(workspace.trials.matrix(1, targets=list(chosen), disagree=True)) == differing


def test_an_unfinished_cell_is_neither_a_pass_nor_a_disagreement(tmp_path):
    workspace = write_held(tmp_path, passes=1)
    workspace.suites.apply(tmp_path / "suite.json")
    with start_cli(tmp_path, "run", "start", "s", "--concurrency", 1, "--iterations", 2) as process:
        try:
            until(lambda: workspace.runs.count() and workspace.runs.get(1).targets[1].passed)
        finally:
            process.kill()
            (tmp_path / "go").touch()
    matrix = workspace.trials.matrix(1)
    held = matrix.page(1, 1)[0].cells[1]
    assert (held.outcome, cell_mark(held, matrix.run)) == (None, "… 1/1")
    assert outcome_in_words(held, matrix.run) == "1 passed, 1 unfinished"
    assert names(matrix.disagreements()) == [row.case for row in matrix if row.disagree] == ["c1"]
    assert matrix.count + matrix.not_started == 40
    assert not_started(workspace.trials.matrix(1, targets="slow")) == "The run ended before 38 more cases."
    assert "The run ended before 38 more cases." in ok(tmp_path, "run", "matrix", "--target", "slow", "--json").err


def test_erased_outputs_keep_their_outcomes_and_later_edits_change_nothing(tmp_path):
    workspace = two_targets(tmp_path)
    before = [row.as_json() for row in workspace.trials.matrix(1)]
    workspace.runs.export(1, "run.evaltrail")
    ok(tmp_path, "target", "edit", "s", "old", "--name", "former")
    workspace.cases.remove("s", "agreed")
    (tmp_path / "other").mkdir()
    (other := Workspace(tmp_path / "other", search=False)).runs.import_bundle(tmp_path / "run.evaltrail")
    for each in (workspace, other):
        assert [row.as_json() for row in each.trials.matrix(1)] == before
    workspace.cases.redact("s", "fixed")
    workspace.runs.prune(1, outputs=True)
    cells = shown(workspace.trials.matrix(1, disagree=True))
    assert (cells["(erased)"], cells["crashed"]) == (["✗ (erased)", "✓ (erased)"], ["✗ (pruned)", "! (pruned)"])
    assert "14 days" not in exported(workspace, "r.html") + exported(workspace, "r.md")


def test_the_start_of_a_value_is_what_tells_it_apart():
    asked = {"role": "user", "content": "Refund?"}
    calling = {"role": "assistant", "tool_calls": [{"function": {"name": "find", "arguments": '{"order": 7}'}}]}
    assert gist([asked, {"role": "assistant", "content": "In 30 days."}]) == "In 30 days."
    assert gist([asked, calling]) == 'find({"order": 7})'
    assert gist('\n {\n    "days": 30\n}') == '{ "days": 30 }'
    assert [gist(value) for value in ({"a": [1]}, None, 0, False, " \n")] == [
        '{"a": [1]}',
        "null",
        "0",
        "false",
        "(empty)",
    ]


def test_the_command_prints_a_table_or_json(two):
    printed = ok(two.folder, "run", "matrix", 1, "--disagree", "--limit", 1)
    assert [re.split("  +", line) for line in printed.out.splitlines()] == [
        ["Case", "old", "new"],
        ["Whole run", "40.0%", "40.0%"],
        ["fixed", "✗ 14 days", "✓ 30 days"],
        [""],
        ["The targets disagree on 3 of 6 cases."],
    ]
    assert "1 of 3 cases" in printed.err
    assert r"✗ @team <b>x</b> [/] `a|b` \x1b[31m # 日本語" in ok(two.folder, "run", "matrix", 1).out
    [row] = ok(two.folder, "run", "matrix", 1, "--where", "topic=billing", "--search", "team", "--json").json
    assert (row["case"], row["disagree"], row["values"]["topic"]) == ("[b]返金[/]", True, "billing")
    cell = {"target": "new", "outcome": "failed", "output": HOSTILE, "error": None, "passed": 0, "failed": 1}
    assert row["cells"][1].items() >= cell.items()
    assert "no such cases" in ok(two.folder, "run", "matrix", "--search", "absent").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("2 --disagree", "has one target"),
        ("1 --disagree --target old", "two targets or more"),
        ("1 --target nwe", "Did you mean 'new'"),
        ("1 --where topc=billing", "Did you mean 'topic'"),
    ],
)
def test_a_filter_that_can_find_nothing_is_refused(two, arguments, cause):
    result = cli(two.folder, "run", "matrix", *arguments.split())
    assert (result.code, cause in result.err) == (2, True), result.err


def test_a_narrow_terminal_shows_every_targets_mark(twelve):
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    env = os.environ | {"NO_COLOR": "1", "TERM": "dumb", "COLUMNS": "80"}
    with (
        start_cli(twelve.folder, "run", "matrix", "--limit", 2, stdout=slave, env=env),
        open(master, "rb", 0) as screen,
    ):
        os.close(slave)
        text = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := screen.read(4096):
                text += more
    assert re.search(r"12 +bot/model=large-2026-d,temperature=1 +50.0%", text.decode())
    assert re.search(r"c2 +(✓ +){11}✗", text.decode())


def test_the_reports_show_where_targets_disagree_and_keep_text_as_text(two):
    section = exported(two, "r.md").partition("### Where the targets disagree")[2].partition("###")[0]
    assert "The targets disagree on 3 of 6 cases." in section
    assert "| `fixed` | ❌ `14 days` | ✅ `30 days` |" in section
    assert r"| ❌ `` @team <b>x</b> [/] `a\|b` \x1b[31m # 日本語 `` |" in section
    assert "agreed" not in section
    section = exported(two, "r.html").partition('<section id="matrix">')[2].partition("</section>")[0]
    assert (section.count('<th scope="row">'), section.count('class="agreed"')) == (6, 3)
    assert html.escape(r"<b>x</b> [/] `a|b` \x1b[31m") in section
    assert "disagree" not in exported(two, "r.md", run=2)
    assert 'id="matrix"' not in exported(two, "r.html", run=2)


def test_a_large_matrix_keeps_its_disagreements_in_the_reports(twelve):
    total = twelve.trials.matrix(1).count
    section = exported(twelve, "r.html").partition('<section id="matrix">')[2].partition("</section>")[0]
    assert (section.count('<td class="failed">'), section.count("<td ")) == (total // 2, (total - 4) * 12)
    assert "leaves out 4 cases. The targets disagree on none of them." in section
    comment = exported(twelve, "r.md")
    assert comment.count(" ✅ |" * 11 + " ❌ |") == 10
    assert "**12** `bot/model=large-2026-d,temperature=1`" in comment


@pytest.mark.integration
def test_the_page_filters_its_matrix_in_a_browser(two, tmp_path):
    exported(two, "r.html")
    rows = "[...matrix.querySelectorAll('tbody th')].filter(th => th.checkVisibility()).map(th => th.firstChild.data)"
    with open_browser(tmp_path) as browser:
        browser.visit(two.folder / "r.html", width=360)
        assert len(browser.value(rows)) == 6
        browser.value("disagree.click()")
        assert browser.value(rows) == DISAGREEING
        assert browser.value("document.documentElement.scrollWidth") <= 360
        assert browser.told("Log.entryAdded") == []
