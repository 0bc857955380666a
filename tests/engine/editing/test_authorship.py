"""Changes that are applied from files in git are credited to the commits that made them."""

import sqlite3

import pytest

from evaltrail.engine import EvaluatorSpec, OperationFilter, Workspace
from support.authored_project import clone, loosen, new_repository, write_files
from support.cli import cli_process, ok
from support.git import commit, commit_edit, git, replace_in

THRESHOLD = "evaluator close", "objectives.distance.at_most"
PATTERN = "evaluator wordy", "options.pattern.text"


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "origin")


@pytest.fixture
def applied(project):
    apply(project)
    return project


def apply(folder, **options):
    with Workspace(folder, search=False) as workspace:
        return workspace.suites.apply("suite.yaml", **options)


def blamed(folder, owner, label):
    case = owner.removeprefix("case ") if owner.startswith("case ") else None
    with Workspace(folder, search=False) as workspace:
        return next(
            each for each in workspace.history.blame("support", case) if (each.owner, each.label) == (owner, label)
        )


def authors(folder, owner, label):
    return [each.author for each in blamed(folder, owner, label).commits]


def latest(folder):
    with Workspace(folder, search=False) as workspace:
        return workspace.history.list(limit=1)[0]


def edit_everything(project):
    loosen(project, "author-b")
    commit_edit(project / "suite.yaml", "expected: hello", "expected: hi", "author-c")
    commit_edit(project / "cases.csv", "refund,refund,refund", "refund,refund,money", "author-d")
    commit_edit(project / "cases.csv", "refund,refund,money", "refund,repay,money", "author-e")
    commit_edit(project / "pattern.txt", ".+", "..+", "author-f")
    commit_edit(project / "suite.yaml", "name: support", "# A comment.\nname:   'support'", "author-g")
    commit_edit(project / "bot.py", "def answer", "# A comment.\ndef answer", "author-h")


@pytest.mark.parametrize("applied_before", [True, False])
@pytest.mark.parametrize("subfolder", [".", "evals/support"])
def test_each_setting_and_value_is_credited_to_the_commit_that_changed_it(tmp_path, applied_before, subfolder):
    project = new_repository(tmp_path, subfolder)
    if applied_before:
        apply(project)
    edit_everything(project)
    apply(project)
    assert authors(project, *THRESHOLD) == ["author-b"]
    assert authors(project, "case inline", "expected") == ["author-c"]
    assert authors(project, "case refund", "expected") == ["author-d"]
    assert authors(project, "case refund", "question") == ["author-e"]
    assert authors(project, *PATTERN) == ["author-f"]
    for untouched in ("case inline", "question"), ("case late", "expected"), ("suite support", "name"):
        assert authors(project, *untouched) == ["author-a"]
    operation = latest(project)
    assert (operation.actor, operation.git_notes) == ("tester", ())
    expected = [f"author-{letter}" for letter in "fedcb" + "a" * (not applied_before)]
    assert [each.author for each in operation.commits] == expected


def test_every_setting_of_a_first_apply_has_its_commit(applied):
    with Workspace(applied) as workspace:
        found = [*workspace.history.blame("support"), *workspace.history.blame("support", "late")]
    assert {(each.commits[0].subject, each.git_notes) for each in found} == {("Add the suite", ())}


def test_a_text_is_credited_to_all_who_edited_it_and_a_number_to_the_last(applied):
    loosen(applied, "author-b")
    commit_edit(applied / "suite.yaml", "at_most: 1", "at_most: 2", "author-c")
    commit_edit(applied / "pattern.txt", ".+", "x", "author-undone")
    commit_edit(applied / "pattern.txt", "x", ".+", "author-undoing")
    commit_edit(applied / "pattern.txt", ".+", "..+", "author-d")
    commit_edit(applied / "pattern.txt", "..+", "...+", "author-e")
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["author-c"]
    assert authors(applied, *PATTERN) == ["author-e", "author-d"]
    assert [each.author for each in latest(applied).commits] == ["author-e", "author-d", "author-c", "author-b"]


def test_a_long_list_of_commits_is_cut_and_says_so(applied):
    for limit in range(25):
        commit_edit(applied / "suite.yaml", f"at_most: {limit}}}", f"at_most: {limit + 1}}}", f"author-{limit}")
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["author-24"]
    assert len((operation := latest(applied)).commits) == 21
    assert operation.git_notes == ("Only the latest commits that changed this in suite.yaml are listed.",)


