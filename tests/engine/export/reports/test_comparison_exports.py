import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from evaltrail.engine.analysis.comparing.side_by_side import TextPiece, value_rows
from support.cli import cli, ok
from support.compared_project import write_two_runs, write_version
from support.projects import run_suite

TARGET = "@bot, <b>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with write_two_runs(tmp_path_factory.mktemp("compared"), regressions=25, target=TARGET) as workspace:
        run_suite(workspace, baseline="1")
        return workspace.root


def written(folder, file, *command):
    result = ok(folder, "run", *command, "-o", file)
    return file.read_text("utf-8"), result


def test_markdown_holds_the_verdict_causes_metrics_and_regressions_and_counts_what_it_leaves_out(folder, tmp_path):
    text, result = written(folder, tmp_path / "c.md", "compare", 1, 2)
    assert text.startswith("## 🔴 Worse")
    assert "25 regressed and 1 improved" in text
    assert re.search(r"\*\*\+3\.7\*\* \| `a looser threshold.* \| 1 \| 3, by .*`too strict`", text)
    assert re.search(r"\*\*−92\.6\*\* \| .* \| 25 \| 4, by .*`try @new`", text)
    assert "| the target's new inputs |" in text
    assert "| `close.distance` |" in text
    assert "within <del>30</del> days" in text
    assert text.count("<details>") == 20
    assert "5 regressions" in text.splitlines()[-1]
    assert "5 regressions" in result.err


def test_users_text_in_a_markdown_comparison_is_only_ever_code(folder, tmp_path):
    page = MarkdownIt("commonmark").enable("table").render(written(folder, tmp_path / "c.md", "compare", 1, 2)[0])
    assert "@octocat &lt;img" in page
    assert not re.search("<img|<b>|<h1|\x1b", page)
    assert "@" not in re.sub("<code>.*?</code>", "", page)


def test_html_lists_every_regression_with_its_differences_marked_and_its_text_escaped(folder, tmp_path):
    page, _ = written(folder, tmp_path / "c.html", "compare", 1, 2)
    assert page.count('<details class="regression') == 25
    assert "within <mark>ninety</mark> days" in page
    assert "<q>too strict</q>" in page
    assert "@bot, &lt;b&gt;" in page
    assert not re.search("<img|\x1b", page)


@pytest.mark.parametrize("ending", ["md", "html"])
def test_a_runs_report_compares_it_with_its_own_baseline_or_the_one_named(folder, tmp_path, ending):
    def report(*arguments):
        return written(folder, tmp_path / f"r.{ending}", "export", *arguments)[0]

    assert "Why it moved" not in report(2)
    assert "run 1 → run 2" in report(2, "--baseline", 1)
    assert "run 1 → run 3" in report(3)
    named = report(3, "--baseline", 2)
    assert ("run 2 → run 3" in named, "run 1 → run 3" in named) == (True, False)


def test_a_report_names_the_git_commit_of_its_baseline(tmp_path):
    def git(*arguments):
        settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    commits = []
    with write_version(tmp_path, "old", 0) as workspace:
        for options in ({}, {"baseline": "1"}):
            git("commit", "-q", "--allow-empty", "-m", "next")
            commits.append(git("rev-parse", "HEAD"))
            run_suite(workspace, **options)
    assert "Git commits: `{}` → `{}`.".format(*commits) in written(tmp_path, tmp_path / "r.md", "export", 2)[0]
    assert "Git commits: {} → {}.".format(*commits) in written(tmp_path, tmp_path / "r.html", "export", 2)[0]


@pytest.mark.parametrize(
    ("command", "name", "said"),
    [
        (("compare", 1, 2), "c.csv", ".md or .html"),
        (("export", 2, "--baseline", 1), "c.csv", ".md or .html"),
        (("export", 2, "--baseline", 9), "c.md", "no run '9'"),
    ],
)
def test_a_refused_comparison_leaves_the_file_as_it_was(folder, tmp_path, command, name, said):
    (file := tmp_path / name).write_text("mine")
    result = cli(folder, "run", *command, "-o", file)
    assert (result.code, said in result.err, file.read_text()) == (2, True, "mine")


def test_long_values_are_shown_from_just_before_they_differ_and_say_what_is_cut():
    [row] = value_rows(*({"a": "same " * 400 + word + " tail" * 400} for word in ("yes", "no")), 200)
    assert row.first[0] == TextPiece("… 1,950 equal characters … ", "note")
    assert TextPiece("yes", "changed") in row.first
    assert row.first[-1] == TextPiece(" … 1,853 more characters", "note")
