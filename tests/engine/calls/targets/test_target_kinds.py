import subprocess
import sys

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Missing
from evaltrail.engine import RunOptions
from evaltrail.engine.calls.targets.registry import check_target
from support.projects import write_suite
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


def test_recorded_outputs_give_each_iteration_its_item_and_unused_ones_get_a_warning(tmp_path):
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
    assert any("up to 3 outputs" in warning for warning in edits[0].warnings)
    assert not any("outputs" in each for each in workspace.runs.estimate("s", RunOptions(iterations=3)).warnings)


def test_openai_is_not_imported_until_a_chat_target_opens():
    modules = "evaltrail.engine.calls.targets.registry, evaltrail.engine.calls.services, evaltrail.engine.calls.scorers"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'openai' not in sys.modules"], check=True)
