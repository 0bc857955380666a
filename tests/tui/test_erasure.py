from support.erasure import project, secret, stored_bytes
from support.tui import NARROW, open_tui


async def test_x_shows_what_would_go_and_erases_only_when_asked_again(tmp_path):
    with project(tmp_path, cases=2) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite()
            await tui.sees(secret(0))
            await tui.press("X", "enter")
            await tui.sees("would erase the text of 1 case and 1 trial", "Redact again")
            assert workspace.cases.count("s") == 2
            await tui.press("enter")
            await tui.sees("s: erased the text of 1 case", "Out of reach")
            assert secret(0).encode() not in stored_bytes(tmp_path)
            await tui.press("escape", "3")
            await tui.sees("completed")
            await tui.press("X", "ctrl+s")
            await tui.sees("Would erase the traces of run 1")
            await tui.press("ctrl+s")
            await tui.sees("Erased the traces of run 1")
            await tui.press("escape", "enter")
            await tui.sees("(erased)")
            await tui.press("enter")
            await tui.sees("The case was redacted")
            await tui.press("]")
            await tui.sees("The traces were pruned")


async def test_x_in_the_history_erases_a_text_that_it_never_shows(tmp_path):
    with project(tmp_path, cases=1) as workspace:
        async with open_tui(workspace, NARROW) as tui:
            await tui.open_suite()
            await tui.press("5")
            await tui.sees("started run 1")
            await tui.press("X", *secret(0), "ctrl+s")
            await tui.sees("Would replace the text", "•" * len(secret(0)))
            await tui.press("ctrl+s")
            await tui.sees("Replaced the text with [$ERASED_3]")
            assert secret(0).encode() not in stored_bytes(tmp_path)
            await tui.press("escape", "1")
            await tui.sees("[$ERASED_3] name")
