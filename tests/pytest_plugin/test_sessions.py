"""Which runs a pytest session records, which cases it keeps, and how it exits."""

import pytest

from support.cli import ok
from support.pytest_project import ANSWERS
from support.tui import open_tui

OTHER = 'import pytest\n@pytest.mark.evaltrail("support")\ndef test_other():\n    pass\n'
MARKED = "import os, pytest\n@pytest.mark.evaltrail({})\ndef test_marked():\n    pass\n"
LIKE_A_COVERAGE_LIMIT = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    yield
    session.testsfailed += 1
"""
BROKEN_TEARDOWN = """
import pytest

@pytest.fixture(scope="session", autouse=True)
def shared():
    yield
    1 / 0
"""


def test_the_gate_decides_the_exit_code_only_for_its_own_tests(project):
    project.write({"test_answers.py": ANSWERS.replace("min_pass_rate=0", "min_pass_rate=0.8")})
    session = project.pytest(BROKEN="qa")
    assert (session.code, session.verdict) == (0, "Passed: the gate of support holds.")
    assert "The gate allows 1 failure above" in session.text

    session = project.pytest(BROKEN="qa qb")
    assert (session.code, "the pass rate is 71.43%" in session.verdict) == (1, True)

    project.write({"test_plain.py": "def test_plain():\n    assert False\n"})
    assert (project.pytest(BROKEN="qa").code, project.run.passed) == (1, True)


def test_a_gate_excuses_no_failure_of_a_plug_in_or_a_teardown_and_no_test_that_never_ran(project):
    project.write({"test_answers.py": ANSWERS, "test_plain.py": "def test_plain():\n    pass\n"})
    assert (project.pytest("-x", BROKEN="qg").code, project.run.passed) == (1, True)
    project.write({"conftest.py": LIKE_A_COVERAGE_LIMIT})
    assert project.pytest(BROKEN="qa").code == 1
    project.write({"conftest.py": BROKEN_TEARDOWN})
    assert (project.pytest("test_answers.py").code, project.run.passed) == (1, True)


def test_without_a_gate_an_expected_failure_keeps_its_meaning_and_with_one_skips_are_no_pass(project):
    project.write(
        {"test_it.py": MARKED.format('"s"').replace("def", "@pytest.mark.xfail\ndef").replace("pass", "assert 0")}
    )
    session = project.pytest()
    assert (session.code, project.run.passed) == (0, False)
    assert session.verdict == "Passed: the only failures of s were expected (xfail)."
    project.write({"test_it.py": MARKED.format('"s", min_pass_rate=0.5').replace("pass\n", "pytest.skip()\n")})
    session = project.pytest()
    assert (session.code, "no case passed or failed" in session.verdict) == (1, True)
    assert "checked nothing. Its tests were skipped" in session.text and "`when`" not in session.text


def test_only_a_run_of_all_of_a_suites_tests_removes_the_case_of_a_deleted_one(project):
    project.write({"test_answers.py": ANSWERS, "test_other.py": OTHER})
    project.pytest("-k", "qa", BROKEN="qa")
    assert (list(project.trials()), project.case_count()) == (["test_answers[qa]"], 8)

    project.edit("test_answers.py", ', "qg"', "")
    for arguments in (
        ["--lf"],
        ["-k", "test"],
        ["-m", "not parametrize"],
        ["test_answers.py::test_answers"],
        ["test_other.py"],
    ):
        assert "This is a partial run" in project.pytest(*arguments).text
        assert (project.case_count(), project.run.status) == (8, "completed")
    assert project.workspace.suites.get("support").gate.min_pass_rate == 0

    (project.folder / "test_other.py").unlink()
    project.pytest("-m", "evaltrail")
    assert project.case_count() == 6


def test_a_test_that_ends_early_leaves_its_case_as_it_was(answers):
    answers.write({"app.py": "def bot(question):\n    return {'qa': 'crash'}[question]\n"})
    answers.pytest("--tb=no")
    assert answers.kinds_of_operations().count("apply") == 1
    assert [check.skipped for check in answers.detail("test_answers[qa]").checks] == [True, False]


@pytest.mark.parametrize(
    "arguments, conftest, reason",
    [
        (["-x"], "", "pytest ended without finishing 5 of 7 tests."),
        ([], "def pytest_runtest_call(item):\n    if 'qd' in item.name: raise KeyboardInterrupt", "4 of 7 tests."),
        (
            [],
            "import pytest\ndef pytest_runtest_call(item):\n    if 'qd' in item.name: pytest.exit('', 0)",
            "4 of 7 tests.",
        ),
        (["--continue-on-collection-errors"], "", "pytest could not collect every test."),
    ],
)
def test_a_session_that_is_cut_short_keeps_its_trials_and_has_no_verdict(project, arguments, conftest, reason):
    project.write({"test_answers.py": ANSWERS, "conftest.py": conftest})
    if "collect" in reason:
        project.write({"test_broken.py": "import nothing_like_it"})
    session = project.pytest(*arguments, BROKEN="qb")
    assert session.code != 0 and "No verdict for support, whose run did not finish." in session.text
    assert (project.run.status, project.run.passed, project.run.reason.endswith(reason)) == ("stopped", None, True)
    assert project.outcomes()["test_answers[qa]"] == "passed"


def test_a_session_that_runs_no_test_writes_nothing(project):
    project.write({"test_answers.py": ANSWERS})
    for arguments in (["--collect-only"], ["--setup-only"], ["-m", "not evaltrail"]):
        assert project.pytest(*arguments).code in (0, 5)
    project.write({"test_broken.py": "import nothing_like_it"})
    assert project.pytest().code == 2
    assert not list(project.folder.glob(".evaltrail*"))


@pytest.mark.parametrize(
    "marker, options, message",
    [
        ("", [], "test_it.py::test_marked: The marker names no suite."),
        ('"s", min_pass=1', [], "Did you mean 'min_pass_rate'?"),
        ('"s", min_pass_rate=95', [], "For 95%, write 0.95."),
        ('"support", min_pass_rate=0.5', [], "another `min_pass_rate` than that of test_answers.py::test_answers[qa]"),
        ('"s", judge={"connection": "nowhere"}', [], "There is no connection named 'nowhere'"),
        ('"support"', ["--evaltrail-baseline", "7"], "There is no run '7'"),
        ('"support"', ["--evaltrail-baseline", "none.evaltrail"], "none.evaltrail"),
        ('"support"', ["--evaltrail-baseline", ".."], "Write --evaltrail-baseline=.., with an equals sign."),
        ('"support"', ["--evaltrail-accept-changes"], "needs --evaltrail-baseline"),
    ],
)
def test_a_mistake_is_refused_before_any_test_runs(project, marker, options, message):
    project.write({"test_answers.py": ANSWERS, "test_it.py": MARKED.format(marker)})
    session = project.pytest(*options)
    assert (session.code, message in session.text, "passed" in session.text) == (4, True, False), session.text
    assert not list(project.folder.glob(".evaltrail*"))


def test_tests_leave_a_suite_files_suite_alone_and_a_baseline_needs_tests(project):
    project.write({"suite.yaml": "name: support\ncases: [{values: {a: b}}]\n", "test_answers.py": ANSWERS})
    project.write({"test_plain.py": "def test_plain():\n    pass\n"})
    ok(project.folder, "apply", "suite.yaml")
    assert "exists, and has no pytest target" in project.pytest().text
    session = project.pytest("test_plain.py", "--evaltrail-baseline", "latest")
    assert (session.code, "no marked test or suite file was run" in session.text) == (4, True)


def test_each_suite_has_a_run_and_a_baseline_of_its_own_in_the_nearest_log(project):
    project.write({"evals/test_answers.py": ANSWERS, "evals/test_it.py": MARKED.format('"second", must_pass=True')})
    project.pytest(inside="evals")
    session = project.pytest("--evaltrail-baseline", "latest")
    runs = {run.run: (run.suite, run.baseline and run.baseline.run) for run in project.workspace.runs.list()}
    assert runs == {1: ("support", None), 2: ("second", None), 3: ("support", 1), 4: ("second", 2)}
    assert session.text.count("Passed: the gate of") == 2 and project.detail("test_marked").case.must_pass

    session = project.pytest("--evaltrail-baseline=2")
    assert (session.code, "There is no baseline for 'support'." in session.text) == (4, True)
    session = project.pytest("--evaltrail-baseline=2", "--evaltrail-accept-changes")
    assert "Passed: the gate of support holds, but it had no baseline" in session.text
    assert [run.baseline and run.baseline.run for run in project.workspace.runs.list(limit=2)] == [2, None]

    project.edit("evals/test_it.py", "import os, pytest", "import pytest\npytest.importorskip('nothing_like_it')")
    session = project.pytest("--evaltrail-baseline=latest")
    assert (session.code, "a run of 'second', whose tests are all skipped" in session.text) == (4, True)
    session = project.pytest("--evaltrail-baseline=1", "--evaltrail-baseline=2", "--evaltrail-accept-changes")
    assert (session.code, session.verdict.startswith("No verdict for second. It has a baseline")) == (0, True)


def test_a_run_holds_what_the_tests_did_whatever_was_edited_elsewhere(answers):
    ok(answers.folder, "case", "edit", "support", "test_answers.py::test_answers[qa]", "--value", "question=other")
    ok(answers.folder, "case", "remove", "support", "test_answers.py::test_answers[qb]")
    assert "The tests overruled what was changed outside them in 2 cases." in answers.pytest().text
    assert (answers.run.scored, answers.detail("test_answers[qa]").case.values["question"]) == (7, "qa")


def test_the_last_attempt_of_a_repeated_test_counts_and_the_summary_says_so(project):
    repeating = """
    import os
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item, nextitem):
        if any(report.failed for report in runtestprotocol(item, log=False, nextitem=nextitem)):
            os.environ["BROKEN"] = ""
        runtestprotocol(item, nextitem=nextitem)
        return True
    """
    project.write({"test_answers.py": ANSWERS, "conftest.py": repeating})
    assert "pytest repeated 1 test." in project.pytest("-k", "qa", BROKEN="qa").text
    assert project.trials()["test_answers[qa]"].notes["assertions.attempt"] == "pytest ran the test 2 times."
    assert project.run.targets[0].passed == 1


def test_a_trial_fixture_of_the_users_own_is_left_alone(project):
    own = """
    import pytest

    @pytest.fixture(params=[1, 2], name="trial")
    def numbered(request):
        return request.param
    """
    tests = """
    import pytest

    def test_plain(trial):
        assert trial in (1, 2)

    @pytest.mark.evaltrail("s")
    def test_marked(trial, evaltrail_trial):
        evaltrail_trial.output = trial
    """
    project.write({"earlier.py": own, "test_it.py": tests})
    assert "Only a marked test has an evaltrail trial." in project.pytest("-k", "plain").text
    assert project.pytest("-p", "earlier").code == 0
    assert [trial.output for trial in project.trials().values()] == [1, 2]


def test_a_session_without_marked_tests_loads_only_the_hooks_and_so_works_on_windows(project):
    test = """
    import sys

    def test_light(pytestconfig):
        assert pytestconfig.pluginmanager.has_plugin("evaltrail")
        ours = {name.removeprefix("evaltrail.pytest_plugin") for name in sys.modules if name.startswith("evaltrail.")}
        assert ours == {"", ".shared", ".watching"} and "pydantic" not in sys.modules
    """
    project.write({"test_light.py": test, "test_answers.py": ANSWERS})
    assert project.pytest_process("-m", "not evaltrail", only_ours=False).code == 0


def test_a_test_whose_case_was_redacted_stays_out_of_the_log_and_the_gate_does_not_excuse_it(answers):
    answers.workspace.cases.redact("support", "test_answers.py::test_answers[qa]")
    session = answers.pytest(BROKEN="qa")
    assert (session.code, answers.run.scored, answers.run.passed) == (1, 6, True)


async def test_the_tui_opens_the_form_of_the_tests_target(project):
    project.write({"test_other.py": OTHER})
    project.pytest()
    async with open_tui(project.workspace) as tui:
        await tui.open_suite("2", "only pytest can run it")
        await tui.press("e")
        assert tui.fields["kind"].value == "pytest"
