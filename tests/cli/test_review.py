import csv
import json

import openpyxl
import pytest

from evaltrail.domain.stats.agreement import draw
from evaltrail.engine import Refused, ResumeOptions, Workspace
from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite

# The evaluator passes the first six.
CASES = [{"output": f"answer {n}", "expected": f"answer {n if n < 7 else 0}"} for n in range(1, 11)]


def project(folder, cases=CASES, **options):
    workspace = write_suite(folder, cases=cases, evaluators=[MATCH])
    run_suite(workspace, **options)
    return workspace


def label(workspace, case, verdict, reason=None, run=1, **more):
    return workspace.reviews.label(run, workspace.reviews.find(run, case), verdict, reason, **more)


def labels(workspace, run=1):
    return {trial.case: (trial.label.verdict, trial.label.reason) for trial in workspace.reviews.list(run)}


def edit(workspace, *args):
    ok(workspace.root, "case", "edit", "s", *args)


def test_a_label_stands_beside_the_scores_and_the_latest_counts(tmp_path):
    workspace = project(tmp_path)
    before = workspace.runs.get(1)
    ok(tmp_path, "review", "label", 1, "c1", "pass")
    assert "labelled 1 trial of run 1: fail" in ok(tmp_path, "review", "label", 1, "c1", "NO", "--reason", "[rude]").out
    assert not label(workspace, "c1", "fail").changed
    first, second = ok(tmp_path, "run", "results", "--json").json[:2]
    assert (first["outcome"], first["label"]["verdict"], first["label"]["reason"]) == ("passed", "fail", "[rude]")
    assert (second["label"], workspace.runs.get(1)) == (None, before)
    assert "passed (label: fail)" in ok(tmp_path, "run", "results").out
    assert ": [rude]" in ok(tmp_path, "run", "results", "--case", "c1").out
    assert "[rude]" in ok(tmp_path, "review", "list").out
    assert "took back 1 label" in ok(tmp_path, "review", "unlabel", 1, "c1").out
    assert ok(tmp_path, "review", "list", "--json").json == []
    assert workspace.verify().ok


def test_a_label_follows_its_execution_while_the_case_says_the_same(tmp_path):
    workspace = project(tmp_path)
    label(workspace, "c1", "fail")
    label(workspace, "c7", "fail")
    edit(workspace, "c7", "--value", "expected=answer 7")
    ok(tmp_path, "column", "add", "s", "topic", "--type", "string")
    edit(workspace, "c1", "--value", "topic=billing")
    workspace.runs.rescore(1)
    assert labels(workspace, 2) == {"c1": ("fail", None)}
    shown = ok(tmp_path, "review", "agreement", 2).out
    assert "Not counted: 1 label given when the case had other values" in shown
    assert ok(tmp_path, "review", "agreement", 1).out.count("Labelled pass") == 1
    label(workspace, "c7", "pass", run=2)
    label(workspace, "c1", "pass", run=2)
    assert labels(workspace, 1) == {"c1": ("pass", None), "c7": ("fail", None)}
    workspace.runs.start("s")
    assert labels(workspace, 3) == {}


