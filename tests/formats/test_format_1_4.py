"""What was stored with classifications, pairwise judging, and a source's conditions and sample."""

import pytest

from evaltrail.engine import Workspace
from support.formats import FORMATS, stored_log
from support.histories import sql


@pytest.fixture
def stored(tmp_path):
    with stored_log(tmp_path, "1.4") as workspace:
        workspace.rebuild()
        yield workspace


def check_classification(workspace, run):
    [summary] = workspace.runs.get(run).targets
    found = summary.classification["queue"]
    assert (found.accuracy, found.macro_f1) == (0.75, pytest.approx((2 / 3 + 0.8) / 2))
    assert found.confusion == {"bug": {"bug": 1, "sale": 1}, "sale": {"sale": 2}}
    [failure] = summary.gate_failures
    assert "queue.recall.bug" in failure
    assert workspace.verify().ok


def test_the_log_keeps_its_classification_and_its_source_s_choice_of_rows(stored):
    check_classification(stored, "routes@latest")
    source = stored.sources.get("routes", "log")
    assert (source.where, source.sample, source.seed) == (["status=ok"], 4, 1)


def test_the_log_keeps_a_judge_s_answers_and_a_person_s_vote(stored):
    found = {each.model: (each.wins, each.losses, each.ties) for each in stored.preferences.list(1, 2)}
    assert (found["small"], found[None][:2]) == ((1, 0, 4), (1, 0))


def test_the_bundles_import_with_their_classification_and_pairwise_answers(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.runs.import_bundle(FORMATS / "1.4" / "run.evaltrail")
        workspace.runs.import_bundle(FORMATS / "1.4" / "routes.evaltrail")
        check_classification(workspace, 2)
        query = "select count(distinct type) from events where type in ('PreferenceAsked', 'PairJudged', 'PairVoted')"
        assert sql(workspace, query) == [(3,)]
