"""What was stored with checks on cases, a default judge and a target's `answer`."""

from evaltrail.engine import Workspace
from support.formats import FORMATS, stored_log

MEANS = {"keywords.match": 0.5, "judge.match": 1, "python.score": 1}


def means(run):
    return {name: metric.mean for name, metric in run.targets[0].metrics.items()}


def test_the_log_keeps_its_checks_and_their_results(tmp_path):
    with stored_log(tmp_path, "1.2") as workspace:
        assert workspace.verify().ok
        workspace.rebuild()
        suite = workspace.suites.get("checked")
        assert (suite.judge.model, suite.targets[0].answer) == ("small", "output.answer")
        assert workspace.cases.get("checked", "refund").checks[1:3] == [
            {"keywords": ["euros"]},
            {"judge": "It is polite."},
        ]
        assert means(workspace.runs.get("checked@latest")) == MEANS


def test_the_bundle_imports_with_its_checks(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.runs.import_bundle(FORMATS / "1.2" / "checked.evaltrail")
        assert means(workspace.runs.get(1)) == MEANS
        [trial] = workspace.trials.list(1)
        assert trial.reason == 'keywords#2: missing ["euros"]'
        assert workspace.verify().ok
