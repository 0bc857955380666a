"""The form that starts a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from textual import on
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Static

from evaltrail.domain.values import quoted
from evaltrail.domain.wording import counted
from evaltrail.engine import Refused, RunOptions, RunView, SuiteView
from evaltrail.engine.entering import typed_whole
from evaltrail.tui.runs.billing import model_calls
from evaltrail.tui.widgets.fields import ChecksField, TextField
from evaltrail.tui.widgets.form import Form

if TYPE_CHECKING:
    from evaltrail.tui.app import EvaltrailApp

_NUMBERS = ("iterations", "concurrency")


class StartForm(Form[int]):
    def __init__(self, suite: SuiteView, cases: Sequence[str], last: RunView | None) -> None:
        what = quoted(cases[0], 30) if len(cases) == 1 else counted(len(cases) or suite.case_count, "case")
        super().__init__(f"Run {what} of {suite.name}", "Start")
        self._suite, self._cases, self._last = suite, list(cases), last
        self._bill = Static(classes="bill", markup=False)
        self._bill.display = False

    def fields(self) -> Iterator[Widget]:
        if names := [target.name for target in self._suite.targets]:
            yield ChecksField("targets", "Targets", names, names, hint="Space ticks and unticks." * (len(names) > 1))
        # Concurrency belongs to the endpoint, so it is kept. Iterations multiply the bill, so they aren't.
        start = RunOptions.parse({"concurrency": self._last.concurrency} if self._last else {})
        for key in _NUMBERS:
            hint = RunOptions.model_fields[key].description or ""
            yield TextField(key, key.capitalize(), str(getattr(start, key)), hint=hint)
        yield self._bill

    def on_mount(self) -> None:
        self._estimate()

    @on(Input.Changed)
    @on(Checkbox.Changed)
    def _estimate(self) -> None:
        values = self._values()
        with suppress(Refused):  # a number that is half typed leaves the last estimate standing
            iterations = RunOptions.parse({"iterations": typed_whole(values["iterations"], field="")}).iterations
            trials = iterations * (len(self._cases) or self._suite.case_count)
            self._bill.update(said := model_calls(self._suite, values.get("targets", ()), trials))
            self._bill.display = bool(said)

    def save(self, values: dict[str, Any]) -> int:
        if values.get("targets") == []:
            raise Refused("No target is ticked.", "Choose at least one.", field="targets")
        numbers = {key: typed_whole(values[key], field=key) for key in _NUMBERS}
        return self.workspace.runs.spawn(self._suite.name, RunOptions.parse(values | numbers | {"cases": self._cases}))


async def start_run(app: EvaltrailApp, suite_name: str, cases: Sequence[str] = ()) -> int | None:
    """Awaited in a worker. Gives the run's number once it has begun, in a process that outlives the TUI."""
    last = next(iter(app.workspace.runs.list(suite_name, limit=1)), None)
    return await app.push_screen_wait(StartForm(app.workspace.suites.get(suite_name), cases, last))
