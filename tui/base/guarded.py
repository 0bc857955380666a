"""The `Guarded` mixin, which keeps a widget working if a handler raises. List it before Textual's base classes."""

from typing import TYPE_CHECKING

from evaltrail.engine import SuiteView, Workspace
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.base.textual_hooks import ReportsHandlerErrors


class Guarded(ReportsHandlerErrors):
    """Keeps a widget working when one of its handlers raises, and tells type checkers that `app` is a `BaseApp`."""

    if TYPE_CHECKING:

        @property
        def app(self) -> BaseApp: ...  # type: ignore[override]

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    def current_name(self, suite: SuiteView) -> str:
        """Return the name that a suite has now, since another process may have renamed it while it was on screen."""
        return self.workspace.suites.by_id(suite.id).name
