from evaltrail.engine import Workspace
from evaltrail.tui.widgets.page import Page
from support.histories import sql
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


def fail(where):
    raise ValueError(f"{where} {AWKWARD}")


class Faulty(Page):
    def body(self):
        yield from ()

    def reload(self):
        self.set_breadcrumbs(["faulty"])

    def key_h(self):
        fail("handler")

    def key_w(self):
        self.run_worker(lambda: fail("worker"), thread=True)

    def key_t(self):
        self.set_timer(0.01, lambda: fail("timer"))

    def key_s(self):
        self.app.write(lambda: self.app.workspace.suites.archive("[/]"))


async def test_an_error_anywhere_is_shown_literally_and_the_screen_goes_on(tmp_path):
    async with open_tui(Workspace(tmp_path, search=False), errors=True) as tui:
        await tui.app.push_screen(Faulty())
        await tui.press("h", "w", "t", "s")
        await tui.sees(*(f"{where} {AWKWARD_SHOWN}" for where in ("handler", "worker", "timer")))
        await tui.sees("There is no suite named '[/]'", "› faulty")
        assert "faults.log" not in tui.text and not list(tmp_path.iterdir())


async def test_an_unexpected_error_goes_to_the_fault_log_which_its_toast_names(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    async with open_tui(workspace, errors=True) as tui:
        await tui.app.push_screen(Faulty())
        await tui.press("h", "w", "t", "s")
        await tui.sees("There is no suite named '[/]'", "timer")
        await tui.until(lambda: tui.text.count(".evaltrail/faults.log") == 3)
    logged = (tmp_path / ".evaltrail/faults.log").read_text()
    assert logged.count("TUI SuitesScreen > Faulty\n  Traceback") == 3 and "no suite named" not in logged
    assert all(f"{where} {AWKWARD_SHOWN}" in logged for where in ("handler", "worker", "timer"))


async def test_a_fault_in_the_first_page_is_shown(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    sql(workspace, "update suites set settings = '{'")
    async with open_tui(workspace, errors=True) as tui:
        await tui.sees("Unexpected error", ".evaltrail/faults.log")


async def test_help_and_palette_offer_the_keys_of_the_screen(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("not run yet")
        await tui.press("enter")
        await tui.sees("No cases yet")
        await tui.press("?")
        await tui.sees("3  Go to Runs", "esc  Return to the suites")
        await tui.press("escape", "ctrl+p", *"retu")
        await tui.sees("Return to the suites")
        await tui.loses("Go to Runs")
        await tui.press("enter")
        await tui.sees("not run yet")
        await tui.press("q")
    assert tui.app.return_code == 0


async def test_an_empty_folder_names_the_key_that_fills_it_and_stays_empty_until_then(tmp_path):
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.sees("Press D")
        assert list(tmp_path.iterdir()) == []
        await tui.press("D")
        await tui.sees("helpdesk", "%")
        await tui.app.workers.wait_for_complete()
