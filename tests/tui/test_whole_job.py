import pytest

from evaltrail.engine import Workspace
from support.projects import until
from support.snapshots import walk
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow

ROUTE = """
    <No suites> a <New suite> 'support' enter <1 Cases>
    c <No columns> a <Add a column> 'question' enter <▌ question> a <Add a column> 'expected' enter <▌ expected> escape
    <1 Cases> a <Add a case> 'refund' tab 'How long?' tab '30 days' ctrl+s <▌ refund>
    i <Import cases> 'more.csv' enter <When?  >
    2 <none yet> a <New target> 'bot' tab tab 'bot.py:answer' tab <case.question> ctrl+s <bot.py:answer>
    <▌ target> j a <New evaluator> <case.expected> ctrl+s <▌ evaluator>
    r <Iterations> ctrl+s <completed> <✗ refund> enter <How long?>
"""


async def test_the_whole_job_is_done_by_keys_from_an_empty_folder_to_a_failed_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text("def answer(question):\n    return '14 days'\n")
    (tmp_path / "more.csv").write_text("question,expected\nWhen?,14 days\n")
    with Workspace(tmp_path, search=False) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await walk(tui, ROUTE)
            await tui.sees("[-30-]{+14+} days")
        (run,) = until(workspace.runs.list)
        (target,) = run.targets
        assert (target.name, target.passed, target.failed) == ("bot", 1, 1)
