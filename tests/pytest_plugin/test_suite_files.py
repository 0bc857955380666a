"""`pytest suite.yaml`, and sessions under xdist."""

from support.pytest_project import ANSWERS

SUITE = """
name: filed
cases:
  - {name: right, values: {answer: yes please}, checks: [{keywords: [please]}]}
  - {name: wrong, values: {answer: go away}, checks: [{keywords: [please]}]}
  - {name: open, values: {answer: maybe}}
targets:
  - {name: old, kind: recorded, inputs: {output: case.answer}}
gate: {min_pass_rate: 0.5}
"""


def test_a_suite_file_is_run_only_when_it_is_named_and_has_an_item_for_each_case(project):
    project.write({"suite.yaml": SUITE, "other.yaml": "test_name: another plug-in's\n"})
    assert project.pytest().code == 5
    assert "not found" in project.pytest("other.yaml").text
    assert "suite.yaml::wrong" in project.pytest("suite.yaml", "--collect-only", "-q").text
    assert not list(project.folder.glob(".evaltrail*"))

    session = project.pytest("suite.yaml")
    assert (session.code, session.verdict) == (0, "Passed: the gate of filed holds.")
    assert "1 failed, 1 passed, 1 skipped" in session.text and 'output: "go away"' in session.text

    assert project.pytest("suite.yaml", "-k", "wrong").code == 1
    assert (project.outcomes(), project.case_count("filed")) == ({"wrong": "failed"}, 3)
    assert project.pytest("suite.yaml::right", "--evaltrail-baseline", "1").code == 0
    assert (project.outcomes(), project.run.baseline.run) == ({"right": "passed"}, 1)


def test_a_mistake_in_a_suite_file_is_an_error_in_collecting_it(project):
    project.write({"suite.yaml": SUITE.replace("recorded", "recorder")})
    session = project.pytest("suite.yaml")
    assert (session.code, "suite.yaml, line 8" in session.text) == (2, True)


def test_under_xdist_each_suite_has_one_run_and_a_crashed_worker_leaves_its_own_unfinished(project):
    crashing = """
    import os, pytest

    @pytest.mark.evaltrail("crashing", min_pass_rate=0)
    @pytest.mark.parametrize("crashes", [False, True])
    def test_it(crashes):
        if crashes:
            os._exit(1)
    """
    project.write({"suite.yaml": SUITE, "test_answers.py": ANSWERS, "test_crashing.py": crashing})
    session = project.pytest(
        "-p",
        "xdist.plugin",
        "-n2",
        "--dist=loadfile",
        "suite.yaml",
        "test_answers.py",
        "test_crashing.py",
        "--max-worker-restart=0",
        BROKEN="qa",
    )
    runs = {run.suite: (run.status, run.scored, run.passed) for run in project.workspace.runs.list()}
    assert runs == {
        "filed": ("completed", 3, True),
        "support": ("completed", 7, True),
        "crashing": ("stopped", 1, None),
    }
    assert (session.code, project.workspace.runs.count()) == (1, 3)


def test_under_xdist_a_bad_baseline_is_refused_before_any_test_runs(project):
    project.write({"test_answers.py": ANSWERS})
    session = project.pytest("-p", "xdist.plugin", "-n1", "--evaltrail-baseline", "7")
    assert (session.code, "There is no run '7'" in session.text, "passed" in session.text) == (4, True, False)
