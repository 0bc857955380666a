import subprocess
import sys

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Missing
from evaltrail.engine.calls.targets.registry import check_target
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


def test_openai_is_not_imported_until_a_chat_target_opens():
    modules = "evaltrail.engine.calls.targets.registry, evaltrail.engine.calls.services, evaltrail.engine.calls.scorers"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'openai' not in sys.modules"], check=True)