def test_errors_need_no_label_and_never_pass_and_a_reused_output_keeps_its_label(tmp_path):
    code = """
        import os
        def answer(output):
            assert output != "answer 2" or os.path.exists("mended")
            return output
    """
    workspace = write_suite(tmp_path, code, cases=CASES[:3], evaluators=[MATCH])
    run_suite(workspace)
    with pytest.raises(Refused, match="no output to label"):
        label(workspace, "c2", "pass")
    for key in workspace.reviews.draw(1).waiting:
        workspace.reviews.label(1, key, "pass")
    assert workspace.reviews.agreement(1).rates[0].corrected == pytest.approx(2 / 3)
    ok(tmp_path, "run", "export", 1, "-o", "old.jsonl")
    (tmp_path / "mended").touch()
    workspace.runs.resume(1, ResumeOptions(errors=True))
    assert "lacks 1 of its 3 labels" in workspace.reviews.agreement(1).rates[0].why_not
    rows = [json.loads(line) | {"label": False} for line in (tmp_path / "old.jsonl").read_text().splitlines()]
    (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert workspace.reviews.import_file("old.jsonl").erred == 1
    run_suite(workspace, reuse=True)
    assert labels(workspace, 2) == {"c1": ("fail", None), "c3": ("fail", None)}


def test_undo_brings_back_the_label_before_with_its_author(tmp_path):
    workspace, other = project(tmp_path), Workspace(tmp_path, actor="other")
    first = label(other, "c1", "pass", "fine")
    second = label(workspace, "c1", "fail")
    with pytest.raises(Refused, match=f"changed since, in operation {second.operation}"):
        workspace.history.undo(first.operation)
    assert workspace.history.undo().summary.startswith(f"undid #{second.operation}, which labelled")
    assert [(trial.label.actor, trial.label.reason) for trial in workspace.reviews.list(1)] == [("other", "fine")]
    other.history.undo()
    assert labels(workspace) == {}
    other.history.redo()
    workspace.rebuild()
    assert (labels(workspace), workspace.verify().ok) == ({"c1": ("pass", "fine")}, True)


def test_redaction_erases_a_reason_and_pruning_spares_what_is_reviewed(tmp_path):
    workspace = project(tmp_path)
    sampled = {trial.case for trial in workspace.trials.at(1, workspace.reviews.draw(1, 2, seed=1).keys)}
    label(workspace, "c1", "fail", "private reason", message="private message")
    label(workspace, "c2", "fail", "kept")
    workspace.runs.prune(1, outputs=True)
    assert {trial.case for trial in workspace.trials.list(1) if not trial.erased} == {"c1", "c2", *sampled}
    key = workspace.reviews.find(1, "c1")
    workspace.cases.redact("s", "c1")
    workspace.reviews.label(1, key, "pass", "private again")
    assert labels(workspace) == {"(erased)": ("pass", None), "c2": ("fail", "kept")}
    assert not any(b"private" in file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))
    assert workspace.verify().ok


def test_labels_stay_out_of_a_bundle_and_an_imported_run_takes_its_own(tmp_path):
    workspace = project(tmp_path)
    workspace.reviews.draw(1, 3)
    label(workspace, "c1", "fail")
    ok(tmp_path, "run", "export", 1, "-o", "run.evaltrail")
    (tmp_path / "other").mkdir()
    other = Workspace(tmp_path / "other", search=False)
    other.runs.import_bundle(tmp_path / "run.evaltrail")
    assert (labels(other), other.reviews.queue(1)) == ({}, None)
    label(other, "c2", "pass")
    assert (labels(other), len(other.reviews.draw(1).waiting), other.verify().ok) == ({"c2": ("pass", None)}, 9, True)


def test_a_sample_can_grow_but_is_never_drawn_anew(tmp_path):
    workspace = project(tmp_path)
    drawn = ok(tmp_path, "review", "sample", "--size", 3, "--json").json["sample"]
    assert [key.place for key in workspace.reviews.queue(1).keys] == draw(drawn["seed"], 3, 10)
    assert f"3 cases from run 1, with seed {drawn['seed']}" in ok(tmp_path, "history").out
    workspace.runs.rescore(1)
    for again in (["--size", 2], ["--seed", drawn["seed"] ^ 1]):
        assert "already has a sample" in cli(tmp_path, "review", "sample", 2, *again).err
    assert cli(tmp_path, "undo", drawn["operation"]).code == 2
    assert workspace.reviews.draw(2).sample.operation == drawn["operation"]
    assert [key.place for key in workspace.reviews.draw(2, 5).keys] == draw(drawn["seed"], 5, 10)
    assert "enlarged from 3" in ok(tmp_path, "review", "agreement", 1).out
    assert len(ok(tmp_path, "review", "list", "--waiting", "--json").json) == 5


