"""How often a run imports the user's file, and how many worker processes it has at once."""

from typing import NamedTuple

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import RunOptions
from support.projects import run_suite, write_suite
from support.targets import function, services, write

BOT = """
    import os, pathlib, time

    def _is_alive(pid):
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return False
        return True

    def _record_import():
        with open("started", "a") as started: print(os.getpid(), file=started)
        alive = sum(map(_is_alive, pathlib.Path("started").read_text().split()))
        with open("alive", "a") as counts: print(alive, file=counts)

    def _wait_for_imports(count):
        deadline = time.monotonic() + 20
        while len(pathlib.Path("alive").read_text().split()) < count:
            assert time.monotonic() < deadline, "the other import never began"
            time.sleep(0.01)

    _record_import()
    called = set()

    def answer(question):
        called.add("answer")
        time.sleep(999 if question == "hang" else 0.05)
        return os._exit(3) if question == "crash" else question

    def other(question): return question

    def first(actual): return "answer" not in called

    async def second(actual): return os._exit(4) if actual == "poison" else True

    def third(actual):
        time.sleep(0.05)
        return True
"""


class Imports(NamedTuple):
    total: int
    most_alive: int


def take_imports(folder):
    alive = [int(count) for count in (folder / "alive").read_text().split()]
    (folder / "alive").unlink()
    return Imports(len(alive), max(alive))


def python(name):
    return {"name": name, "kind": "python", "options": {"function": f"bot.py:{name}"}}


def project(folder, questions="ab", more_code="", evaluators=("first", "second", "third"), **suite):
    suite.setdefault("cases", [{"question": question} for question in questions])
    return write_suite(folder, f"{BOT}\n    {more_code}", evaluators=list(map(python, evaluators)), **suite)


def errors(workspace, run):
    return {trial.case for trial in workspace.trials.list(run.run) if trial.outcome != "passed"}


@pytest.mark.parametrize("concurrency", [1, 10])
def test_the_target_and_its_evaluators_import_their_file_once_each_and_at_the_same_time(tmp_path, concurrency):
    workspace = project(tmp_path, more_code="_wait_for_imports(2)")
    assert errors(workspace, run_suite(workspace, concurrency=concurrency)) == set()
    assert take_imports(tmp_path).total == 2


def test_a_dry_run_imports_as_a_run_does_and_a_rescoring_only_for_the_evaluators(tmp_path):
    workspace = project(tmp_path)
    workspace.runs.estimate("suite.json", RunOptions())
    assert take_imports(tmp_path).total == 2
    run = run_suite(workspace)
    take_imports(tmp_path)
    assert errors(workspace, workspace.runs.rescore(run.run)) == set()
    assert take_imports(tmp_path).total == 1


def test_checks_share_the_worker_of_the_evaluators_and_each_target_has_its_own(tmp_path):
    cases = [{"name": name, "values": {"question": "a"}, "checks": [python(name)]} for name in ("second", "third")]
    targets = [python("answer"), python("other")]
    workspace = project(tmp_path, more_code="_wait_for_imports(3)", evaluators=["first"], cases=cases, targets=targets)
    assert errors(workspace, run_suite(workspace)) == set()
    assert take_imports(tmp_path).total == 3


@pytest.mark.parametrize(
    ("targets", "place"),
    [
        ([python("answer")], "Target 'answer': bot.py:answer"),
        (
            [{"name": name, "kind": "recorded", "inputs": {"output": "case.question"}} for name in "ab"],
            "Evaluator 'first' on target 'a': bot.py:first",
        ),
    ],
)
def test_a_failed_import_is_reported_once_and_not_repeated(tmp_path, targets, place):
    workspace = project(tmp_path, more_code="raise OSError('no model')", targets=targets)
    with pytest.raises(Refused) as refusal:
        run_suite(workspace)
    assert refusal.value.message.startswith(f"{place} can't be loaded: OSError: no model (bot.py:")
    assert take_imports(tmp_path).total <= 1 + (targets[0]["kind"] == "python")


@pytest.mark.parametrize("fault", ["crash", pytest.param("hang", marks=pytest.mark.slow)])
def test_two_faults_at_concurrency_ten_leave_at_most_three_workers_and_blame_only_their_cases(tmp_path, fault):
    questions = [fault if number in (5, 35) else "a" for number in range(1, 51)]
    workspace = project(tmp_path, questions, more_code="time.sleep(0.1)")
    assert errors(workspace, run_suite(workspace, concurrency=10, timeout=1)) == {"c5", "c35"}
    imports = take_imports(tmp_path)
    assert imports.most_alive <= 3
    assert imports.total <= 2 + 2 * 3


@pytest.mark.slow
def test_the_wait_for_an_import_counts_towards_neither_a_timeout_nor_a_latency(tmp_path):
    workspace = project(tmp_path, ["a", "crash", *"a" * 10], more_code="time.sleep(1)", evaluators=())
    run = run_suite(workspace, timeout=0.8)
    trials = list(workspace.trials.list(run.run))
    assert [trial.case for trial in trials if trial.outcome == "error"] == ["c2"]
    assert max(trial.latency or 0 for trial in trials) < 0.8


def test_an_evaluator_that_crashes_costs_no_score_of_the_others_in_its_file(tmp_path):
    workspace = project(tmp_path, [*"aaaa", "poison", *"aaaaa"])
    run = run_suite(workspace)
    assert errors(workspace, run) == {"c5"}
    scored = {name: metric.scored for name, metric in run.targets[0].metrics.items()}
    assert scored == {"first.match": 10, "second.match": 9, "third.match": 10}
    assert [warning for warning in run.warnings if "evaluators in bot.py crashed or hung, and was replaced" in warning]


@pytest.mark.slow
def test_calls_that_timed_out_are_retried_at_once_if_the_import_is_quick(tmp_path):
    workspace = project(tmp_path, ["hang"] * 4, evaluators=())
    assert len(errors(workspace, run_suite(workspace, timeout=5))) == 4
    assert take_imports(tmp_path).most_alive >= 4


def test_an_import_that_clashes_with_the_other_process_is_tried_again(tmp_path):
    build = 'if not os.path.exists("index"): _wait_for_imports(2); time.sleep(0.2); os.mkdir("index")'
    run = run_suite(project(tmp_path, more_code=build))
    assert (run.passed, run.warnings) == (True, [])


async def test_an_evaluators_digest_depends_neither_on_its_neighbours_nor_on_their_earlier_calls(tmp_path):
    source = """
        import importlib
        def loads(actual): importlib.import_module(actual)
        def reads(actual): return bool(actual)
    """
    write(tmp_path, {"bot.py": source, "model.py": ""})

    async def digests(*, beside, after_call):
        async with services(tmp_path) as running:
            if beside:
                loads = await running.pool("bot.py:loads", None, role="evaluator")
                if after_call:
                    await loads.call({"actual": "model"})
            reads = await running.pool("bot.py:reads", None, role="evaluator")
            return reads.fingerprint, reads.definitions

    alone = await digests(beside=False, after_call=False)
    assert await digests(beside=True, after_call=False) == await digests(beside=True, after_call=True) == alone


async def test_a_function_that_was_removed_during_the_run_fails_its_calls_in_a_new_worker(tmp_path):
    async with function(tmp_path, BOT) as call:
        write(tmp_path, {"bot.py": ""})
        await call.together("crash")
        [failure] = await call.together("a")
    assert "bot.py:answer can't be loaded: it is no longer there" in str(failure)
