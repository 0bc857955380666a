"""The form that starts a run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from textual import on
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Select, Static, TextArea

from evaltrail.domain.scoring.evaluators.registry import KINDS, stored_evaluator_kind
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import Estimate, EvaltrailError, Refused, RunOptions, RunView, SuiteView, Workspace
from evaltrail.engine.frontend import stored_target_kind
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.runs.forms import baseline_fields, baseline_options, cluster_field, limit_field
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.fields import ChecksField, ChoiceField, LinesField, TextField
from evaltrail.tui.widgets.form import Form

_NUMBERS = ("iterations", "concurrency")
_AFFECT_ESTIMATE = {"targets", "cases", "iterations", "reuse", "vary", "baseline", "accept_changes"}


def _may_cost(suite: SuiteView, last: RunView | None) -> bool:
    """True if a run may cost money: a target or evaluator calls a model, or a target reported usage in the last run."""
    return (
        any(stored_target_kind(target.kind).calls_model for target in suite.targets)
        or any(stored_evaluator_kind(evaluator.kind).paid for evaluator in suite.evaluators)
        or bool(last and any(target.usage for target in last.targets))
    )


class StartForm(Form[int]):
    def __init__(
        self, suite: SuiteView, cases: Sequence[str], last: RunView | None, *, paid_checks: bool = False
    ) -> None:
        what = quoted(cases[0], 30) if len(cases) == 1 else counted(len(cases) or suite.case_count, "case")
        super().__init__(f"Run {what} of {suite.name}", "Start")
        self._suite, self._cases, self._last = suite, list(cases), last
        self._cost = Static(classes="cost", markup=False)
        self._cost_notes = Static(classes="cost-notes", markup=False)
        self._cost.display = self._cost_notes.display = self._may_cost = paid_checks or _may_cost(suite, last)
        self._estimates = BackgroundReader[Estimate | str](self, self._estimate)

    def fields(self) -> Iterator[Widget]:
        if names := [target.name for target in self._suite.targets]:
            hint = "Space ticks and unticks." if len(names) > 1 else ""
            yield ChecksField("targets", "Targets", names, names, hint=hint)
        # The last run's concurrency is the default, as it suits the endpoint. Its iterations aren't: they cost money.
        start = RunOptions.parse({"concurrency": self._last.concurrency} if self._last else {})
        for key in _NUMBERS:
            hint = RunOptions.model_fields[key].description or ""
            yield TextField(key, key.capitalize(), str(getattr(start, key)), hint=hint)
        if self._last:
            yield ChoiceField("reuse", "Reuse", ["no", "yes"], "no", hint="Earlier results, where nothing has changed.")
        if self._may_cost:
            yield limit_field()
        yield LinesField("vary", "Vary", hint="One OPTION=A,B on each line, as in model=a,b.")
        yield from baseline_fields()
        yield cluster_field()
        yield self._cost_notes

    def on_mount(self) -> None:
        # The estimate goes next to the Start button, since on a small screen the fields scroll out of view.
        self.query_one(".closing").mount(self._cost, before=0)
        self._estimate()

    @on(Input.Changed)
    @on(Checkbox.Changed)
    @on(Select.Changed)
    @on(TextArea.Changed)
    def _estimate(self) -> None:
        if not self._may_cost:
            return
        with suppress(Refused):  # a number that is half typed leaves the last estimate standing
            options = self._options(self.field_values())
            # An estimate reads every source, so it is redone only when an option changes the number of calls.
            asked = RunOptions.parse(options.model_dump(include=_AFFECT_ESTIMATE))
            found = self._estimates.get(asked.model_dump_json(), None, partial(self._dry_run, self.workspace, asked))
            self._cost_notes.update("\n".join([*found.warnings, *found.notes()]) if isinstance(found, Estimate) else "")
            if isinstance(found, Estimate):
                found = replace(found, max_cost=options.max_cost).sentence
            self._cost.update(found or "Estimating the cost…")

    def _dry_run(self, workspace: Workspace, options: RunOptions) -> Estimate | str:
        try:
            return workspace.runs.estimate(self._suite.name, options)
        except EvaltrailError as error:
            return f"There is no estimate. {error.message[:300]}"

    def _options(self, values: dict[str, Any]) -> RunOptions:
        if values.get("targets") == []:
            raise Refused("No target is ticked.", "Choose at least one.", field="targets")
        numbers = {key: parse_integer(values[key], field=key) for key in _NUMBERS}
        rest = {
            "cases": self._cases,
            "vary": [line for line in values["vary"].splitlines() if line.strip()],
            **baseline_options(values),
            "reuse": values.get("reuse") == "yes",
            "max_cost": parse_cost_limit(values.get("max_cost", "")),
        }
        return RunOptions.parse(values | numbers | rest | {"cluster": values["cluster"].strip() or None})

    def save(self, values: dict[str, Any]) -> int:
        return self.workspace.runs.spawn(self._suite.name, self._options(values), on_warnings=self.app.warn_all)


async def start_run(app: BaseApp, suite_name: str, cases: Sequence[str] = ()) -> int | None:
    """Show the start form, and return the new run's number, or None if cancelled. Call this from a Textual worker."""
    last = next(iter(app.workspace.runs.list(suite_name, limit=1)), None)
    paid = app.workspace.cases.has_checks(suite_name, kinds=[name for name, kind in KINDS.items() if kind.paid])
    return await app.push_screen_wait(StartForm(app.workspace.suites.get(suite_name), cases, last, paid_checks=paid))