def test_only_a_finished_sample_corrects_the_rate(tmp_path):
    workspace = project(tmp_path)
    inside = [f"c{place + 1}" for place in draw(3, 5, 10)]
    label(workspace, next(f"c{n}" for n in range(1, 7) if f"c{n}" not in inside), "fail", "picked")
    assert "No corrected pass rate. No sample has been drawn" in ok(tmp_path, "review", "agreement").out
    workspace.reviews.draw(1, 5, seed=3)
    for case in inside:
        assert "The sample lacks" in workspace.reviews.agreement(1).rates[0].why_not
        label(workspace, case, "pass")
    found, missed = ok(tmp_path, "review", "agreement", "--json").json, sum(int(case[1:]) > 6 for case in inside)
    assert 0 < missed <= 2
    assert found["rates"][0]["corrected"] == pytest.approx(0.6 + missed / 5)
    table = {"both_pass": 5 - missed, "false_pass": 1, "false_fail": missed, "both_fail": 0}
    assert (found["picked"], found["outcome"]["confusion"], found["evaluators"][0]["confusion"]) == (1, table, table)
    assert len(found["evaluators"][0]["disagreements"]) == missed + 1


def test_a_case_counts_once_and_passes_only_if_all_its_iterations_do(tmp_path):
    workspace = project(tmp_path, CASES[:4], iterations=3)
    assert "several iterations" in cli(tmp_path, "review", "label", 1, "c1", "pass").err
    for key in workspace.reviews.draw(1, 2).waiting:
        workspace.reviews.label(1, key, "pass")
    assert "Kappa is undefined" in ok(tmp_path, "review", "agreement").out
    workspace.reviews.label(1, key, "fail")
    [rate] = workspace.reviews.agreement(1).rates
    assert (rate.sampled, rate.corrected) == (2, 0.5)


def test_an_evaluators_errors_and_skips_are_counted_outside_its_matrix(tmp_path):
    cases = [CASES[0] | {"on": "yes"}, CASES[1], {"output": "x", "on": "yes"}]
    workspace = write_suite(tmp_path, cases=cases, evaluators=[MATCH | {"when": "case.on"}])
    run_suite(workspace)
    for key in workspace.reviews.draw(1).waiting:
        workspace.reviews.label(1, key, "pass")
    found = workspace.reviews.agreement(1)
    assert [(each.confusion.total, each.errors, each.skipped) for each in found.evaluators] == [(1, 1, 1)]
    assert (found.outcome.unscored, found.rates[0].pass_rate, found.rates[0].corrected) == (1, 0.5, 1)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_an_export_with_a_column_of_labels_is_imported_into_its_own_run(tmp_path, ending):
    cases = [{"name": name, "values": CASES[0] | {"label": "true"}} for name in ("=sum", "007", "c", "d")]
    workspace, file = project(tmp_path, cases), tmp_path / f"run.{ending}"
    ok(tmp_path, "run", "export", 1, "-o", file)
    workspace.runs.start("s")
    assert "no column of labels" in cli(tmp_path, "review", "import", file).err
    added = ["Verdict", "YES", 0, None, True]
    if ending == "csv":
        rows = list(csv.reader(file.read_text("utf-8-sig").splitlines()))
        with file.open("w", newline="") as stream:
            csv.writer(stream, delimiter=";").writerows([*row, cell] for row, cell in zip(rows, added, strict=True))
    else:
        book = openpyxl.load_workbook(file)
        column = book["Trials"].max_column + 1
        for row, cell in enumerate(added, 1):
            book["Trials"].cell(row, column, cell)
        book.save(file)
    assert "not of run 2" in cli(tmp_path, "review", "import", file, "--run", 2).err
    assert ok(tmp_path, "review", "import", file, "--dry-run").out.startswith("Would label 3 trials of run 1.")
    assert "Skipped: 1 row with a blank label" in ok(tmp_path, "review", "import", file).out
    assert labels(workspace) == {"=sum": ("pass", None), "007": ("fail", None), "d": ("pass", None)}
    assert ok(tmp_path, "review", "import", file, "--json").json["unchanged"] == 3
    workspace.history.undo()
    assert labels(workspace) == {}


def test_one_bad_row_refuses_the_file_and_each_is_named(tmp_path):
    workspace = project(tmp_path)
    (tmp_path / "l.csv").write_text("Case,Label\nc1,pass\nc77,pass\nc2,maybe\nc1,fail\n")
    assert "which run" in cli(tmp_path, "review", "import", "l.csv").err
    refused = cli(tmp_path, "review", "import", "l.csv", "--run", 1)
    assert refused.code == 2
    for said in ("line 3: There is no case", 'line 4: "maybe" is not a label', "line 5: The same trial"):
        assert said in refused.err
    assert labels(workspace) == {}
