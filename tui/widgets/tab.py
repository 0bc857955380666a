"""The base class of the tabs on a suite's screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.containers import Vertical
from textual.message import Message

from evaltrail.engine import SuiteView
from evaltrail.tui.base.guarded import Guarded


class Tab(Guarded, Vertical):
    """A tab, mounted when first shown. The screen updates `suite` before each `reload`, so don't keep its name."""

    read_only_actions: ClassVar[tuple[str, ...]] = ()
    """The actions that also work when the tab shows the past. All others are refused there."""

    @dataclass
    class RunRequested(Message):
        """Asks the suite's screen to run the cases with these names."""

        cases: Sequence[str]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.at: int | None = None
        """The past operation at which `suite` was read, or None for the present."""

    def reload(self) -> None:
        """Read the tab's data again. This is called when the tab appears, and after any write while it is visible."""
        raise NotImplementedError

    def is_blocked(self, action: str) -> bool:
        return self.at is not None and action not in self.read_only_actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.is_blocked(action)

    def take_focus(self) -> None:
        for widget in self.screen.focus_chain:
            if self in widget.ancestors:
                self.screen.set_focus(widget)
                return
