"""A person's blind votes on pairs of outputs."""

import pytest

from evaltrail.engine import Refused
from support.model_server import ModelServer
from support.preferences import CRITERION, SIDES, by_quality, counts, pairs_project


def vote_for(workspace, word, sides=SIDES, criterion=CRITERION):
    """Vote on every pair for the output that has `word`, and return the pairs."""
    preferences = workspace.preferences
    votes = preferences.votes(*sides, criterion)
    pairs = [preferences.blind(votes, case) for case in preferences.queue(votes)]
    for pair in pairs:
        preferences.vote(pair, "left" if word in pair.left else "right" if word in pair.right else "tie")
    return pairs


def test_votes_need_no_judge_and_neither_place_nor_order_gives_a_side_away(tmp_path):
    workspace = pairs_project(tmp_path, [*[("bad", "good")] * 30, ("same", "same"), ("bad", "poor")])
    assert workspace.preferences.list(*SIDES) == []
    pairs = vote_for(workspace, "good")
    assert {"good", "bad"} <= {pair.left for pair in pairs}
    assert [pair.case for pair in pairs] != sorted((pair.case for pair in pairs), key=lambda name: int(name[1:]))
    (result,) = workspace.preferences.list(*SIDES)
    assert (counts(result), result.verdict, result.model) == ((30, 0, 2, 0), "better", None)
    operation = workspace.history.latest()
    swapped = vote_for(workspace, "good", SIDES[::-1])
    assert [(pair.case, pair.left) for pair in swapped] == [(pair.case, pair.left) for pair in pairs]
    assert workspace.history.latest() == operation
    assert workspace.preferences.list(*SIDES[::-1])[0].verdict == "worse"


def test_a_judge_is_compared_with_the_votes_by_its_own_criterion(tmp_path):
    with ModelServer(by_quality) as server:
        pairs = [("bad", "good nice"), ("good", "bad nice"), ("bad", "poor"), ("garble", "nice"), ("same", "same")]
        workspace = pairs_project(tmp_path, pairs, server)
        vote_for(workspace, "good", criterion="Another.")
        assert workspace.preferences.ask(*SIDES, CRITERION).agreement.cases == 0
    vote_for(workspace, "nice", SIDES[::-1])
    (judge,) = (each for each in workspace.preferences.list(*SIDES) if each.model)
    assert (judge.agreement.rate, judge.agreement.cases, counts(judge)) == (2 / 3, 3, (1, 1, 2, 1))


def test_a_vote_can_be_changed_taken_back_undone_and_redone(tmp_path):
    workspace = pairs_project(tmp_path, [("bad", "good")])
    preferences, history = workspace.preferences, workspace.history

    def now():
        return [counts(each)[:2] for each in preferences.list(*SIDES)]

    (pair,) = vote_for(workspace, "good")
    first = history.latest()
    vote_for(workspace, "bad")
    with pytest.raises(Refused, match="has changed since"):
        history.undo(first)
    assert now() == [(0, 1)]
    assert history.undo().summary.endswith("which voted on which is better: old in run 1 or new in run 1")
    assert now() == [(1, 0)]
    history.undo()
    assert now() == []
    history.redo()
    assert now() == [(1, 0)]
    with pytest.raises(Refused, match="not a vote"):
        preferences.vote(pair, "new")
    assert preferences.vote(pair, None).summary.startswith("took back a vote")
    assert (now(), workspace.verify().ok) == ([], True)


def test_votes_on_half_of_the_pairs_are_set_against_half_of_the_errors(tmp_path):
    preferences = pairs_project(tmp_path, [*[("bad", "good")] * 16, *[("bad", None)] * 2]).preferences
    votes, verdicts = preferences.votes(*SIDES, CRITERION), []
    for case in preferences.queue(votes)[:8]:
        pair = preferences.blind(votes, case)
        preferences.vote(pair, "left" if pair.left == "good" else "right")
        verdicts.append(preferences.list(*SIDES)[0].verdict)
    assert verdicts == [*["inconclusive"] * 7, "better"]
