"""An edit that was committed in one clone, then pulled and run in another, is credited to its author."""

import pytest

from support.authored_project import HOSTILE_SUBJECT, break_code, clone, loosen, new_repository, write_files
from support.cli import cli, ok
from support.git import commit, commit_edit, git, replace_in


def run(folder, *options):
    assert (result := cli(folder, "run", "start", "suite.yaml", *options)).code in (0, 1), result.err


def explained(folder, *sides):
    return ok(folder, "run", "explain", *(sides or (1, 2)), "--json").json[0]


def authors_by_cause(explanation):
    return {cause["cause"]: [each["author"] for each in cause["commits"]] for cause in explanation["causes"]}


@pytest.fixture(scope="module")
def pulled(tmp_path_factory):
    """The second clone, and the hashes of the commits that loosened the threshold and broke the code."""
    folder = tmp_path_factory.mktemp("clones")
    origin = new_repository(folder / "origin")
    second = clone(origin, folder / "second")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("EVALTRAIL_ACTOR", "runner")
        run(second)
        hashes = loosen(origin, "author-b", HOSTILE_SUBJECT), break_code(origin, "author-c")
        commit_edit(origin / ".gitignore", "__pycache__", "__pycache__\n*.md\n*.html", "author-idle")
        git(second, "pull", "--quiet")
        run(second)
    return second, *hashes


def test_history_show_and_blame_name_the_author_and_who_applied_it(pulled):
    folder, loosened, _ = pulled
    row = next(line for line in ok(folder, "history").out.splitlines() if "edited evaluator" in line)
    assert "author-b" in row and row.endswith(f"(commit {loosened} “{HOSTILE_SUBJECT}”, applied by runner)")
    for command in ("show", 3), ("blame", "support", "--search", "at_most"):
        printed = ok(folder, *command).out
        assert "author-b, applied by runner" in printed
        assert f"commit {loosened}, by author-b: {HOSTILE_SUBJECT}" in printed
    items = [
        *ok(folder, "history", "--actor", "author-b", "--json").json,
        ok(folder, "show", 3, "--json").json,
        *ok(folder, "blame", "support", "--search", "at_most", "--json").json,
    ]
    found = [
        (item["actor"], each["hash"], each["author"], each["subject"]) for item in items for each in item["commits"]
    ]
    assert found == [("runner", loosened, "author-b", HOSTILE_SUBJECT)] * 3


def test_explain_names_the_author_of_the_setting_and_of_the_code(pulled):
    folder, loosened, broken = pulled
    printed = ok(folder, "run", "explain", 1, 2).out
    assert f"(operation 3, commit {loosened} by author-b, '{HOSTILE_SUBJECT}')" in printed
    assert "operation 3, applied by runner" in printed
    assert f"commit {broken}, by author-c: Restyle" in printed
    explanation = explained(folder)
    assert authors_by_cause(explanation) == {"objectives": ["author-b"], "target": ["author-c"]}
    [operation] = explanation["causes"][0]["history"]
    assert (operation["actor"], operation["commits"][0]["hash"]) == ("runner", loosened)


def test_the_reports_name_the_authors_and_keep_a_subject_literal(pulled):
    folder, loosened, broken = pulled
    for name in "report.md", "report.html":
        ok(folder, "run", "compare", 1, 2, "-o", folder / name)
    markdown, page = ((folder / name).read_text("utf-8") for name in ("report.md", "report.html"))
    assert f"Commit {loosened}, by `author-b`: `` Allow [/] <img src=x> @octocat `a` \\| typo ``" in markdown
    assert "Operation 3, applied by `runner`" in markdown and f"Commit {broken}, by `author-c`" in markdown
    assert f"<code>{loosened}</code>, by author-b: <q>Allow [/] &lt;img src=x&gt;" in page
    assert "applied by runner" in page and f"<code>{broken}</code>, by author-c" in page


@pytest.fixture
def origin(tmp_path):
    """It has one run, which is exported as `main.evaltrail` beside it."""
    folder = new_repository(tmp_path / "origin")
    run(folder)
    ok(folder, "run", "export", 1, "-o", tmp_path / "main.evaltrail")
    return folder


