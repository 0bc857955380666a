"""The status line under a suite's tabs, which shows a run's progress."""

import time

from rich.text import Text
from textual.widget import Widget

from evaltrail.engine import RunView, SuiteView
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.rendering.progress import progress_line


class RunStatus(Guarded, Widget):
    """Shows the suite's newest running run, or its newest run if none is running."""

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.run: RunView | None = None
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(1, self.refresh)

    def reload(self) -> None:
        runs = self.workspace.runs
        endings = runs.endings(self.suite.name)
        unended = (runs.get(number) for number, ending in endings.items() if ending is None)
        going = next((run for run in unended if run.status == "running"), None)
        self.run = going or (runs.get(next(iter(endings))) if endings else None)
        self.display = self.run is not None
        self.refresh()

    def render(self) -> Text:
        line = progress_line(self.run, time.time(), self.size.width) if self.run else Text()
        line.truncate(self.size.width, overflow="ellipsis")
        return line
