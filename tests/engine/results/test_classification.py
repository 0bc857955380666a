"""The figures of a `classification` evaluator in whole runs, and the gate's thresholds on them."""

import copy
import pickle
import sqlite3
from contextlib import closing

import pytest

import evaltrail
from evaltrail.engine import GateSpec, Refused, ResumeOptions, TrialFilter, Workspace
from support.classifying import BOT, ERROR, INTENT, TICKETS, classified, failures, figures
from support.cli import cli, ok
from support.erasure import stored_bytes
from support.model_server import ModelServer, Response
from support.projects import run_suite

CONFUSION = {"billing": {"billing": 4, "refund": 2, "": 1}, "refund": {"refund": 2, "": 1}}


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    with classified(folder, TICKETS, {"accuracy": 0.6, "recall.REFUND": 0.6}) as workspace:
        run_suite(workspace)
    return folder


def test_json_has_the_figures_and_errors_count_as_wrong(tickets):
    run = ok(tickets, "run", "show", "--json").json
    found = run["targets"][0]["classification"]["intent"]
    assert (run["passed"], found["accuracy"], found["confusion"]) == (True, 0.6, CONFUSION)
    assert found["macro_f1"] == pytest.approx((8 / 11 + 4 / 7) / 2)
    billing = found["classes"]["billing"]
    assert [billing[name] for name in ("precision", "recall", "f1", "support", "errors")] == [1, 4 / 7, 8 / 11, 7, 1]
    assert billing["recall_interval"][0] < 4 / 7 < billing["recall_interval"][1]
    [listed] = ok(tickets, "run", "list", "--json").json
    brief = listed["targets"][0]["classification"]["intent"]
    assert "classes" not in brief and brief.items() <= found.items()


def test_the_summary_and_the_reports_show_the_classes_and_the_matrix(tickets):
    lines = [" ".join(line.split()) for line in ok(tickets, "run", "show").out.splitlines()]
    assert {"expected ↓ predicted → billing refund no label", "billing 4 2 1", "refund · 2 1"} <= set(lines)
    assert "No label, and so wrong: 1 error and 1 unusable output." in lines
    for name in ("r.md", "r.html"):
        ok(tickets, "run", "export", "-o", name)
        assert "macro F1" in (tickets / name).read_text() and "72.7%" in (tickets / name).read_text()
    assert "| `billing` | **4** | 2 | 1 |" in (tickets / "r.md").read_text()
    assert '<td class="passed shade-3">✓ 4</td>' in (tickets / "r.html").read_text()


def test_a_cell_a_row_or_a_column_lists_its_trials(tickets):
    def cases(*options):
        return [trial["case"] for trial in ok(tickets, "run", "results", "--json", *options).json]

    assert cases("--expected", "Billing", "--predicted", "refund") == ["c4", "c5"]
    assert cases("--predicted", "") == ["c6", "c9"]
    assert cases("--expected", "refund", "--outcome", "passed", "--where", "n>7") == ["c8"]
    assert cases("--expected", "refund", "--predicted", "billing") == []
    assert "Did you mean 'refund'?" in cli(tickets, "run", "results", "--expected", "refnd").err


def test_a_run_can_be_read_copied_and_pickled_after_its_workspace_is_closed(tickets):
    with Workspace(tickets) as workspace:
        run = workspace.runs.get(1)
    assert figures(pickle.loads(pickle.dumps(run))).confusion == figures(copy.deepcopy(run)).confusion == CONFUSION


def test_labels_stay_text_in_reports_and_never_share_the_column_of_errors(tmp_path):
    odd = "<b>@all</b>|[x](y)"
    workspace = classified(tmp_path, [(odd, "no label"), ("no label", ERROR)], {f"recall.{odd}": 1})
    assert figures(run_suite(workspace)).confusion == {odd: {"no label": 1}, "no label": {"": 1}}
    assert '"no label"  no label' in ok(tmp_path, "run", "show").out
    for name in ("r.md", "r.html"):
        workspace.runs.export(1, tmp_path / name)
    assert "<b>@all" not in (tmp_path / "r.html").read_text()
    assert f"`intent.recall.{odd} is 0, and should be >= 1`" in (tmp_path / "r.md").read_text()