def make_a_pull_request(origin):
    loosen(origin, "author-b")
    break_code(origin, "author-c")
    commit_edit(origin / "cases.csv", "refund,refund,refund", "refund,refund,money", "author-d")
    commit_edit(origin / "cases.csv", "late,late,late\n", "late,late,late\nnew,a,b\n", "author-e")
    commit_edit(
        origin / "suite.yaml", "  - {name: inline, values: {question: hello, expected: hello}}\n", "", "author-f"
    )
    commit_edit(origin / "pattern.txt", ".+", "..+", "author-g")
    commit_edit(origin / "suite.yaml", "name: support", "# A comment.\nname: support", "author-idle")


@pytest.mark.parametrize("against", ["an earlier run", "a bundle"])
def test_each_cause_names_only_its_own_commits(origin, tmp_path, against):
    make_a_pull_request(origin)
    folder = origin
    if against == "a bundle":
        ok(folder := clone(origin, tmp_path / "ci"), "run", "import", tmp_path / "main.evaltrail")
    run(folder)
    assert authors_by_cause(explained(folder)) == {
        "objectives": ["author-b"],
        "target": ["author-c"],
        "case_edits": ["author-d"],
        "cases_added": ["author-e"],
        "cases_removed": ["author-f"],
        "evaluators": ["author-g"],
    }


def test_a_shallow_clone_says_in_one_line_that_it_cannot_list_commits(origin, tmp_path):
    make_a_pull_request(origin)
    ok(folder := clone(origin, tmp_path / "ci", "--depth=1"), "run", "import", tmp_path / "main.evaltrail")
    run(folder)
    printed = ok(folder, "run", "explain", 1, 2).out
    assert printed.count("shallow") == 1 and "author-" not in printed
    listed = ok(folder, "history")
    assert "author-" not in listed.out and listed.err.count("shallow") == 1


def test_uncommitted_code_is_not_put_down_to_a_commit(origin):
    commit_edit(origin / ".gitignore", "__pycache__", "__pycache__\n*.md", "author-idle")
    replace_in(origin / "style.py", "return text", 'return "?"')
    run(origin)
    [cause] = explained(origin)["causes"]
    assert cause["commits"] == []
    assert "style.py had uncommitted changes in run 2." in cause["notes"]


def test_code_that_was_committed_after_the_first_run_had_used_it_is_not_listed(origin):
    replace_in(origin / "bot.py", "styled(question)", "styled(str(question))")
    run(origin)
    commit(origin, "author-early", "Commit what was run")
    break_code(origin, "author-c")
    run(origin)
    assert authors_by_cause(explained(origin, 2, 3)) == {"target": ["author-c"]}


def test_runs_on_an_older_commit_or_another_branch_say_so(origin):
    git(origin, "branch", "side")
    break_code(origin, "author-c")
    run(origin)
    backwards = explained(origin, 2, 1)
    assert authors_by_cause(backwards) == {"target": ["author-c"]}
    assert "Run 1 is of an older commit, so it lacks the commits listed." in backwards["notes"]
    git(origin, "checkout", "--quiet", "side")
    commit_edit(origin / "bot.py", "styled(question)", "styled(str(question))", "author-d")
    run(origin)
    sideways = explained(origin, 2, 3)
    assert authors_by_cause(sideways) == {"target": ["author-d"]}
    assert any("diverged" in note for note in sideways["notes"])


def test_without_git_one_line_says_so(tmp_path):
    run(write_files(tmp_path))
    replace_in(tmp_path / "suite.yaml", "at_most: 0", "at_most: 1")
    replace_in(tmp_path / "style.py", "return text", 'return text.replace("late", "?????")')
    run(tmp_path)
    for command in ("history",), ("blame", "support"), ("show", 3), ("run", "explain", 1, 2):
        result = ok(tmp_path, *command)
        assert sum(" git" in line for line in (result.out + result.err).splitlines()) == 1, command
    assert authors_by_cause(explained(tmp_path)) == {"objectives": [], "target": []}
