"""pass^k and pass@k in runs, gates and reports."""

import pytest

from evaltrail import evaluate
from evaltrail.engine import GateSpec, Refused
from support.cli import cli, ok
from support.gates import words
from support.projects import run_suite, write_suite

BOT = {"name": "bot", "kind": "recorded", "inputs": {"outputs": "case.attempts"}}
SAME = {"name": "same", "kind": "string_match", "inputs": {"actual": "output.said"}, "options": {"expected": "+"}}
ITEMS = {"+": {"said": "+", "ask": True}, "-": {"said": "-", "ask": True}, "!": None, "?": {"said": "+"}}


def suite(folder, *attempts, evaluator="same", **thresholds):
    """Write a case for each text, in which an attempt passes (+), fails (-), errs (!) or is unscored (?)."""
    cases = [{"attempts": [ITEMS[each] for each in case]} for case in attempts]
    metrics = {".".join(name.rsplit("_", 1)): {"at_least": least} for name, least in thresholds.items()}
    evaluators = [SAME | {"name": evaluator, "when": "output.ask"}]
    return write_suite(folder, cases=cases, targets=[BOT], evaluators=evaluators, gate={"metrics": metrics})


def target(folder, *attempts, iterations=3, baseline=None, **thresholds):
    with suite(folder, *attempts, **thresholds) as workspace:
        return run_suite(workspace, iterations=iterations, baseline=baseline).targets[0]


def test_tau_bench_gives_its_published_figures(tmp_path, public_data):
    solved = {"name": "solved", "kind": "float_range", "inputs": {"actual": "output.reward"}, "options": {"min": 1}}
    source = {"name": "airline", "path": str(public_data / "tau-bench/airline.jsonl"), "key": "task"}
    write_suite(tmp_path, sources=[source], targets=[BOT], evaluators=[solved]).close()
    result = cli(tmp_path, "run", "start", "suite.json", "--iterations", 4, "--json")
    [found] = result.json["targets"]
    assert [round(each, 3) for each in found["pass_hat_k"]] == [0.420, 0.273, 0.220, 0.200]
    assert [round(each, 3) for each in found["pass_at_k"]] == [0.420, 0.567, 0.660, 0.720]
    low, high = found["pass_hat_k_intervals"][0]
    assert (high - low) / 2 == pytest.approx(0.105, abs=0.003) and "repeated" not in result.err


def test_an_error_is_a_failed_attempt_and_every_report_has_the_figures(tmp_path):
    found = target(tmp_path, "+++", "+!+", "-+-", "???", pass_at_k_2=0.8)
    assert found.pass_hat_k == pytest.approx([6 / 9, 4 / 9, 3 / 9]) and found.pass_hat_k[2] == found.pass_rate
    assert found.pass_at_k == pytest.approx([6 / 9, 8 / 9, 1]) and found.gate
    assert "3 33.3% 6.1% to 79.2% 100% 43.9% to 100%" in words(ok(tmp_path, "run", "show").out)
    for name in ("run.md", "run.html"):
        ok(tmp_path, "run", "export", 1, "-o", name)
        assert all(each in (tmp_path / name).read_text() for each in ("pass^k", "44.4%", "88.9%"))
    ok(tmp_path, "run", "rescore", 1)
    ok(tmp_path, "run", "export", 2, "-o", "run.evaltrail")
    (other := tmp_path.with_name(f"{tmp_path.name}-other")).mkdir()
    ok(other, "run", "import", tmp_path / "run.evaltrail")
    assert ok(other, "run", "show", 1, "--json").json["targets"][0]["pass_at_k"] == found.pass_at_k


def test_one_iteration_gives_the_pass_rate_and_no_table(tmp_path):
    found = target(tmp_path, "+", "-", "!", "+", "?", iterations=1)
    assert found.pass_hat_k == found.pass_at_k == [0.5] and found.pass_at_k_intervals == [(found.low, found.high)]
    assert "pass^k" not in ok(tmp_path, "run", "show").out


def test_a_gate_fails_below_its_threshold_and_beyond_the_fewest_attempts(tmp_path):
    found = target(tmp_path, "+++", "+?-", pass_hat_k_2=0.6, pass_at_k_3=0)
    assert found.pass_hat_k == [0.75, 0.5]
    assert set(found.gate_failures) == {
        "pass_hat_k.2 is 0.5, and should be >= 0.6",
        "pass_at_k.3 is unknown, because 1 case had fewer than 3 attempts with an outcome",
    }
    assert "stop at k = 2" in ok(tmp_path, "run", "show").out
    assert target(tmp_path, "???", pass_at_k_1=0).gate is False


