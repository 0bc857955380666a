import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.calls.scorers import open_scorer
from support.targets import scope, services, write

CHECKS = """
    import dataclasses
    @dataclasses.dataclass
    class Verdict:
        same: bool
        length: int
        why: str
    async def compare(actual, output, question, extra=0):
        return Verdict(actual == question, len(output) + extra, "compared")
    def divide(actual):
        return 1 / actual
    def starved(actual, rubric): ...
"""


def evaluator(name, **options):
    return Evaluator("id", "check", "python", {"function": f"checks.py:{name}", **options})


@pytest.fixture
async def run_services(tmp_path):
    write(tmp_path, {"checks.py": CHECKS})
    async with services(tmp_path) as running:
        yield running


async def test_a_function_gets_the_output_its_columns_and_its_options(run_services):
    ready = await open_scorer(evaluator("compare", extra=10), "target", run_services)
    evaluation = (await ready.score(scope("yes", question="yes"))).evaluation
    assert (evaluation.metrics, evaluation.notes) == ({"same": True, "length": 13}, {"why": "compared"})
    assert evaluation.outcome == "passed"
    assert ready.fingerprint


async def test_a_function_that_raises_is_an_error_with_its_traceback(run_services):
    ready = await open_scorer(evaluator("divide"), "target", run_services)
    scored = await ready.score(scope(0))
    assert scored.evaluation.outcome == "error"
    assert scored.evaluation.error == "ZeroDivisionError: division by zero (checks.py:11)"
    assert "1 / actual" in scored.calls[0]["traceback"]
    assert (await ready.score(scope(2))).evaluation.metrics == {"score": 0.5}


@pytest.mark.parametrize(
    ("settings", "field"), [(evaluator("starved"), "inputs.rubric"), (evaluator("divide", by=2), "options.by")]
)
async def test_a_function_that_cannot_be_fed_is_refused(run_services, settings, field):
    with pytest.raises(Refused) as refusal:
        await open_scorer(settings, "target", run_services)
    assert refusal.value.field == field


async def test_a_pure_evaluator_has_no_code_and_makes_no_call(run_services):
    ready = await open_scorer(Evaluator("id", "check", "string_match", {"expected": "yes"}), "target", run_services)
    scored = await ready.score(scope("yes"))
    assert (ready.fingerprint, scored.evaluation.outcome, scored.calls) == (None, "passed", [])
