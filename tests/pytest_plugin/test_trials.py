"""What becomes of each marked test in its run."""

import json

import pytest

from evaltrail.engine import JudgeSpec
from support.cli import cli, ok
from support.model_server import ModelServer
from support.pytest_project import PytestProject

EVERY_ENDING = """
import asyncio, dataclasses, datetime, pathlib, unittest
import pytest
from app import bot

pytestmark = pytest.mark.evaltrail("endings")

@dataclasses.dataclass
class Row:
    due: datetime.date

VALUES = [Row(datetime.date(2026, 1, 5)), object(), bot, pathlib.Path(__file__), "x" * 999, 1, "1"]

@pytest.fixture
def broken():
    raise ConnectionError("no database")

@pytest.fixture
def broken_afterwards(trial):
    yield
    trial.check("keywords", ["late"])

@pytest.mark.parametrize("question, expected", [("qa", ["QA"])], ids=["row"])
def test_passes(question, expected, trial):
    trial.output = bot(question)
    assert trial.check("keywords", keywords=expected).metrics["match"] is True

def test_fails_two_checks(trial):
    trial.output = "hello"
    trial.check("keywords", ["refund"])
    trial.check("regex_match", "hel+o")
    trial.check("string_length", max=2, name="short")

def test_fails_an_assertion(trial):
    trial.output = {}
    trial.output["answer"] = "filled in later"
    assert len(trial.output) == 2

def test_raises_before_its_output(trial):
    trial.output = bot(None)

def test_raises_after_its_output(trial):
    trial.output = {"answer": "kept"}
    trial.output["missing"]

def test_has_no_trial():
    assert bot("qa")

def test_has_a_broken_fixture(broken):
    pass

def test_checks_in_a_teardown(broken_afterwards, trial):
    trial.output = "late"

def test_skips_after_a_check(trial):
    trial.output = "hello"
    trial.check("keywords", ["hello"])
    pytest.skip("not today")

@pytest.mark.skip
def test_is_skipped():
    pass

@pytest.mark.xfail
def test_is_expected_to_fail():
    assert False

@pytest.mark.xfail(run=False)
def test_is_not_run():
    pass

@pytest.mark.xfail(strict=True)
def test_passes_against_a_strict_xfail():
    pass

def test_fails_a_subtest(subtests):
    with subtests.test():
        assert False

@pytest.mark.asyncio
async def test_is_async(trial):
    trial.output = await asyncio.sleep(0.01, "hello")
    trial.check("keywords", ["hello"])
    trial.check("latency", objectives={"seconds": {"at_least": 0.01}})

class TestGroup:
    @pytest.mark.parametrize("value", VALUES)
    def test_values(self, value):
        pass

class OldStyle(unittest.TestCase):
    def test_fails(self):
        self.assertEqual(1, 2)

@pytest.mark.parametrize("mistake", [
    lambda trial: trial.check("keywords", ["a"]),
    lambda trial: trial.check("keyword", ["a"]),
    lambda trial: trial.check("keywords", words=["a"], actual="a"),
    lambda trial: trial.check("python", function="app.py:bot"),
    lambda trial: trial.check("judge", "It is polite.", actual="a"),
    lambda trial: setattr(trial, "output", object()),
    lambda trial: setattr(trial, "outptu", "a"),
], ids=["no output", "kind", "parameter", "function", "no judge", "unstorable", "typo"])
def test_misuse(mistake, trial):
    mistake(trial)
"""


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        project = PytestProject(tmp_path_factory.mktemp("endings"), monkeypatch)
        project.write({"test_endings.py": EVERY_ENDING})
        return project, project.pytest(
            "-p", "pytest_asyncio.plugin", "--tb=line", "-o", "asyncio_default_fixture_loop_scope=function"
        )


@pytest.mark.parametrize(
    "test, outcome, reason",
    [
        ("test_passes[row]", "passed", ""),
        ("test_is_async", "passed", ""),
        ("test_has_no_trial", "passed", ""),
        ("test_fails_two_checks", "failed", "refund"),
        ("test_fails_an_assertion", "failed", "assert 1 == 2"),
        ("test_fails_a_subtest", "failed", "assert False"),
        ("OldStyle::test_fails", "failed", "1 != 2"),
        ("test_is_expected_to_fail", "failed", "assert False"),
        ("test_passes_against_a_strict_xfail", "failed", "XPASS"),
        (
            "test_raises_before_its_output",
            "error",
            "AttributeError: 'NoneType' object has no attribute 'upper' (app.py:5)",
        ),
        ("test_raises_after_its_output", "error", "KeyError: 'missing'"),
        ("test_has_a_broken_fixture", "error", "ConnectionError: no database"),
        ("test_checks_in_a_teardown", "error", "The test is over"),
        ("test_skips_after_a_check", "unscored", ""),
        ("test_is_skipped", "unscored", ""),
        ("test_is_not_run", "unscored", ""),
        ("test_misuse[no output]", "error", "Set `trial.output` first"),
        ("test_misuse[kind]", "error", "Did you mean 'keywords'?"),
        ("test_misuse[parameter]", "error", "no keywords parameter named 'words'"),
        ("test_misuse[function]", "error", "call it and assert"),
        ("test_misuse[no judge]", "error", "needs 'model'"),
        ("test_misuse[unstorable]", "error", "The output holds a value of type object"),
        ("test_misuse[typo]", "error", "Did you mean `trial.output`?"),
    ],
)
def test_a_trial_ends_as_its_test_did(ended, test, outcome, reason):
    trial = ended[0].trials()[test]
    assert (trial.outcome, reason in trial.reason) == (outcome, True), trial.reason