def test_an_uncommitted_edit_is_credited_to_whoever_applied_it(applied):
    commit_edit(applied / "suite.yaml", "expected: hello", "expected: hi", "author-b")
    replace_in(applied / "suite.yaml", "at_most: 0", "at_most: 4")
    replace_in(applied / "cases.csv", "late,late,late", "late,late,soon")
    apply(applied)
    assert authors(applied, "case inline", "expected") == ["author-b"]
    for place, file in (THRESHOLD, "suite.yaml"), (("case late", "expected"), "cases.csv"):
        found = blamed(applied, *place)
        assert found.commits == ()
        assert found.git_notes == (f"{file} had uncommitted changes, which are credited to whoever applied them.",)


def test_an_uncommitted_edit_on_top_of_a_pulled_one_mentions_it(applied):
    pulled = commit_edit(applied / "pattern.txt", ".+", "..+", "author-b")
    replace_in(applied / "pattern.txt", "..+", "...+")
    apply(applied)
    found = blamed(applied, *PATTERN)
    assert found.commits == ()
    assert found.git_notes[0].endswith(f"on top of commit {pulled} by author-b.")


def test_discarding_an_uncommitted_edit_is_not_credited_to_a_commit(applied):
    replace_in(applied / "suite.yaml", "at_most: 0", "at_most: 4")
    apply(applied)
    git(applied, "checkout", "suite.yaml")
    commit_edit(applied / "suite.yaml", "expected: hello", "expected: hi", "author-b")
    apply(applied)
    assert authors(applied, *THRESHOLD) == []
    assert authors(applied, "case inline", "expected") == ["author-b"]


def test_checking_out_an_older_commit_credits_no_commit_and_returning_credits_the_newer_one(applied):
    loosen(applied)
    apply(applied)
    git(applied, "checkout", "--quiet", "HEAD~")
    apply(applied)
    assert latest(applied).commits == ()
    assert blamed(applied, *THRESHOLD).git_notes[0].startswith("No new commit changed this in suite.yaml")
    git(applied, "checkout", "--quiet", "main")
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["author-b"]


def test_an_undo_is_the_actors_own_and_applying_again_is_the_commits(applied):
    loosen(applied)
    apply(applied)
    ok(applied, "undo")
    assert (authors(applied, *THRESHOLD), latest(applied).git_notes) == ([], ())
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["author-b"]


@pytest.mark.parametrize("join", ["merge", "rebase"])
@pytest.mark.parametrize("applied_before", [True, False])
def test_whoever_joins_two_branches_takes_no_credit(project, join, applied_before):
    (project / "pattern.txt").write_text("a\n\n\nb\n\n\nc\n")
    commit(project, "author-a", "Lengthen")
    if applied_before:
        apply(project)
    git(project, "checkout", "--quiet", "-b", "side")
    replace_in(project / "pattern.txt", "a", "x")
    loosen(project, "author-b")
    git(project, "checkout", "--quiet", "main")
    replace_in(project / "pattern.txt", "c", "z")
    commit_edit(project / "suite.yaml", "expected: hello", "expected: hi", "author-c")
    git(project, join, "side", author="maintainer")
    apply(project)
    assert authors(project, *THRESHOLD) == ["author-b"]
    assert authors(project, "case inline", "expected") == ["author-c"]
    both = applied_before or join == "merge"
    assert authors(project, *PATTERN) == (["author-c", "author-b"] if both else ["author-c"])


def test_a_value_that_a_merge_itself_chose_is_credited_to_the_merge(applied):
    git(applied, "checkout", "--quiet", "-b", "side")
    loosen(applied, "author-b")
    git(applied, "checkout", "--quiet", "main")
    commit_edit(applied / "suite.yaml", "at_most: 0", "at_most: 2", "author-c")
    git(applied, "merge", "--no-commit", "--strategy=ours", "side")
    commit_edit(applied / "suite.yaml", "at_most: 2", "at_most: 9", "maintainer")
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["maintainer"]


def test_whoever_moves_the_files_takes_no_credit(tmp_path):
    project = new_repository(tmp_path, "old")
    edit_everything(project)
    git(tmp_path, "mv", "old", "new")
    commit(tmp_path, "mover", "Move")
    apply(project := tmp_path / "new")
    assert authors(project, *THRESHOLD) == ["author-b"]
    assert authors(project, "case refund", "expected") == ["author-d"]
    assert authors(project, *PATTERN) == ["author-f"]


