"""What was stored with version 2 of the run events, with git commits and with scores for a baseline gate."""

import pytest

from support.cli import ok
from support.formats import FORMATS, stored_log


@pytest.fixture(params=["as stored", "rebuilt"])
def project(request, tmp_path):
    with stored_log(tmp_path, "1.1") as workspace:
        if request.param == "rebuilt":
            workspace.rebuild()
        yield workspace


def test_the_log_keeps_its_verdicts_and_its_commits(project):
    assert project.verify().ok
    run = project.runs.get(6)
    verdict = run.baseline.verdicts["bot"]
    assert (run.passed, run.baseline.run, run.baseline.accept_changes) == (True, 2, True)
    assert (verdict.verdict, verdict.regressed, verdict.same_rules.second.regressed) == ("inconclusive", 2, 1)
    [commit] = project.history.show(1).operation.commits
    assert (commit.author, commit.subject) == ("author-a", "Add the suites")
    added = next(each.operation for each in project.history.list() if "added connection spare" in each.summary)
    spare = project.connections.get("types", "spare", at=added)
    assert (spare.api, spare.headers, spare.params) == ("responses", {"X-Team": "a"}, {"seed": 7})


def test_the_bundle_imports_with_its_verdict_and_all_that_its_judges_took(tmp_path):
    ok(tmp_path, "run", "import", FORMATS / "1.1" / "run.evaltrail")
    run = ok(tmp_path, "run", "show", "--json").json
    first = run["baseline"]["verdicts"]["bot"]["same_rules"]["first"]
    assert (run["passed"], first["paired"], first["improved"], first["unchecked"]) == (True, 5, 1, 0)
    assert run["targets"][0]["judge_usage"]["replies"] == 6
    assert ok(tmp_path, "verify", "--json").json["ok"]
