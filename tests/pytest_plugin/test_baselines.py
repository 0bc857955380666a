"""How a run of tests is judged against an earlier one, when the application, the tests or both have changed."""

import shutil

import pytest

from support.cli import ok
from support.pytest_project import ALL_ROWS, ANSWERS

AGAINST_FIRST = "--evaltrail-baseline", "1", "--tb=no"


def verdict_of(project):
    return project.run.baseline.verdicts["pytest"]


def test_a_worse_application_fails_the_session_and_explain_names_its_code(answers):
    assert answers.pytest(*AGAINST_FIRST, BROKEN="qa").code == 0
    answers.edit("app.py", "upper", "lower")
    session = answers.pytest(*AGAINST_FIRST)
    assert (session.code, verdict_of(answers).verdict, verdict_of(answers).regressed) == (1, "worse", 7)
    assert session.verdict.startswith("Failed: the gate of support fails: ")
    assert "code" in ok(answers.folder, "run", "explain", "1", "3").out


def test_a_bundle_is_a_baseline_for_an_empty_log_even_if_tests_now_end_before_their_checks(answers):
    ok(answers.folder, "run", "export", "1", "-o", "main.evaltrail")
    answers.workspace.close()
    shutil.rmtree(answers.folder / ".evaltrail")
    answers.pytest("--evaltrail-baseline", "main.evaltrail", "-k", "qa")
    assert (verdict_of(answers).left_out, verdict_of(answers).removed, answers.run.passed) == (6, 0, True)
    answers.edit("app.py", "The answer", "A crash")
    assert answers.pytest("--evaltrail-baseline", "main.evaltrail", "--tb=no").code == 1
    assert (verdict_of(answers).verdict, verdict_of(answers).unchecked) == ("worse", 0)


@pytest.mark.parametrize(
    "old, new, broken",
    [
        ("keywords=expected", "keywords=['.']", ALL_ROWS),
        ('assert "crash" not in trial.output', "pass", ""),
        ("bot(question)\n", "bot('qz')\n    expected = ['QZ']\n", ""),
        ("def test_answers", "@pytest.mark.skip\ndef test_answers", ""),
        ("[each.upper()]", "['.']", ALL_ROWS),
    ],
    ids=["a weaker check", "no assertion and the same output", "another question", "skipped", "weaker rows"],
)
def test_tests_that_no_longer_check_the_same_are_unchecked_and_neither_worse_nor_fine(project, old, new, broken):
    other = '\n@pytest.mark.evaltrail("support")\ndef test_other():\n    assert bot("qz")\n'
    project.write({"test_answers.py": ANSWERS + other})
    project.pytest()
    project.edit("test_answers.py", old, new)
    session = project.pytest(*AGAINST_FIRST, BROKEN=broken)
    found = verdict_of(project)
    assert (session.code, found.verdict, found.unchecked, found.basis.paired) == (1, "inconclusive", 7, 1)
    assert "--evaltrail-accept-changes" in session.text


def test_an_edit_can_be_accepted_and_never_looks_like_an_improvement(project):
    project.write({"test_answers.py": ANSWERS})
    project.pytest("--tb=no", BROKEN="qa qb qc qd qe qf")
    project.edit("test_answers.py", "keywords=expected", "keywords=['.']")
    session = project.pytest(*AGAINST_FIRST, "--evaltrail-accept-changes")
    assert (session.code, verdict_of(project).verdict) == (0, "inconclusive")
    for command in ("compare", "explain"):
        assert "run rescore" not in ok(project.folder, "run", command, "1", "2").out


@pytest.mark.parametrize("file", ["more/test_answers.py", "more/conftest.py"])
def test_the_cases_of_a_skipped_file_or_folder_are_unchecked_and_stay_in_the_suite(project, file):
    other = 'import pytest\n@pytest.mark.evaltrail("support")\ndef test_other():\n    pass\n'
    project.write({"more/test_answers.py": ANSWERS, "test_other.py": other + other.replace("other", "deleted")})
    project.pytest()
    project.write({file: "import pytest\npytest.importorskip('nothing_like_it')", "test_other.py": other})
    session = project.pytest(*AGAINST_FIRST)
    assert (session.code, verdict_of(project).unchecked, project.case_count()) == (1, 8, 8)
    assert "pytest skipped more/test_answers.py, so the run counts 7 cases as skipped." in session.text
    assert project.workspace.suites.get("support").gate.min_pass_rate == 0


