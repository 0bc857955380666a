"""Functions that take **kwargs, which no column feeds unless it is mapped."""

from support.cli import cli
from support.projects import write_suite

CODE = """
    def logged(function):
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)
        return wrapper
    @logged
    async def answer(question="nothing"): return question
    def check(**kwargs): return kwargs.get("actual") != "nothing"
    def constant(): return "hi"
"""


def write(folder, function="answer", inputs=None, evaluator_inputs=None):
    target = {"name": "bot", "kind": "python", "options": {"function": f"bot.py:{function}"}, "inputs": inputs or {}}
    check = {"name": "c", "kind": "python", "options": {"function": "bot.py:check"}, "inputs": evaluator_inputs or {}}
    return write_suite(folder, CODE, cases=[{"question": "hi"}], targets=[target], evaluators=[check])


def test_a_function_that_would_get_nothing_is_warned_of(tmp_path):
    write(tmp_path, evaluator_inputs={"question": "case.question"})
    for options in (["--dry-run"], []):
        said = " ".join(cli(tmp_path, "run", "start", "suite.json", *options).err.split())
        assert "Target 'bot' gets nothing from the cases" in said
        assert "Evaluator 'c' doesn't get the output" in said
    assert "Evaluator 'c' doesn't get" in cli(tmp_path, "run", "rescore", "1").err


def test_mapped_inputs_arrive_as_keywords_without_a_warning(tmp_path):
    write(tmp_path, inputs={"question": "case.question"}, evaluator_inputs={"actual": "output"})
    result = cli(tmp_path, "run", "start", "suite.json")
    assert (result.code, "kwargs" in result.err) == (0, False)
    assert cli(tmp_path, "run", "results", "--json").json[0]["output"] == "hi"


def test_a_function_without_parameters_is_not_warned_of(tmp_path):
    workspace = write(tmp_path, "constant", evaluator_inputs={"actual": "output"})
    assert not workspace.runs.estimate("suite.json").warnings
