"""Laws of undo, over seeded random histories."""

import random

import pytest

from evaltrail.engine import Conflict, Refused
from evaltrail.eventstore.queries import cases, suites
from tests.support.histories import History, projections, sql


def stored(workspace):
    """Every suite and case with its ids, in order, but for suites whose creation was undone."""
    log = workspace._project.log
    standing = [suite for suite in suites.every(log) if "(undone #" not in suite.name]
    return [(suite, list(cases.every(log, suite.id))) for suite in standing]


@pytest.mark.parametrize("seed", range(6))
def test_undo_walks_back_through_every_state_and_redo_forward_again(tmp_path, seed):
    workspace = History(tmp_path, seed, runs=False, files=seed > 1).take(60)
    history, latest = workspace.history, workspace.history.latest()
    events = sql(workspace, "select * from events")

    def seen(at=None):
        standing = [suite for suite in workspace.suites.list(archived=True, at=at) if "(undone #" not in suite.name]
        # As text, since NaN equals nothing.
        return repr([(suite, list(workspace.cases.list(suite.name, at=at))) for suite in standing])

    end = stored(workspace)
    assert seed < 2 or {each.kind for each in history.list()} & {"source add", "suite output", "apply"}
    for number in range(latest, 0, -1):
        assert history.undo().summary.startswith(f"undid #{number}, which ")
        assert seen() == (seen(number - 1) if number > 1 else "[]")
    with pytest.raises(Refused, match="nothing to undo"):
        history.undo()
    for number in range(1, latest + 1):
        assert history.redo().summary.startswith(f"redid #{number}, which ")
        assert seen() == seen(number)
    with pytest.raises(Refused, match="nothing to redo"):
        history.redo()
    assert stored(workspace) == end
    assert sql(workspace, "select * from events")[: len(events)] == events


@pytest.mark.parametrize("seed", range(6))
def test_any_older_edit_is_undone_and_redone_exactly_or_refused_with_its_causes(tmp_path, seed):
    steps, chance = History(tmp_path, seed, runs=False, files=seed > 1), random.Random(seed)
    workspace = steps.take(30)
    undone = 0
    for _ in range(40):
        steps.step()
        before, latest = stored(workspace), workspace.history.latest()
        try:
            edit = workspace.history.undo(chance.randint(1, latest))
        except Refused as error:
            assert not isinstance(error, Conflict) or "It conflicts with operation" in error.message
            assert (stored(workspace), workspace.history.latest()) == (before, latest)
            continue
        if edit.changed and chance.random() < 0.7:
            undone += 1
            workspace.history.undo(edit.operation)
            assert stored(workspace) == before
        for suite, listed in stored(workspace):
            assert len({case.name for case in listed}) == len(listed)
            assert len(list(workspace.cases.list(suite.name))) == len(listed)
    assert undone
    live = projections(workspace)
    workspace.rebuild()
    assert projections(workspace) == live
