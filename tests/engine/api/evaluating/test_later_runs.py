"""What reuse, baselines, explain and the other front ends make of callables."""

import json
import threading

import pytest

from evaltrail import Refused, Workspace, evaluate
from support.cli import cli

ROWS = [{"n": number} for number in range(8)]


class Hidden(threading.local):
    """Its attributes are kept where no fingerprint looks."""


def run(target, evaluator=lambda actual: actual >= 0, **more):
    return evaluate("s", **{"cases": ROWS, "key": "n", "target": target, "evaluators": {"ok": evaluator}} | more)


def adding(offset):
    return lambda n: n + offset


def causes(first, second):
    return [each.what for each in Workspace().runs.explain(first, second)[0].causes]


def test_outputs_are_reused_until_the_code_or_a_value_changes_and_explain_names_which():
    runs = [run(target, reuse=True) for target in (adding(0), adding(0), adding(-9), lambda n: n)]
    assert [each.targets[0].reused for each in runs] == [0, 8, 0, 0]
    assert causes(1, 2) == []
    assert causes(2, 3) == ["new values in the target's variables"]
    assert causes(3, 4) == ["the target's new code"]


def test_a_target_with_unseen_state_is_neither_reused_nor_called_unchanged():
    state = Hidden()

    def target(n):
        return n + state.offset

    state.offset = 0
    run(target, concurrency=1)
    state.offset = -7
    second = run(target, concurrency=1, reuse=True)
    assert (second.targets[0].reused, second.targets[0].failed) == (0, 7)
    assert "uses `state`, whose state can't be seen" in second.warnings[0]
    assert causes(1, 2) == ["the target's unseen state, or variation between runs"]
    # Dropping the cases that it now fails would pass, if the target were known to be the same.
    gated = run(target, concurrency=1, cases=ROWS[7:], baseline=1)
    assert (gated.passed, gated.baseline.verdicts["target"].target_change) == (False, "unseen")


def test_dropping_cases_passes_if_the_target_is_known_to_be_the_same():
    run(adding(0), cases=ROWS[7:], baseline=run(adding(0))).assert_passed()


def test_a_new_callable_scores_the_baselines_outputs_too():
    first = run(adding(0))
    both = {"ok": lambda actual: actual >= 0, "small": lambda actual: actual < 50}
    verdict = run(adding(100), evaluators=both, baseline=first).baseline.verdicts["target"]
    assert (verdict.verdict, verdict.same_rules.second.regressed, verdict.unchecked) == ("worse", 8, 0)


def test_a_looser_evaluator_cannot_hide_a_regression_even_if_its_change_is_unseen():
    state = Hidden()

    def evaluator(actual):
        return actual >= state.least

    state.least = 0
    first = run(adding(0), evaluator, concurrency=1)
    state.least = -100
    second = run(adding(-50), evaluator, concurrency=1, baseline=first)
    assert (second.targets[0].passed, second.passed) == (8, False)
    assert second.baseline.verdicts["target"].doubts == ("unchecked",)
    assert "accept_changes=True" in second.warnings[0]
    run(adding(0), evaluator, concurrency=1)
    assert causes(1, 3) == ["the unseen state of evaluator 'ok'"]
    assert run(adding(-50), lambda actual: True, baseline=first).passed is False


def test_renaming_a_lambda_changes_no_rule_but_swapping_it_does():
    first = run(adding(0), evaluators={"short": lambda actual: actual < 80})
    run(adding(1), evaluators={"brief": lambda actual: actual < 80}, baseline=first).assert_passed()
    assert causes(1, 2) == ["new values in the target's variables"]
    assert run(adding(90), evaluators={"brief": lambda actual: actual < 800}, baseline=first).passed is False


