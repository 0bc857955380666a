"""Leads from a trend or a case to the comparison of two runs."""

from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.compare.sides import ChosenSide
from evaltrail.tui.compare.tab import CompareTab
from evaltrail.tui.widgets.tabbed_page import TabbedPage


async def show_comparison(app: BaseApp, first: ChosenSide, second: ChosenSide) -> None:
    """Return to the suite's screen, and show two sides in its Compare tab."""
    while not isinstance(screen := app.screen, TabbedPage):
        await app.pop_screen()
    await screen.action_show_tab("Compare")
    screen.query_one(CompareTab).set_sides((first, second))