def test_a_figure_that_is_unknown_or_rests_on_errors_never_passes(tmp_path):
    pairs = [("spam", "spam"), ("ham", ERROR), ("ham", ERROR), ("ham", "eggs")]
    least = {
        "precision.ham": 0,
        "recall.eggs": 0,
        "f1.spamm": 0,
        "precision.spam": 0.5,
        "recall.spam": 1,
        "accuracy": 0.3,
    }
    assert failures(run_suite(classified(tmp_path, pairs, least))) == [
        "intent.accuracy is 0.25, and should be >= 0.3",
        "intent.precision.ham is unknown, because no output was that class",
        "intent.recall.eggs is unknown, because no case expects that class",
        "intent.f1.spamm is unknown, because no case or output has that class",
        "intent.precision.spam is 0.3333 if other classes' errors count as that class, and should be >= 0.5",
    ]


def test_a_case_without_a_label_fails_the_gate_unless_it_is_skipped(tmp_path):
    pairs = [("a", "a"), (None, "a"), (None, ERROR)]
    run = run_suite(classified(tmp_path, pairs, {"accuracy": 1}))
    assert failures(run) == ["intent.accuracy leaves out 2 trials without a usable expected label"]
    run = run_suite(classified(tmp_path, pairs, {"accuracy": 1}, evaluators=[INTENT | {"when": "case.label"}]))
    assert (run.passed, figures(run).trials, figures(run).unlabelled) == (True, 1, 0)


def test_a_threshold_that_could_check_nothing_is_refused(tmp_path):
    workspace = classified(tmp_path, TICKETS, evaluators=[INTENT | {"options": {"labels": ["billing", "refund"]}}])
    ok(tmp_path, "apply", "suite.json")
    for metric, objective, message in [
        ("recall.biling", {"at_least": 0.5}, "Did you mean 'billing'"),
        ("f1", {"at_least": 0.5}, "intent.f1.CLASS"),
        ("accuracy", {"at_most": 0.5}, "upper limit"),
        ("macro_f1", {"at_least": 90}, "between 0 and 1"),
        ("accuracy", True, "needs a threshold"),
    ]:
        with pytest.raises(Refused, match=message):
            workspace.suites.set_gate("s", GateSpec.parse({"metrics": {f"intent.{metric}": objective}}))


def test_rescoring_reuse_a_bundle_and_a_rebuild_give_the_same_figures(tmp_path):
    workspace = classified(tmp_path, TICKETS, {"f1.billing": 0.7, "f1.refund": 0.7})
    first = run_suite(workspace, iterations=2)
    assert figures(first).classes["billing"].support == 14 and len(failures(first)) == 1
    others = [workspace.runs.rescore(1), run_suite(workspace, iterations=2, reuse=True)]
    workspace.runs.export(1, tmp_path / "one.evaltrail")
    (tmp_path / "other").mkdir()
    with Workspace(tmp_path / "other", search=False) as other:
        other.runs.import_bundle(tmp_path / "one.evaltrail")
        workspace.rebuild()
        for run in [*others, other.runs.get(1), workspace.runs.get(1)]:
            assert (figures(run), failures(run)) == (figures(first), failures(first))


@pytest.mark.parametrize(("least", "passed"), [(0.5, True), (0.6, False)])
def test_erasure_takes_the_labels_and_leaves_the_verdict(tmp_path, least, passed):
    pairs = [("common", "common"), ("common", "stray-output"), ("rare-class", "rare-class"), ("rare-class", ERROR)]
    workspace = classified(tmp_path, pairs, {"accuracy": 0.5, "recall.common": least})
    before = run_suite(workspace)
    wanted = passed, failures(before), figures(before).macro_f1, figures(before).macro_f1_interval

    def outcome():
        run = workspace.runs.get(1)
        return run.passed, failures(run), figures(run).macro_f1, figures(run).macro_f1_interval

    workspace.cases.redact("s", "c1", "c2", "c3")
    assert b"rare-class" not in stored_bytes(tmp_path) and b"stray-output" not in stored_bytes(tmp_path)
    left = figures(workspace.runs.get(1))
    assert (outcome(), left.confusion, left.erased) == (wanted, {"common": {"common": 1}}, 3)
    workspace.runs.prune(1, outputs=True)
    workspace.rebuild()
    assert outcome() == wanted and workspace.verify().ok
    assert "lack 4 trials whose labels were erased. Accuracy and" in ok(tmp_path, "run", "show").out


