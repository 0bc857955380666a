"""The form that starts a run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from rich.text import Text
from textual import on
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Select, Static, TextArea

from evaltrail.domain.scoring.evaluators.registry import KINDS, stored_evaluator_kind
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import Estimate, EvaltrailError, Refused, RunOptions, RunView, SuiteView, Workspace
from evaltrail.engine.frontend import stored_target_kind
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer, parse_margin
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.runs.forms import baseline_fields, baseline_options, cluster_field, limit_field
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.fields import ChecksField, ChoiceField, LinesField, TextField
from evaltrail.tui.widgets.file_notice import FileNotice
from evaltrail.tui.widgets.form import Form

_NUMBERS = ("iterations", "concurrency")
_AFFECT_ESTIMATE = {"targets", "cases", "iterations", "reuse", "vary", "baseline", "accept_changes"}
_AFFECT_ESTIMATE |= {"where", "failed_in", "sample", "seed", "until_decided"}


def _may_cost(workspace: Workspace, suite: SuiteView, last: RunView | None) -> bool:
    """True if a target, evaluator or check calls a model, or a target reported usage in the last run."""
    return (
        any(stored_target_kind(target.kind).calls_model for target in suite.targets)
        or any(stored_evaluator_kind(evaluator.kind).paid for evaluator in suite.evaluators)
        or bool(last and any(target.usage for target in last.targets))
        or workspace.cases.has_checks(suite.name, kinds=[name for name, kind in KINDS.items() if kind.paid])
    )


def _title(suite: SuiteView, start: RunOptions) -> str:
    if start.failed_in:
        return f"Run the failures of run {start.failed_in} again"
    cases = start.cases
    what = quoted(cases[0], 30) if len(cases) == 1 else counted(len(cases) or suite.case_count, "case")
    return f"Run {what} of {suite.name}"


def _targets_field(suite: SuiteView, ticked: Sequence[str]) -> ChecksField:
    """Return the field of targets. If `ticked` names none of them, all are ticked."""
    names = [target.name for target in suite.targets]
    hint = "Space ticks and unticks." if len(names) > 1 else ""
    return ChecksField("targets", "Targets", names, set(ticked) & set(names) or names, hint=hint)


class StartForm(Form[int]):
    def __init__(self, suite: SuiteView, start: RunOptions, last: RunView | None, *, may_cost: bool) -> None:
        super().__init__(_title(suite, start), "Start")
        self._suite, self._start, self._last = suite, start, last
        self._cost = Static(classes="cost", markup=False)
        self._cost_notes = Static(classes="cost-notes", markup=False)
        self._targets, self._limit = _targets_field(suite, start.targets), limit_field(start.max_cost)
        self._reset_estimate(may_cost)

    def _reset_estimate(self, may_cost: bool) -> None:
        self._cost.display = self._cost_notes.display = self._limit.display = self._may_cost = may_cost
        self._estimates = BackgroundReader[Estimate | str](self, self._estimate)

    def fields(self) -> Iterator[Widget]:
        start = self._start
        yield FileNotice()
        yield self._targets
        for key in _NUMBERS:
            hint = RunOptions.model_fields[key].description or ""
            yield TextField(key, key.capitalize(), str(getattr(start, key)), hint=hint)
        if self._last:
            yield ChoiceField("reuse", "Reuse", ["no", "yes"], "no", hint="Earlier results, where nothing has changed.")
        yield self._limit
        yield LinesField("vary", "Vary", hint="One OPTION=A,B on each line, as in model=a,b.")
        yield from baseline_fields()
        hint = "Stop once it is worse than the baseline, or within the margin."
        yield ChoiceField("until_decided", "Until decided", ["no", "yes"], "no", hint=hint)
        yield TextField("margin", "Margin", hint="The drop to rule out, in percentage points.", placeholder="5")
        yield cluster_field()
        yield LinesField("where", "Where", hint="Only cases that meet each line, as in topic=billing.")
        if self._last:
            hint = "Only the cases that failed in this RUN[:TARGET]."
            yield TextField("failed_in", "Failed in", start.failed_in or "", hint=hint, placeholder="any case")
        yield TextField("sample", "Sample", hint="Only this many cases, drawn at random.", placeholder="all")
        yield TextField("seed", "Seed", hint="Draws another sample, or repeats an order of cases.")
        yield self._cost_notes

    def on_mount(self) -> None:
        # The estimate goes next to the Start button, since on a small screen the fields scroll out of view.
        self.query_one(".closing").mount(self._cost, before=0)
        self._estimate()

    async def on_file_notice_applied(self) -> None:
        """Show the targets, the number of cases and the cost that the suite has now. What was typed stays."""
        old = self._targets
        chosen = old.value if len(old.value) < len(self._suite.targets) else self._start.targets
        self._suite = suite = self.workspace.suites.by_id(self._suite.id)
        self._targets = _targets_field(suite, chosen)
        await self.query_one(".fields").mount(self._targets, after=old)
        if old.has_focus_within and suite.targets:
            self._targets.take_focus()
        await old.remove()
        self.align_labels()
        self.query_one(".dialog").border_title = Text(one_line(_title(suite, self._start), 60))
        self._reset_estimate(_may_cost(self.workspace, suite, self._last))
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
        if self._suite.targets and not values["targets"]:
            raise Refused("No target is ticked.", "Choose at least one.", field="targets")
        numbers: dict[str, int | None] = {key: parse_integer(values[key], field=key) for key in _NUMBERS}
        for key in ("sample", "seed"):
            numbers[key] = parse_integer(values[key], field=key) if values[key].strip() else None
        rest = {
            "cases": self._start.cases,
            "timeout": self._start.timeout,
            **{key: [line for line in values[key].splitlines() if line.strip()] for key in ("vary", "where")},
            "failed_in": values.get("failed_in", "").strip() or None,
            **baseline_options(values),
            "until_decided": values["until_decided"] == "yes",
            "margin": parse_margin(values["margin"]),
            "reuse": values.get("reuse") == "yes",
            "max_cost": parse_cost_limit(values["max_cost"] if self._may_cost else ""),
        }
        return RunOptions.parse(values | numbers | rest | {"cluster": values["cluster"].strip() or None})

    def save(self, values: dict[str, Any]) -> int:
        return self.workspace.runs.spawn(self._suite.name, self._options(values), on_warnings=self.app.warn_all)


async def start_run(app: BaseApp, suite_name: str, cases: Sequence[str] = ()) -> int | None:
    """Show the start form, and return the new run's number, or None if cancelled. Call this from a Textual worker."""
    last = next(iter(app.workspace.runs.list(suite_name, limit=1)), None)
    # The last run's concurrency is the default, as it suits the endpoint. Its iterations aren't: they cost money.
    start = RunOptions.parse({"cases": list(cases)} | ({"concurrency": last.concurrency} if last else {}))
    suite = app.workspace.suites.get(suite_name)
    return await app.push_screen_wait(StartForm(suite, start, last, may_cost=_may_cost(app.workspace, suite, last)))


def run_failures(app: BaseApp, run: RunView, on_started: Callable[[int], None]) -> None:
    """Run a run's failures again. The form opens first if that may cost money, or if its targets have changed."""
    if run.status == "running":
        app.warn(f"Run {run.run} is still going.")
        return
    if not any(target.failed or target.errors for target in run.targets):
        app.warn(f"No case failed in run {run.run}. Press r to run them all.")
        return
    workspace = app.workspace
    suite, start = workspace.suites.get(run.suite), workspace.runs.failure_options(run.id)
    may_cost = _may_cost(workspace, suite, run)
    if may_cost or set(start.targets) != {target.name for target in run.targets}:
        form = StartForm(suite, start, run, may_cost=may_cost)
        app.push_screen(form, lambda number: on_started(number) if number else None)
    else:
        app.write(partial(workspace.runs.spawn, suite.name, start, on_warnings=app.warn_all), on_started)
