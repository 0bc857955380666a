import pytest

from support.projects import write_suite
from support.tui import NARROW, open_tui


def suite_of(folder, count):
    workspace = write_suite(folder, cases=[{"output": f"answer {n}."} for n in range(1, count + 1)])
    workspace.suites.apply("suite.json")
    return workspace


@pytest.mark.parametrize("text", ["", "answer 1"])
def test_count_pages_and_places_agree_with_the_whole_list_now_and_earlier(tmp_path, text):
    workspace = suite_of(tmp_path, 14)
    cases, moments = workspace.cases, [None]

    def check():
        for at in moments:
            whole = list(cases.list("s", text=text, at=at))
            assert cases.count("s", text=text, at=at) == len(whole) > 0
            for offset in range(len(whole) + 3):
                assert cases.page("s", offset, 4, text=text, at=at) == whole[offset : offset + 4]
            assert [cases.index_of("s", case.id, text=text, at=at) for case in whole] == list(range(len(whole)))
        moments.append(workspace.history.latest())
        cases.count("s", text=text)  # so that this search is the one kept

    check()
    cases.remove("s", "c10", "c3")
    check()
    cases.edit("s", "c2", {"output": "answer 100."})
    check()
    workspace.history.undo()
    check()


async def test_a_long_list_is_filtered_in_the_background_and_shows_the_latest_text(tmp_path):
    async with open_tui(suite_of(tmp_path, 2100)) as tui:
        await tui.sees("not run yet")
        await tui.press("enter")
        await tui.sees("1 of 2,100")
        await tui.press("/", *"c20", "enter", "/", "9", "enter")
        await tui.sees("1 of 11 ", "answer 2099.")
        assert "searching" not in tui.text
        await tui.press("escape")
        await tui.sees("209 of 2,100")


async def test_the_footer_keeps_the_help_when_keys_do_not_fit_and_can_be_clicked(tmp_path):
    async with open_tui(suite_of(tmp_path, 1), (40, NARROW[1])) as tui:
        await tui.sees("1 of 1")
        await tui.press("enter")
        await tui.until(lambda: "esc suites" in tui.lines[-1] and "? help" in tui.lines[-1])
        await tui.pilot.click(offset=(tui.lines[-1].index("? help"), NARROW[1] - 1))
        await tui.sees("esc close")
