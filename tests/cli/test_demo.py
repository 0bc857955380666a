import pytest

from support.cli import cli, ok


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    return folder / "evaltrail-demo", ok(folder, "demo", "-m", "A first look")


def test_the_demo_shows_two_bots_with_failures_of_several_kinds_and_exits_with_0(demo):
    folder, result = demo
    v1, v2 = ok(folder, "run", "show", "2", "--json").json["targets"]
    assert (v1["gate"], v2["gate"]) == (False, True)
    for reason in ('fact: missing ["14 days"]', "Customers may not know TOTP", "ZeroDivisionError"):
        assert reason in result.out
    assert max(map(len, result.out.splitlines()[:20])) <= 80


def test_the_demo_is_a_project_of_its_own_that_git_ignores(demo):
    folder, _ = demo
    assert list(folder.parent.iterdir()) == [folder]
    assert (folder / ".gitignore").read_text() == "*\n"


def test_the_demo_has_a_history_that_ends_at_its_files(demo):
    folder, _ = demo
    history = ok(folder, "history", "helpdesk", "--json").json
    assert history[0]["message"] == "A first look"
    kinds = [each["kind"] for each in history]
    assert kinds == ["run start", "apply", "apply", "apply", "run start", "apply"]
    assert not ok(folder, "apply", "suite.yaml", "--json").json["changed"]
    after, before = (run["targets"][1]["passed"] for run in ok(folder, "run", "list", "helpdesk", "--json").json)
    assert before < after


def test_the_demos_runs_have_a_gain_that_is_mostly_an_easier_test(demo):
    folder, _ = demo
    [compared], [explained] = (
        ok(folder, "run", verb, "1:v2", "2:v2", "--json").json for verb in ("compare", "explain")
    )
    assert (compared["verdict"], compared["regressed"], compared["improved"]) == ("inconclusive", 1, 8)
    assert [(each["regressed"], each["improved"]) for each in compared["same_rules"].values()] == [(1, 3), (1, 3)]
    causes = {each["cause"]: each["operations"] for each in explained["causes"]}
    assert causes == {"objectives": [4], "case_edits": [3], "target": [5]}


def test_the_agents_reply_is_unchanged_and_its_steps_show_that_it_refunded_the_wrong_order(demo):
    folder, _ = demo
    [compared] = ok(folder, "run", "compare", "3", "4", "--json", "--limit", "0").json
    [case] = compared["cases"]
    assert (case["case"], case["first"]["output"]) == ("corrected-number", case["second"]["output"])
    call = {"kind": "tool_call", "turn": 2, "tool": "find_order", "recorded": True}
    parting = {"first": call | {"value": {"order": "1042"}}, "second": call | {"value": {"order": "1041"}}}
    assert case["steps"] == {"status": "different", "reason": None, "partings": [parting]}
    said = ok(folder, "run", "compare", "3", "4").out
    assert "The steps first differ in turn 2, at the arguments of find_order.\n      run 3  calls find_order" in said
    assert not ok(folder, "apply", "agent.yaml", "--json").json["changed"]


def test_a_failed_tool_explains_the_agents_other_failure(demo):
    shown = ok(demo[0], "run", "results", "4", "--case", "carrier-down").out
    assert "fails: TimeoutError: Northway did not answer\n  reply: It arrives tomorrow.\n  ✗ keywords#turn2" in shown
    assert "└ ✗ execute_tool track_parcel" in shown


def test_a_comparison_of_runs_without_steps_says_nothing_of_them(demo):
    assert "steps" not in ok(demo[0], "run", "compare", "1:v2", "2:v2").out


def test_a_second_demo_changes_nothing(demo):
    folder, first = demo
    head = ok(folder, "verify", "--json").json["head"]
    (folder / "checks.py").write_text(mine := (folder / "checks.py").read_text() + "# mine\n")
    assert ok(folder.parent, "demo").out == first.out
    assert ok(folder.parent, "demo", "--json").json["run"] == 2
    assert ((folder / "checks.py").read_text(), ok(folder, "verify", "--json").json["head"]) == (mine, head)


@pytest.mark.parametrize(("folder", "said"), [(".", "would overwrite"), ("bot.py", "can't be made")])
def test_the_demo_overwrites_nothing(tmp_path, folder, said):
    (tmp_path / "bot.py").write_text("mine")
    result = cli(tmp_path, "demo", folder)
    assert (result.code, said in result.err) == (2, True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("bot.py", "mine")]


def test_a_users_own_suite_of_that_name_is_not_taken_for_the_demo(tmp_path):
    ok(tmp_path, "suite", "create", "helpdesk")
    assert "it is not the demo" in cli(tmp_path, "demo", ".").err


def test_the_triage_suite_has_a_trend_with_one_change_of_the_rules(demo):
    points = ok(demo[0], "run", "trend", "triage", "--target", "most-words", "--json").json
    shown = [(each["run"], round(each["value"] * 48), each["rules_changed"]) for each in points]
    assert shown == [(5, 24, False), (6, 31, False), (7, 30, True), (8, 35, False), (9, 35, False)]
    assert not ok(demo[0], "apply", "triage.yaml", "--json").json["changed"]


def test_the_last_triage_run_hides_a_broken_language_under_a_flat_total(demo):
    compared, _ = ok(demo[0], "run", "compare", "8", "9", "--json").json
    worse = [(each["column"], each["value"]) for each in compared["worse_slices"]]
    assert (compared["delta"], worse) == (0, [("language", "de")])
    assert (
        ok(demo[0], "run", "show", "9", "--json").json["targets"][0]["classification"]["routing"]["accuracy"] == 35 / 48
    )
    assert "error at login" in ok(demo[0], "run", "matrix", "9", "--disagree").out


@pytest.mark.parametrize(
    ("history", "case"),
    [("always-failing", "slow site"), ("newly-failing", "paket nass"), ("flaky", "parcel or refund")],
)
def test_the_triage_suite_has_cases_with_each_kind_of_history(demo, history, case):
    assert case in ok(demo[0], "case", "list", "triage", "--history", history).out