def test_all_checks_are_scored_before_the_failed_ones_fail_the_test(ended):
    project, session = ended
    checks = {check.evaluator: check.outcome for check in project.detail("test_fails_two_checks").checks}
    assert checks == {"keywords": "failed", "regex_match": "passed", "short": "failed", "assertions": "passed"}
    assert "The check keywords failed: " in session.text and "The check short failed: " in session.text


def test_the_summary_ends_with_the_verdict(ended):
    assert (ended[1].code, ended[1].verdict) == (
        1,
        "Failed: the gate of endings fails: 6 cases failed; 11 cases erred.",
    )


def test_the_output_is_kept_as_the_test_left_it_and_only_an_output_has_a_latency(ended):
    trials = ended[0].trials()
    assert trials["test_fails_an_assertion"].output == {"answer": "filled in later"}
    assert trials["test_raises_after_its_output"].output == {"answer": "kept"}
    assert trials["test_is_async"].latency >= 0.01
    assert trials["test_has_no_trial"].latency is None


def test_parameters_are_the_values_and_look_the_same_in_every_run(ended):
    project = ended[0]
    names = [name for name in project.trials() if name.startswith("TestGroup::test_values")]
    values = [project.detail(name).case.values["value"] for name in names]
    assert json.dumps(values[0], default=str) == '{"due": "2026-01-05"}'
    assert values[1:] == ["<object object>", "bot", "test_endings.py", "x" * 999, 1, "1"]
    assert max(map(len, names)) < 220


def test_the_run_is_an_ordinary_one(ended, tmp_path):
    folder = ended[0].folder
    assert "refund" in ok(folder, "run", "results", "1", "--case", "test_endings.py::test_fails_two_checks").out
    for name in ("run.evaltrail", "run.html", "run.xml"):
        ok(folder, "run", "export", "1", "-o", tmp_path / name)
    ok(tmp_path, "run", "import", "run.evaltrail")
    ok(folder, "verify")


@pytest.mark.parametrize("command", ["start endings", "start endings --dry-run", "resume 1 --errors", "rescore 1"])
def test_commands_that_need_the_tests_say_how_to_go_on(ended, command):
    result = cli(ended[0].folder, "run", *command.split())
    assert (result.code, "Run pytest again" in result.err) == (2, True), result.err


JUDGED = """
import os
import pytest
from app import bot

PRICES = {"small": {"input": 1e5}}
CONNECTIONS = [{"name": "local", "base_url": "{env.JUDGE_URL}", "api_key_env": "JUDGE_KEY", "prices": PRICES}]

@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-" + "only-the-test-has-this-key")
    return os.environ["JUDGE_KEY"]

@pytest.mark.evaltrail("judged", judge={"connection": "local", "model": "small"}, connections=CONNECTIONS)
def test_judged(key, trial):
    trial.output = f"{bot('qa')} My key is {key}."
    retrieved = bot("qa")
    trial.check("judge", condition="It is polite.", reference=retrieved)
    trial.check("keywords", keywords=[key])
    assert key not in trial.output
"""


def test_a_judge_is_asked_once_and_logged_with_secrets_masked_and_computed_arguments_kept_out_of_the_case(project):
    project.write({"test_judged.py": JUDGED})
    with ModelServer('{"reason": "It is curt.", "verdict": false}') as server:
        session = project.pytest(JUDGE_URL=server.url)
        assert "The check judge failed: It is curt." in session.text
        [request] = server.requests
        assert "The answer is QA." in request.prompt and "only-the-test" not in request.prompt
        judge, keywords, _ = project.detail("test_judged").checks
        assert (judge.notes, judge.inputs["reference"]) == ({"reason": "It is curt."}, "The answer is QA.")
        assert len(judge.trace["calls"]) == 1 and project.run.targets[0].judge_usage.cost == 1.0
        assert keywords.outcome == "passed"
        assert project.trials()["test_judged"].output == "The answer is QA. My key is [$JUDGE_KEY]."

        project.pytest("--evaltrail-baseline", "1", JUDGE_URL=server.url, BROKEN="qa")
        assert (len(server.requests), project.kinds_of_operations().count("apply")) == (2, 1)
    assert not any(b"only-the-test" in file.read_bytes() for file in (project.folder / ".evaltrail").glob("log.db*"))


def test_a_marker_without_a_judge_uses_the_stored_suites_and_its_evaluators_score_too(project):
    test = """
    import pytest

    @pytest.mark.evaltrail("stored")
    def test_it(trial):
        trial.output = "hi"
        trial.check("judge", "It greets.")
    """
    project.write({"test_it.py": test})
    with ModelServer('{"reason": "It does.", "verdict": true}') as server:
        ok(project.folder, "suite", "create", "stored")
        ok(project.folder, "connection", "add", "stored", "local", "--base-url", server.url)
        project.workspace.suites.set_judge("stored", JudgeSpec(connection="local", model="small"))
        assert project.pytest().code == 0
        project.workspace.suites.set_judge("stored", JudgeSpec(connection="local", model="lenient"))
        assert project.pytest("--evaltrail-baseline", "1").code == 1
        assert (project.run.baseline.verdicts["pytest"].unchecked, len(server.requests)) == (1, 2)
        ok(project.folder, "evaluator", "configure", "stored", "long", "--kind", "string_length", "--option", "min=9")
        session = project.pytest()
    assert (session.code, session.verdict) == (1, "Failed: the gate of stored fails: 1 case failed.")