def test_rows_that_are_objects_are_paired_by_their_attributes(project):
    test = """
    import pytest

    class Golden:
        def __init__(self, number):
            self.number, self.expected = number, "old"

    @pytest.mark.evaltrail("support", min_pass_rate=0)
    @pytest.mark.parametrize("golden", [Golden(number) for number in range(1, 5)])
    def test_it(golden):
        assert golden.number % 2
    """
    project.write({"test_it.py": test})
    project.pytest("--tb=no")
    project.edit("test_it.py", "range(1, 5)", "(0, 1, 2, 3, 4)")
    project.pytest(*AGAINST_FIRST)
    found = verdict_of(project)
    assert (found.basis.paired, found.basis.regressed, found.added) == (4, 0, 1)
    project.edit("test_it.py", '"old"', '"new"')
    project.pytest(*AGAINST_FIRST)
    assert verdict_of(project).unchecked == 2


def test_the_order_of_a_set_changes_no_check(project):
    test = """
    import os, pytest

    # These numbers collide in a set's table, so its order follows this variable, as that of texts follows the process.
    NUMBERS = set(map(int, os.environ["NUMBERS"].split()))
    LISTED = list(NUMBERS)

    @pytest.mark.evaltrail("support")
    def test_it(trial):
        trial.output = "0 8 16"
        trial.check("keywords", list(NUMBERS))
        trial.check("keywords", LISTED)
        trial.check("regex_match", "|".join(map(str, NUMBERS)))
        trial.check("exact_match", list(NUMBERS), actual=[*NUMBERS])
    """
    project.write({"test_it.py": test})
    project.pytest(NUMBERS="0 8")
    assert (project.pytest(*AGAINST_FIRST, NUMBERS="8 0").code, verdict_of(project).unchecked) == (0, 0)
    project.pytest(*AGAINST_FIRST, NUMBERS="0 16")
    assert verdict_of(project).unchecked == 1


FILES = {
    "conftest.py": """
        import pytest

        @pytest.fixture(params=[200])
        def limit(request):
            return request.param + 1

        @pytest.fixture
        def unused():
            return "unused"
    """,
    "tests/phrases.py": """
        BANNED = ["sorry"]
        BANNED.append("oops")

        def assert_polite(text):
            assert not any(word in text for word in BANNED)

        def spare():
            return "spare"
    """,
    "tests/test_it.py": """
        import pytest
        import phrases
        from app import bot

        pytestmark = pytest.mark.evaltrail("support")
        ROWS = ["qa"]
        rows = pytest.mark.parametrize("question", ROWS)

        @rows
        def test_polite(question):
            phrases.assert_polite(bot(question))

        class TestLength:
            LEAST = 3

            def test_short(self, limit):
                assert len(bot("qa")) < limit

            @pytest.mark.parametrize("question", ["qb"])
            def test_long(self, question):
                assert len(bot(question)) > self.LEAST
    """,
}
EDITS = [
    ("app.py", "The answer", "My answer", []),
    ("tests/test_it.py", 'assert len(bot("qa")) < limit', "assert (len(bot('qa'))  # Short.\n            < limit)", []),
    ("tests/test_it.py", '["qa"]', '["qa", "qc"]', []),
    ("conftest.py", "[200]", "[200, 300]", []),
    ("conftest.py", '"unused"', '"other"', []),
    ("tests/phrases.py", '"spare"', '"other"', []),
    ("tests/phrases.py", '"oops"', '"ouch"', ["test_polite"]),
    ("conftest.py", "+ 1", "+ 2", ["test_short"]),
    ("tests/test_it.py", "> self", ">= self", ["test_long"]),
    ("tests/test_it.py", "LEAST = 3", "LEAST = 2", ["test_long", "test_short"]),
]


def test_a_tests_code_is_what_it_uses_in_the_tests_files_without_rows_or_formatting(project):
    def codes():
        assert project.pytest().code == 0
        cases = project.workspace.cases.list("support")
        return {case.name.split("::")[-1].partition("[")[0]: case.checks for case in cases}

    project.write(FILES)
    before = codes()
    for file, old, new, edited in EDITS:
        project.edit(file, old, new)
        if edited or file == "tests/phrases.py":
            after = codes()
            assert sorted(name for name in before if before[name] != after[name]) == edited, (file, old)
            before = after