@pytest.mark.parametrize("in_file", [False, True])
def test_the_order_of_keys_in_a_value_is_an_edit_that_reaches_the_target(tmp_path, in_file):
    def first_option(options, **more):
        rows = [{"n": 1, "q": [options]}]
        (file := tmp_path / "cases.jsonl").write_text(json.dumps(rows[0]))
        cases = file if in_file else rows
        return run(lambda q: next(iter(q[0])), lambda actual: actual == "A", cases=cases, reuse=True, **more)

    runs = [first_option(dict.fromkeys(keys, 0)) for keys in ("AB", "BA", "BA", "AB")]
    assert [(each.results()[0].output, each.targets[0].reused) for each in runs] == [
        *(("A", 0), ("B", 0), ("B", 1), ("A", 1))
    ]
    assert causes(1, 2) == ["edits to 'q'"]
    with pytest.raises(Refused, match="changed"):
        first_option({"B": 0, "A": 0}, rescore=1)


def test_a_new_order_of_keys_shows_in_a_diff_and_can_be_undone(tmp_path):
    first = run(lambda q: 0, cases=[{"n": 1, "q": {"A": 1, "B": 2}}])
    run(lambda q: 0, cases=[{"n": 1, "q": {"B": 2, "A": 1}}])
    assert '{"B":2,"A":1}' in cli(tmp_path, "diff", "s", str(first.operation)).out.replace("\\", "")
    assert cli(tmp_path, "undo").code == 0
    assert list(Workspace().cases.get("s", "1").values["q"]) == ["A", "B"]


def test_an_evaluator_is_the_same_without_its_source():
    first = run(adding(0), lambda actual: actual >= 0)
    run(adding(1), eval("lambda actual: actual >= 0"), baseline=first).assert_passed()
    assert causes(1, 2) == ["new values in the target's variables"]
    assert run(adding(1), eval("lambda actual: actual >= -1"), baseline=first).passed is False


def test_an_evaluator_that_changes_a_variable_is_named_and_the_advice_is_for_python():
    seen = []

    def evaluator(actual):
        seen.append(actual)
        return True

    second = run(adding(1), evaluator, baseline=run(adding(0), evaluator))
    assert second.passed is False
    assert second.warnings[0].startswith("The evaluator 'ok' uses `seen`, which changed during the run.")
    assert "`accept_changes=True` judges by the new test alone" in repr(second)
    assert "resume" not in repr(second)
    seen.clear()
    run(adding(1), evaluator, baseline=1).assert_passed()


def test_explain_and_compare_suggest_calls_where_a_command_would_be_refused(tmp_path):
    run(adding(0))
    run(adding(1), lambda actual: actual > 4)
    for command, advice in (("explain", "rescore=1)"), ("compare", "rescore=2, baseline=1)")):
        shown = " ".join(cli(tmp_path, "run", command, "1", "2").out.split())
        assert (f"evaluate(..., {advice}" in shown, "run rescore" in shown) == (True, False), shown


def test_rescoring_calls_no_target_and_resuming_needs_the_same_one():
    run(lambda n: 1 / n)
    assert run(lambda: 1 / 0, lambda actual: actual < 0.3, rescore="latest").targets[0].passed == 4
    with pytest.raises(Refused, match="has changed since run 1"):
        run(lambda n: 1, resume=1, errors=True)
    with pytest.raises(Refused, match="Run 1 is complete"):
        run(lambda n: 1, resume=1)
    with pytest.raises(Refused, match="not a run of the suite 'other'"):
        evaluate("other", target=adding(0), resume=1)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("run start s", "Call evaluate() there again"),
        ("run start s --dry-run", "Call evaluate() there again"),
        ("target try s", "Call evaluate() there again"),
        ("run rescore 1", "with `rescore=1` added"),
        ("run resume 1 --errors", "with `resume=1, errors=True` added"),
    ],
)
def test_a_command_that_needs_the_callable_says_how_to_go_on(tmp_path, command, advice):
    run(lambda n: 1 / n)
    refused = cli(tmp_path, *command.split())
    assert (refused.code, advice in " ".join(refused.err.split())) == (2, True), refused.err
