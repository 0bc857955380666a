"""Kinds that a plug-in brings: their faults during a run, and their stored runs once they are uninstalled."""

import shlex

import pytest

from support.extra_kinds import with_extra_kinds


def installed(folder, script):
    return with_extra_kinds(folder, *map(shlex.split, script.strip().splitlines()))


@pytest.mark.parametrize("kind", ["lookup", "async_lookup"])
def test_an_exception_in_a_kind_costs_one_trial_and_abort_run_ends_the_run(tmp_path, kind):
    *_, run, _, aborted = installed(
        tmp_path,
        f"""
        suite create s
        case add s odd --value answer=maybe
        case add s good --value answer=yes
        target add s bot --kind recorded --input output=case.answer
        evaluator configure s check --kind {kind}
        run start s
        case add s last --value answer=abort
        run start s
        """,
    )
    assert (run.code, "1 passed, 1 erred" in run.out) == (1, True), run
    assert "(KeyError: 'maybe')" in run.out
    assert aborted.code == 3
    assert "The licence has run out." in aborted.out + aborted.err


def test_a_target_kinds_validator_refuses_or_transforms_an_option(tmp_path):
    *_, refused, _, _, run = installed(
        tmp_path,
        """
        suite create s
        case add s good --value answer=yes
        target add s bot --kind echo --option 'text= '
        target add s bot --kind echo --option 'text= {answer} '
        evaluator configure s check --kind lookup
        run start s
        """,
    )
    assert (refused.code, "Option 'text': it is blank." in refused.err) == (2, True), refused
    assert run.code == 0, run