def test_a_merge_of_a_rename_with_an_edit_credits_the_edit(project):
    git(project, "checkout", "--quiet", "-b", "side")
    commit_edit(project / "cases.csv", "late,late,late", "late,late,soon", "author-b")
    git(project, "checkout", "--quiet", "main")
    git(project, "mv", "cases.csv", "rows.csv")
    commit_edit(project / "suite.yaml", "cases.csv", "rows.csv", "mover")
    git(project, "merge", "side", author="maintainer")
    apply(project)
    assert authors(project, "case late", "expected") == ["author-b"]


def test_a_shallow_clone_credits_nothing_to_its_oldest_commit(project, tmp_path):
    loosen(project, "author-b")
    commit_edit(project / "bot.py", "def answer", "# A comment.\ndef answer", "author-c")
    commit_edit(project / "suite.yaml", "expected: hello", "expected: hi", "author-d")
    apply(shallow := clone(project, tmp_path / "shallow", "--depth=2"))
    assert [each.author for each in latest(shallow).commits] == ["author-d"]
    assert authors(shallow, "case inline", "expected") == ["author-d"]
    found = blamed(shallow, *THRESHOLD)
    assert (found.commits, found.git_notes) == (
        (),
        ("The git clone was shallow, so it lacked the commits that changed suite.yaml.",),
    )


def test_where_a_version_cannot_be_read_every_candidate_is_listed(applied):
    commit_edit(applied / "suite.yaml", "expected: hello", "expected: hi", "author-b")
    commit_edit(applied / "suite.yaml", "at_most: 0}}", "at_most: 1}", "author-c")
    commit_edit(applied / "suite.yaml", "at_most: 1}", "at_most: 1}}", "author-d")
    apply(applied)
    assert authors(applied, "case inline", "expected") == ["author-b"]
    assert authors(applied, *THRESHOLD) == ["author-d", "author-c"]
    assert "each commit that may apply is listed" in blamed(applied, *THRESHOLD).git_notes[0]


def test_removals_and_a_new_order_are_credited(applied):
    commit_edit(applied / "cases.csv", "late,late,late\n", "", "author-b")
    commit_edit(applied / "suite.yaml", "    objectives: {distance: {at_most: 0}}\n", "", "author-c")
    commit_edit(applied / "cases.csv", "id,question,expected", '"id",question,expected', "author-idle")
    apply(applied)
    assert authors(applied, *THRESHOLD) == ["author-c"]
    assert [each.author for each in latest(applied).commits] == ["author-c", "author-b"]
    rest, close, wordy = (applied / "suite.yaml").read_text().split("  - name: ")
    (applied / "suite.yaml").write_text("  - name: ".join([rest, wordy, close]))
    commit(applied, "author-d", "Reorder")
    apply(applied)
    assert [each.author for each in latest(applied).commits] == ["author-d"]


def test_pointing_at_an_older_file_is_credited_to_whoever_did_that(project):
    (project / "other.txt").write_text("other")
    (project / "other.csv").write_text("id,question,expected\nlate,late,never\n")
    commit(project, "author-long-ago", "Add spare files")
    apply(project)
    commit_edit(project / "suite.yaml", "pattern.txt", "other.txt", "author-b")
    commit_edit(project / "suite.yaml", "cases.csv", "other.csv", "author-c")
    apply(project)
    assert authors(project, *PATTERN) == ["author-b"]
    assert authors(project, "case late", "expected") == ["author-c"]


def test_a_sync_at_a_new_commit_leaves_the_suite_files_commits_for_the_apply(applied):
    loosen(applied, "author-b")
    commit_edit(applied / "cases.csv", "late,late,late", "late,late,soon", "author-c")
    ok(applied, "source", "sync", "support")
    assert [each.author for each in latest(applied).commits] == ["author-c"]
    apply(applied)
    assert [each.author for each in latest(applied).commits] == ["author-b"]


def test_a_run_by_name_and_a_rescoring_credit_what_they_read(applied):
    commit_edit(applied / "pattern.txt", ".+", "..+", "author-b")
    with Workspace(applied) as workspace:
        workspace.runs.start("support")
        commit_edit(applied / "cases.csv", "late,late,late", "late,late,soon", "author-c")
        workspace.runs.rescore(1)
    assert authors(applied, *PATTERN) == ["author-b"]
    assert authors(applied, "case late", "expected") == ["author-c"]


