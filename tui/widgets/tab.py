"""The base of a suite's tabs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.containers import Vertical
from textual.message import Message

from evaltrail.engine import SuiteView
from evaltrail.tui.base.guarded import Guarded


class Tab(Guarded, Vertical):
    """Mounted when first shown. Before each `reload`, the screen sets `suite` to the suite as it now is.

    So read `suite.name` at each use: a name that is kept goes stale when the suite is renamed.
    """

    read_only_actions: ClassVar[frozenset[str]] = frozenset()
    """The actions that work in the past too. Any other is refused there."""

    @dataclass
    class RunRequested(Message):
        """Asks the screen to run these cases, by name."""

        cases: Sequence[str]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.at: int | None = None
        """In the past, the operation after which `suite` was read."""

    def reload(self) -> None:
        """Read again all that is shown. Called whenever the tab appears, and while it shows, after any write."""
        raise NotImplementedError

    def is_blocked(self, action: str) -> bool:
        return self.at is not None and action not in self.read_only_actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.is_blocked(action)

    def take_focus(self) -> None:
        """Take the focus, as the tab appears."""
        for widget in self.screen.focus_chain:
            if self in widget.ancestors:
                self.screen.set_focus(widget)
                return
