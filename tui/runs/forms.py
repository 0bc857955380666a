"""The forms that resume, rescore, import or delete a run, and the fields that the start form shares with them."""

from collections.abc import Iterator
from typing import Any

from textual.widget import Widget

from evaltrail.engine import Import, Refused, RescoreOptions, ResumeOptions, RunView
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField

_REJUDGE = {"where something changed": False, "about every output": True}
_ERRORS = {"keep": False, "retry": True}


def limit_field(limit: float | None = None) -> TextField:
    hint = "USD, targets and judges together. Empty: no limit."
    return TextField("max_cost", "Max cost", "" if limit is None else f"{limit:g}", hint=hint)


def baseline_fields() -> Iterator[Widget]:
    yield TextField("baseline", "Baseline", hint="latest, RUN[:TARGET] or a .evaltrail file.", placeholder="none")
    hint = "Judge against the baseline by the new rules and cases alone."
    yield ChoiceField("accept_changes", "Accept changes", ["no", "yes"], "no", hint=hint)


def baseline_options(values: dict[str, Any]) -> dict[str, Any]:
    return {"baseline": values["baseline"].strip() or None, "accept_changes": values["accept_changes"] == "yes"}


def cluster_field() -> TextField:
    return TextField("cluster", "Cluster", hint="A Dask scheduler, as tcp://HOST:8786.", placeholder="this machine")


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
        return self.workspace.runs.spawn_rescore(self._run.id, options, on_warnings=self.app.warn_all)


class BundleImportForm(Form[Import]):
    asks_for_message = True

    def __init__(self) -> None:
        super().__init__("Import a run", "Import")

    def fields(self) -> Iterator[Field]:
        hint = "A .evaltrail bundle; → completes"
        yield PathField("file", "file", self.workspace.folder, "", endings=(".evaltrail",), placeholder=hint)

    def save(self, values: dict[str, Any]) -> Import:
        try:
            if not values["file"]:
                raise Refused("Name the bundle.")
            return self.workspace.runs.import_bundle(values["file"], message=self.message)
        except Refused as refusal:
            refusal.field = "file"
            raise

    def finish(self, result: Import) -> None:
        self.app.announce(result.summary, result.warnings)
        super().finish(result)


class DeleteForm(Form[bool]):
    """Asks for confirmation before a run is deleted, because deleting can't be undone."""

    AUTO_FOCUS = "Button"

    def __init__(self, run: RunView) -> None:
        super().__init__(f"Delete run {run.run}?", "Delete")
        self._run = run

    def fields(self) -> list[Field]:
        return []

    def on_mount(self) -> None:
        effect = "stopped and hidden" if self._run.status == "running" else "hidden"
        self.show_status(f"It will be {effect} for good. Its events stay in the log.")

    def save(self, values: dict[str, Any]) -> bool:
        return self.workspace.runs.delete(self._run.run).changed
