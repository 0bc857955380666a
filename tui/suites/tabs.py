"""A suite's tabs, in the order of their number keys. A new tab needs only a line here."""

from evaltrail.tui.cases.tab import CasesTab
from evaltrail.tui.runs.tab import RunsTab
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.tab import Tab

TABS: dict[str, type[Tab]] = {
    "Cases": CasesTab,
    "Setup": SetupTab,
    "Runs": RunsTab,
}
