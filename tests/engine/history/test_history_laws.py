"""Laws of show, diff and blame, over seeded random histories."""

import pytest

from evaltrail.engine import OperationFilter
from tests.support.histories import History


@pytest.fixture(scope="module", params=range(24))
def workspace(request, tmp_path_factory):
    workspace = History(tmp_path_factory.mktemp("history"), request.param, runs=False, files=True).take(60)
    for _ in range(4):
        workspace.history.undo()
    return workspace


def test_an_operation_shows_the_diff_between_the_states_around_it(workspace):
    for each in workspace.history.list()[:-1]:
        shown, between = (
            workspace.history.show(each.operation).diff,
            workspace.history.diff(each.suite, each.operation - 1, each.operation),
        )
        assert shown.settings == between.settings
        visible = [case for case in shown.cases if case.changes or case.verb != "edited"]
        assert sorted(map(repr, visible)) == sorted(map(repr, between.cases))


def test_blame_names_an_operation_that_made_that_change_and_none_came_after(workspace):
    history, checked = workspace.history, 0
    for suite in workspace.suites.list(archived=True):
        for case in [None, *(each.name for each in workspace.cases.list(suite.name))]:
            for line in history.blame(suite.name, case):
                made = history.show(line.operation, case=case).diff
                assert any(each.noun == line.noun for each in (*made.settings, *made.cases)), line
                later = history.diff(suite.name, line.operation, full=True)
                own = [
                    each for each in (*later.settings, *later.cases) if (each.noun, each.name) == (line.noun, line.name)
                ]
                assert line.place not in [change.place for each in own for change in each.changes], line
                checked += 1
    assert checked > 10


def test_pages_counts_and_places_agree_under_a_filter(workspace):
    history, only = workspace.history, OperationFilter(text="CASE")
    whole = history.list(None, only)
    assert whole == [each for each in history.list() if "case" in each.summary]
    assert history.count(None, only) == len(whole) > 5
    assert history.list(None, only, offset=2, limit=3) == whole[2:5]
    assert [history.index_of(number, None, only) for number in (whole[4].operation, 1)] == [4, None]
