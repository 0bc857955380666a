"""Public data sets whose right results are known from elsewhere."""

import json
import shutil

import pytest

from support.cli import cli, ok


def test_gsm8k_passes_exactly_the_solutions_that_its_authors_marked_correct(public_data, tmp_path):
    folder = shutil.copytree(public_data / "gsm8k", tmp_path / "gsm8k")
    result = cli(folder, "run", "start", "suite.yaml", "--json")
    assert result.code == 1, result.err
    assert [(each["name"], each["passed"], each["errors"], each["cases"]) for each in result.json["targets"]] == [
        ("6b-finetuning", 286, 0, 1319),
        ("6b-verification", 515, 0, 1319),
        ("175b-finetuning", 458, 0, 1319),
        ("175b-verification", 742, 0, 1319),
    ]
    rows = [json.loads(line) for line in (folder / "solutions.jsonl").read_text("utf-8").splitlines()]
    names = [each["name"].replace("-", "_") for each in result.json["targets"]]
    trials = ok(folder, "run", "results", "1", "--json").json
    assert [trial["outcome"] == "passed" for trial in trials] == [
        row[name]["is_correct"] for row in rows for name in names
    ]
    [compared] = ok(folder, "run", "compare", "1:6b-verification", "1:175b-finetuning", "--json").json
    assert [compared[key] for key in ("paired", "regressed", "improved", "verdict")] == [1319, 209, 152, "worse"]
    assert compared["p_value"] == pytest.approx(0.00315, abs=5e-6)


def test_scitldr_gives_the_means_of_the_reference_rouge(public_data, tmp_path):
    folder = shutil.copytree(public_data / "scitldr", tmp_path / "scitldr")
    run = ok(folder, "run", "start", "suite.yaml", "--json").json
    (target,) = run["targets"]
    assert (run["passed"], target["cases"], target["unscored"]) == (None, 618, 618)
    for name, mean in {"r1.f_measure": 0.2297, "r2.f_measure": 0.0858, "rl.f_measure": 0.1845}.items():
        metric = target["metrics"][name]
        # The reference drops letters outside ASCII, which eleven pairs hold.
        assert (metric["mean"], metric["scored"]) == (pytest.approx(mean, abs=0.001), 618)