def test_a_class_that_the_gate_names_can_be_erased_as_a_text(tmp_path):
    workspace = classified(tmp_path, [("project-falcon", "project-falcon")], {"recall.project-falcon": 1})
    assert run_suite(workspace).passed
    with closing(sqlite3.connect(tmp_path / ".evaltrail/log.db")) as db:
        assert not db.execute("select type from events where permanent like '%falcon%'").fetchall()
    workspace.history.redact_text("project-falcon")
    assert b"falcon" not in stored_bytes(tmp_path) and workspace.runs.get(1).passed


def test_a_sign_in_page_is_an_error_of_its_class_until_a_retry_replaces_it(tmp_path):
    page = Response(body='Please <a href="/login">sign in</a>', headers={"Content-Type": "text/html"})
    with ModelServer(page, {"intent": "b"}, {"intent": "a"}) as server:
        target = {"name": "bot", "kind": "http", "options": {"url": server.url, "body": {"n": "{n}"}}}
        evaluator = INTENT | {"inputs": {"expected": "case.label", "actual": "output.intent"}}
        workspace = classified(
            tmp_path, [("a", ""), ("b", "")], {"accuracy": 1}, targets=[target], evaluators=[evaluator]
        )
        run = run_suite(workspace, concurrency=1)
        assert (run.passed, figures(run).confusion["a"], figures(run).classes["a"].errors) == (False, {"": 1}, 1)
        run = workspace.runs.resume(1, ResumeOptions(errors=True))
    assert (run.passed, figures(run).confusion) == (True, {"a": {"a": 1}, "b": {"b": 1}})


def test_each_target_and_evaluator_has_its_own_matrix(tmp_path):
    targets = [BOT, {"name": "oracle", "kind": "recorded", "inputs": {"output": "case.label"}}]
    strict = INTENT | {"name": "strict", "options": {"case_sensitive": True}, "targets": ["bot"]}
    workspace = classified(tmp_path, [("a", "A"), ("b", "a")], targets=targets, evaluators=[INTENT, strict])
    found = [{name: own.accuracy for name, own in each.classification.items()} for each in run_suite(workspace).targets]
    assert found == [{"intent": 0.5, "strict": 0}, {"intent": 1}]
    assert workspace.trials.count(1, TrialFilter(expected="a", predicted="a", evaluator="intent")) == 2
    assert workspace.trials.count(1, TrialFilter(predicted="A", evaluator="strict")) == 1
    with pytest.raises(Refused, match="--evaluator: intent, strict"):
        workspace.trials.count(1, TrialFilter(predicted="A"))


def test_evaluate_shows_the_figures_and_keeps_iterations_apart_in_a_cell(tmp_path):
    answers = iter(["yes", "no", "no", "no"])
    result = evaltrail.evaluate(
        "s",
        cases=[{"text": "one", "label": "yes"}, {"text": "two", "label": "no"}],
        target=lambda text: next(answers),
        evaluators={"intent": {"kind": "classification", "inputs": {"expected": "case.label"}}},
        gate={"metrics": {"intent.macro_f1": {"at_least": 0.7}}},
        iterations=2,
        concurrency=1,
        folder=tmp_path,
    )
    assert result.passed and figures(result).confusion == {"no": {"no": 2}, "yes": {"no": 1, "yes": 1}}
    assert "intent: accuracy 75.0%" in repr(result) and "expected ↓ predicted →" in result._repr_html_()
    with Workspace(tmp_path) as workspace:
        assert workspace.trials.count(1, TrialFilter(expected="yes", predicted="no")) == 1
