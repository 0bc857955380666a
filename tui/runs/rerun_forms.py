"""The forms that resume an existing run, or rescore its outputs."""

from collections.abc import Iterator
from typing import Any

from textual.widget import Widget

from evaltrail.engine import RescoreOptions, ResumeOptions, RunView
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer
from evaltrail.tui.runs.fields import baseline_fields, baseline_options, cluster_field, limit_field
from evaltrail.tui.widgets.fields import ChoiceField, TextField
from evaltrail.tui.widgets.form import Form

_REJUDGE = {"where something changed": False, "about every output": True}
_ERRORS = {"keep": False, "retry": True}


class ResumeForm(Form[int]):
    def __init__(self, run: RunView) -> None:
        super().__init__(f"Resume run {run.run}, at {run.scored:,} of {run.trials:,} trials", "Resume")
        self._run = run

    def fields(self) -> Iterator[Widget]:
        first = "retry" if self._run.status == "completed" else "keep"
        yield ChoiceField("errors", "Errors", list(_ERRORS), first, hint="Of targets and of evaluators.")
        yield TextField("concurrency", "Concurrency", str(self._run.concurrency), hint="Calls at once.")
        yield limit_field(self._run.max_cost)
        yield cluster_field()

    def save(self, values: dict[str, Any]) -> int:
        concurrency = parse_integer(values["concurrency"], field="concurrency")
        limit = parse_cost_limit(values["max_cost"])
        money = {"max_cost": limit, "no_max_cost": limit is None}
        rest = {"errors": _ERRORS[values["errors"]], "cluster": values["cluster"].strip() or None}
        options = ResumeOptions.parse(money | rest | {"concurrency": concurrency})
        return self.workspace.runs.spawn_resume(self._run.id, options)


class RescoreForm(Form[int]):
    def __init__(self, run: RunView) -> None:
        super().__init__(f"Rescore run {run.run}", "Rescore")
        self._run = run

    def fields(self) -> Iterator[Widget]:
        yield ChoiceField("rejudge", "Ask judges", list(_REJUDGE))
        yield TextField("concurrency", "Concurrency", str(self._run.concurrency), hint="Calls at once.")
        yield limit_field()
        yield from baseline_fields()

    def on_mount(self) -> None:
        self.show_status("A new run scores its outputs under today's evaluators and expectations. No target is called.")

    def save(self, values: dict[str, Any]) -> int:
        concurrency = parse_integer(values["concurrency"], field="concurrency")
        chosen = {"rejudge": _REJUDGE[values["rejudge"]], "max_cost": parse_cost_limit(values["max_cost"])}
        options = RescoreOptions.parse(chosen | {"concurrency": concurrency} | baseline_options(values))
        return self.workspace.runs.spawn_rescore(self._run.id, options)