def test_a_file_named_in_a_command_is_credited_but_the_typed_settings_are_not(applied):
    (applied / "sub").mkdir()
    (applied / "sub/more.jsonl").write_text('{"id": "extra", "question": "more"}\n')
    commit(applied, "author-b", "Add more")
    assert cli_process(applied / "sub", "case", "import", "support", "more.jsonl", "--key", "id").code == 0
    assert authors(applied, "case extra", "question") == ["author-b"]
    with Workspace(applied) as workspace:
        spec = EvaluatorSpec(name="again", kind="regex_match", options={"pattern": {"$file": "pattern.txt"}})
        workspace.evaluators.add("support", spec)
    assert authors(applied, "evaluator again", "options.pattern.text") == ["author-a"]
    assert authors(applied, "evaluator again", "kind") == []


def test_a_linked_table_and_an_attached_file_are_credited(tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "name: support\ncolumns: {scan: file}\nsources:\n- name: orders\n  path: orders.csv\n  key: id\n"
        "  links: {shop: {database: shops.db, query: select * from shops, on: {shop: name}}}\n"
        "  columns: {scan: {field: scan}, city: {link: shop, field: city}}\n"
    )
    (tmp_path / "orders.csv").write_text("id,shop,scan\nfirst,north,scan.txt\n")
    (tmp_path / "scan.txt").write_text("one")

    def change_shops(script):
        database = sqlite3.connect(tmp_path / "shops.db")
        database.executescript(script)
        database.close()

    change_shops("create table shops (name, city); insert into shops values ('north', 'Oslo')")
    git(tmp_path, "init", "--quiet")
    commit(tmp_path, "author-a", "Add the suite")
    apply(tmp_path)
    change_shops("update shops set city = 'Bergen'")
    commit(tmp_path, "author-b", "Move the shop")
    commit_edit(tmp_path / "scan.txt", "one", "two", "author-c")
    commit_edit(tmp_path / "orders.csv", "scan.txt\n", "scan.txt\nsecond,north,scan.txt\n", "author-d")
    apply(tmp_path)
    assert authors(tmp_path, "case first", "city") == ["author-b"]
    assert authors(tmp_path, "case first", "scan") == ["author-c"]


def test_a_change_to_a_great_many_rows_lists_the_candidates_in_a_small_event(applied):
    rows = "".join(f"row{number},a,b\n" for number in range(5_001))
    commit_edit(applied / "cases.csv", "late,late,late\n", rows, "author-b")
    commit_edit(applied / "cases.csv", "row7,a,b", "row7,a,c", "author-c")
    loosen(applied, "author-d")
    apply(applied)
    assert authors(applied, "case row9", "expected") == ["author-c", "author-b"]
    database = sqlite3.connect(applied / ".evaltrail/log.db")
    assert (
        database.execute("select max(length(content)) from events where type = 'CommitsRecorded'").fetchone()[0] < 5_000
    )
    database.close()


def test_a_file_outside_git_is_credited_to_whoever_applied_it(applied, tmp_path):
    (applied / "draft.txt").write_text("draft")
    replace_in(applied / "suite.yaml", "pattern.txt", "draft.txt")
    apply(applied)
    assert "draft.txt was not committed in git" in blamed(applied, *PATTERN).git_notes[-1]
    apply(plain := write_files(tmp_path / "plain"))
    assert latest(plain).commits == ()
    assert latest(plain).git_notes[0].startswith("No git history was recorded")


def test_history_finds_an_author_and_a_subject_without_git(applied):
    loosen(applied, "author-b", "Allow a typo")
    apply(applied)
    (applied / ".git").rename(applied / "no-git")
    with Workspace(applied) as workspace:
        for only in OperationFilter(actor="OR-B"), OperationFilter(text="a typo"), OperationFilter(text="author-b"):
            assert [each.operation for each in workspace.history.list(only=only)] == [2]
        assert workspace.history.count(only=OperationFilter(actor="tester")) == 2


def test_a_subject_that_quotes_a_redacted_case_is_erased(applied):
    secret = "the secret question"
    replace_in(applied / "suite.yaml", "at_most: 0", "at_most: 1")
    commit_edit(applied / "cases.csv", "late,late,late", f"late,{secret},late", "author-b", f"Ask {secret}")
    apply(applied)
    commit_edit(applied / "cases.csv", f"{secret},late", f"{secret},soon", "author-c", "About a private matter")
    ok(applied, "source", "sync", "support")
    ok(applied, "redact", "support", "late", "--yes")
    stored = (applied / ".evaltrail/log.db").read_bytes()
    assert secret.encode() not in stored and b"private matter" not in stored
    ok(applied, "verify")
    ok(applied, "rebuild")
    found = blamed(applied, *THRESHOLD)
    assert found.commits == () and "erased" in found.git_notes[0]
    assert authors(applied, *PATTERN) == ["author-a"]
