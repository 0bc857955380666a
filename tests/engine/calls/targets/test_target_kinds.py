import subprocess
import sys

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.engine import RunOptions
from evaltrail.engine.calls.targets.registry import check_target
from support.projects import run_suite, write_suite
from support.targets import opened

CHAT = {"model": "small", "prompt": "Hello"}


@pytest.mark.parametrize(
    ("kind", "options", "inputs", "field"),
    [
        ("pyton", {}, {}, "kind"),
        ("python", {}, {}, "options.function"),
        ("python", {"function": "bot.py"}, {}, "options.function"),
        ("chat", {"model": "small"}, {}, "options.prompt"),
        ("chat", CHAT | {"temperature": 0}, {}, "options.temperature"),
        ("chat", CHAT | {"tools": "[broken"}, {}, "options.tools"),
        ("chat", CHAT | {"params": {"stream": True}}, {}, "options.params.stream"),
        ("chat", CHAT, {"histroy": "case"}, "inputs.histroy"),
        ("command", {"argv": "node bot.js"}, {}, "options.argv"),
        ("recorded", {}, {}, "inputs.output"),
        ("recorded", {}, {"output": "case.a", "outputs": "case.b"}, "inputs.outputs"),
    ],
)
def test_bad_settings_are_refused_at_their_field(kind, options, inputs, field):
    with pytest.raises(Refused) as refusal:
        check_target(Target("id", "bot", kind, options, inputs))
    assert refusal.value.field == field


async def test_a_recorded_output_is_its_cell_and_a_missing_one_is_an_error(tmp_path):
    async with opened(tmp_path, "recorded", {}, {"output": "case.data"}) as call:
        assert (await call(data={"$date": "2026-01-05"})).output == {"$date": "2026-01-05"}
        with pytest.raises(Missing, match=r"case\.data has no value"):
            await call()


def test_recorded_outputs_give_each_iteration_its_item_and_lists_of_another_length_get_a_warning(tmp_path):
    tries = [["a", False, "c"], '["d", "e"]', ["f"], [None, "g"], "h"]
    workspace = write_suite(
        tmp_path,
        columns={"tries": "json"},
        cases=[{"tries": each} for each in tries],
        targets=[{"name": "bot", "kind": "recorded", "inputs": {"outputs": "case.tries"}}],
    )
    edits = []
    run = workspace.runs.start("suite.json", RunOptions(iterations=2), on_edit=edits.append)
    said = [trial.error or trial.output for trial in workspace.trials.list(run.id)]
    assert said[:5] == ["a", False, "d", "e", "f"]
    assert "case.tries has 1 item, so there is none for iteration 2" in said[5]
    assert "null as its item for iteration 1" in said[6] and said[7] == "g"
    assert all("needs a list" in error for error in said[8:10])

    def of_outputs(warnings):
        return " ".join(each for each in warnings if "outputs" in each)

    short = of_outputs(edits[0].warnings)
    assert "fewer than 2 outputs for 1 case" in short and short.endswith("enough for 1 iteration.")
    assert of_outputs(workspace.runs.estimate("s").warnings).endswith("1 iteration leaves the later ones out.")
    assert not of_outputs(workspace.runs.estimate("s", RunOptions(iterations=3, cases=["c1"])).warnings)


def test_a_gate_on_attempts_warns_of_a_recorded_target_that_has_only_one(tmp_path):
    gate = {"metrics": {"pass_hat_k.2": {"at_least": 0.5}}}
    with write_suite(tmp_path, cases=[{"output": "a"}], gate=gate) as workspace:
        warnings = workspace.runs.estimate("suite.json", RunOptions(iterations=2)).warnings
    assert any("the same output, so the gate's pass_hat_k.2" in each for each in warnings)


def test_a_recorded_target_is_told_that_spans_are_an_input(tmp_path):
    with pytest.raises(Refused, match=r"`spans: case\.spans`"):
        check_target(Target("id", "bot", "recorded", {"spans": True}, {}))
    target = {"kind": "recorded", "inputs": {"output": "case.output"}}
    targets = [target | {"name": "bare"}, target | {"name": "listed", "messages": "output"}]
    tools = {"name": "tools", "kind": "tool_calls", "options": {"forbidden": ["rm"]}}
    with write_suite(tmp_path, cases=[{"output": "a"}], targets=targets, evaluators=[tools]) as workspace:
        run_suite(workspace)
        [warning] = [each for each in workspace.runs.estimate("s").warnings if "`spans: case.spans`" in each]
    assert warning.startswith("Target 'bare' has no steps for 'tools' to score.")


def test_openai_is_not_imported_until_a_chat_target_opens():
    modules = "evaltrail.engine.calls.targets.registry, evaltrail.engine.calls.services, evaltrail.engine.calls.scorers"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'openai' not in sys.modules"], check=True)
