import pytest

from evaltrail.engine import Workspace
from support.model_server import ModelServer
from support.rag import HEADER, approving_judge, write_table
from support.tui import NARROW, open_tui

pytestmark = pytest.mark.slow


async def test_a_blank_table_is_filled_in_judged_and_reported(tmp_path):
    with ModelServer(approving_judge) as judge, Workspace(tmp_path) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.press("J")
            await tui.sees("Judge a table of RAG answers", "Blank table")
            for key, text in {"path": "faq.xlsx", "model": "small", "base_url": judge.url}.items():
                tui.fields[key].control.value = text
            await tui.press("ctrl+b")
            await tui.sees("Wrote faq.xlsx")
            await tui.press("ctrl+s")
            await tui.sees("faq.xlsx has no questions")
            assert tui.fields["path"].has_error
            write_table(tmp_path / "faq.xlsx", HEADER, ["Why?", None, "Because.", "Because."])
            await tui.press("ctrl+s")
            await tui.sees("faq › run 1", "completed")
            await tui.until((tmp_path / "faq-run-1.xlsx").exists)
            await tui.sees("Wrote the report")


async def test_a_report_that_cannot_be_written_in_the_end_is_told(tmp_path):
    def spoiling(*request):
        (tmp_path / "out.xlsx").mkdir(exist_ok=True)
        return approving_judge(*request)

    write_table(tmp_path / "faq.xlsx", HEADER, ["Why?", None, "Because.", "Because."])
    with ModelServer(spoiling) as judge, Workspace(tmp_path) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.press("J")
            for key, text in {"path": "faq.xlsx", "model": "m", "base_url": judge.url, "report": "out.xlsx"}.items():
                tui.fields[key].control.value = text
            await tui.press("ctrl+s")
            await tui.sees("No report was written", "out.xlsx")