def test_too_few_iterations_are_refused_before_the_run(tmp_path):
    with suite(tmp_path, "+++", pass_hat_k_3=0.5) as workspace:
        with pytest.raises(Refused, match="needs 3 attempts at each case, and the run has 2 iterations"):
            run_suite(workspace, iterations=2)
        assert not list(workspace.runs.list())


@pytest.mark.parametrize(
    ("name", "objective", "refusal"),
    [
        ("pass_hat_k", {"at_least": 0.5}, "how many attempts"),
        ("pass_hat_k.0", {"at_least": 0.5}, "how many attempts"),
        ("pass_at_k.2", {"at_most": 0.5}, "upper limit"),
        ("pass_at_k.2", True, "needs a threshold"),
        ("pass_at_k.2", {"at_least": 50}, "between 0 and 1"),
    ],
)
def test_a_threshold_that_makes_no_sense_is_refused(tmp_path, name, objective, refusal):
    workspace = write_suite(tmp_path, targets=[], gate={"metrics": {name: objective}})
    with workspace, pytest.raises(Refused, match=refusal):
        workspace.suites.apply("suite.json")


def test_an_evaluator_keeps_the_name_pass_hat_k(tmp_path):
    with suite(tmp_path, "+-", evaluator="pass_hat_k", pass_hat_k_match=0.6) as workspace:
        [failure] = run_suite(workspace, iterations=2).targets[0].gate_failures
        assert failure.startswith("the mean of pass_hat_k.match is 0.5")
        with pytest.raises(Refused, match="the target's own, or the evaluator's"):
            workspace.suites.set_gate("s", GateSpec(metrics={"pass_hat_k.2": {"at_least": 0}}))


def test_the_command_line_edits_shows_and_blames_a_threshold(tmp_path):
    suite(tmp_path, "++").close()
    ok(tmp_path, "apply", "suite.json")
    ok(tmp_path, "suite", "gate", "s", "--metric", "pass_hat_k.2>=0.5")
    assert ok(tmp_path, "suite", "gate", "s").out == "pass_hat_k.2 >= 0.5\n"
    assert "pass_hat_k.2" in ok(tmp_path, "diff", "s", 1, 2).out
    assert "gate" in ok(tmp_path, "blame", "s").out
    ok(tmp_path, "suite", "gate", "s", "--unset", "pass_hat_k.2")
    assert ok(tmp_path, "suite", "gate", "s", "--json").json["metrics"] == {}


def test_dropping_the_baselines_threshold_does_not_help(tmp_path):
    def run(pattern, iterations, baseline=None, **gate):
        said = iter(pattern * 2)
        return evaluate(
            "s",
            cases=[{"question": "a"}, {"question": "b"}],
            target=lambda question: next(said),
            evaluators=[SAME | {"inputs": {}}],
            concurrency=1,
            iterations=iterations,
            baseline=baseline,
            folder=tmp_path,
            **gate,
        )

    first = run("-+++", 4, gate={"metrics": {"pass_at_k.2": {"at_least": 0.4}}})
    assert first.passed and "pass^2: 50.0% (" in repr(first) and "pass@k" in first._repr_html_()
    with pytest.raises(Refused, match=r"pass_at_k\.2, which a run of 1 iteration can't be checked against"):
        run("+", 1, "1", min_pass_rate=0)
    # The baseline's third and fourth iterations would lift this run above the threshold.
    [failure] = run("--", 2, "1", min_pass_rate=0).targets[0].gate_failures
    assert failure == "by the baseline's gate and rules, pass_at_k.2 is 0, and should be >= 0.4"
    assert run("-+", 2, "1", min_pass_rate=0).passed


def test_removing_the_reliable_cases_of_a_changed_target_fails_the_baselines_threshold(tmp_path):
    assert target(tmp_path, "--+", "-++", "+-+", pass_at_k_3=1).gate
    failures = target(tmp_path, "+++", baseline="1").gate_failures
    assert any("with the unchecked cases taken as failed, pass_at_k.3 is" in each for each in failures)


def test_a_retried_error_counts_as_its_new_result_and_many_k_are_thinned(tmp_path):
    replies = iter([None, *"+" * 20])

    def run(**more):
        gate = {"metrics": {"pass_hat_k.7": {"at_least": 1}}}
        own = {"target": lambda question: next(replies).strip(), "evaluators": [SAME | {"inputs": {}}]}
        return evaluate("s", cases=[{"question": "a"}], gate=gate, folder=tmp_path, **own, **more)

    first = run(iterations=20)
    assert first.targets[0].pass_hat_k[6] == pytest.approx(13 / 20) and first.passed is False
    shown = [line.split(":")[0].strip() for line in repr(first).splitlines() if "pass^" in line]
    assert shown == [f"pass^{k}" for k in (1, 2, 3, 5, 7, 10, 20)]
    assert run(resume=1, errors=True).targets[0].pass_hat_k == [1] * 20
