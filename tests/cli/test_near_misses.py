"""A number that misses its threshold is never shown rounded to one that meets it."""

from evaltrail.domain.suite.objectives import Objective
from support.cli import cli

SUITE = """\
name: close
cases:
  - {name: near, values: {seconds: 0.69999999}}
  - {name: a, values: {seconds: 0.7}}
  - {name: b, values: {seconds: 0.7}}
targets: [{name: bot, kind: recorded, inputs: {output: case.seconds}}]
evaluators: [{name: e, kind: latency, inputs: {actual: output}, objectives: {seconds: {at_least: 0.7}}}]
gate: {min_pass_rate: 0.6667, metrics: {e.seconds: {at_least: 0.7}}}
"""


def test_reasons_gates_and_trials_show_enough_digits(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    said = " ".join(cli(tmp_path, "run", "start", "suite.yaml").out.split())
    assert "seconds is 0.69999999, and should be >= 0.7" in said
    assert "the pass rate is 66.667%, and should be at least 66.67%" in said
    assert "the mean of e.seconds is 0.699999997, and should be >= 0.7" in said
    assert "seconds = 0.69999999 (should be >= 0.7)" in cli(tmp_path, "run", "results", "1", "--case", "near").out


def test_a_clear_miss_stays_short():
    assert Objective(at_most=0.5).format_miss(2 / 3) == "0.666667"
