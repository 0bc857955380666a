"""A suite's tabs, with their number keys. A new tab needs only a line here."""

from evaltrail.tui.cases.tab import CasesTab
from evaltrail.tui.compare.tab import CompareTab
from evaltrail.tui.history.tab import HistoryTab
from evaltrail.tui.runs.tab import RunsTab
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.suites.tabbed import Numbered

TABS = {
    "Cases": Numbered(1, CasesTab),
    "Setup": Numbered(2, SetupTab),
    "Runs": Numbered(3, RunsTab),
    "Compare": Numbered(4, CompareTab),
    "History": Numbered(5, HistoryTab),
}
