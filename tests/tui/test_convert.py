import pytest

from evaltrail.engine import Workspace
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow

CONFIG = 'prompts: ["{{say}}"]\nproviders: [echo]\ndefaultTest: {vars: {end: x}}\ntests: tests.csv\n'


async def test_a_configuration_is_converted_and_applied_and_its_source_survives_the_form(tmp_path):
    (tmp_path / "promptfooconfig.yaml").write_text(CONFIG)
    (tmp_path / "tests.csv").write_text("say,__expected\nhi,fn: true\nho,is-html\n")
    with Workspace(tmp_path) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.sees("Press C to convert promptfooconfig.yaml")
            await tui.press("C")
            await tui.sees("Convert a promptfoo configuration", "promptfooconfig.yaml")
            tui.fields["name"].control.value = "moved"
            await tui.press("ctrl+s")
            await tui.sees("Wrote suite.yaml", "Not converted (1)", "tests.csv, line 3")
            await tui.press("ctrl+s")
            await tui.sees("moved", "Cases", "Applied suite.yaml. Press r to run it.")
            (before,) = workspace.sources.list("moved")
            await tui.press("2")
            await tui.sees("tests.csv")
            await tui.press("/", *"tests.csv", "enter", "e")
            await tui.sees("Edit source tests")
            tui.fields["name"].fill(tui.fields["name"].mode, "rows")
            await tui.press("ctrl+s")
            await tui.until(lambda: workspace.sources.list("moved") != [before])
            assert workspace.sources.list("moved") == [before.changed(name="rows")]
