"""Habits from other tools that would quietly measure something else."""

import pytest

from support.cli import cli
from support.model_server import ModelServer

SUITE = "name: s\ncolumns: {question: string, ground_truth: string}\nevaluators: [{name: e, %s}]\n"


@pytest.mark.parametrize(
    ("evaluator", "warning"),
    [
        ('kind: judge, options: {model: m, condition: "file://rule.txt"}', "write {$file: rule.txt}"),
        ('kind: judge, options: {model: m, condition: "It says {case.ground_truth}."}', "{case.ground_truth} stays"),
        ('kind: keywords, options: {keywords: ["{{ ground_truth }}"]}', "{{ ground_truth }} stays"),
        ("kind: keywords, options: {keywords: case.ground_truth}", "give it as an input"),
        ("kind: faithfulness, options: {model: m}, inputs: {contexts: output.docs}", "takes the whole output"),
        ("kind: faithfulness, options: {model: m}, inputs: {contexts: output.docs, actual: output.text}", None),
        ("kind: answer_correctness, options: {model: m}", "map `reference: case.ground_truth`"),
        ("kind: answer_correctness, options: {model: m}, inputs: {reference: case.ground_truth}", None),
        ('kind: custom_judge, options: {model: m, template: "Is it {case.ground_truth}?"}', None),
        ('kind: regex_match, options: {pattern: "a{2}"}', None),
    ],
)
def test_a_setting_that_is_seldom_meant_draws_a_warning(tmp_path, evaluator, warning):
    (tmp_path / "suite.yaml").write_text(SUITE % evaluator)
    result = cli(tmp_path, "apply", "suite.yaml")
    assert result.code == 0
    assert warning in result.err if warning else "Warning" not in result.err


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_variant_draws_the_warnings_that_a_target_would(tmp_path, flags):
    with ModelServer("ok") as server:
        (tmp_path / "suite.yaml").write_text(
            f"name: s\ncases: [{{values: {{city: Oslo}}}}]\nconnections: [{{name: c, base_url: '{server.url}'}}]\n"
            "targets: [{name: t, kind: chat, options: {connection: c, model: m, prompt: p}}]\n"
        )
        result = cli(tmp_path, "run", "start", "suite.yaml", "--vary", "prompt=In {{city}},At {{city}}", *flags)
    assert (result.code, result.err.count("In 'prompt' of the target 't', {{city}} is sent")) == (0, 1)


def test_a_promptfoo_configuration_is_told_from_a_suite_file(tmp_path):
    (tmp_path / "config.yaml").write_text("description: d\nprompts: [p]\nproviders: [echo]\n")
    result = cli(tmp_path, "apply", "config.yaml")
    assert (result.code, "looks like a promptfoo configuration" in result.err) == (2, True)
