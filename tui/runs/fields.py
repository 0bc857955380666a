"""The fields that the forms for starting, resuming and rescoring a run share."""

from collections.abc import Iterator
from typing import Any

from textual.widget import Widget

from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.engine import RunView, SuiteView
from evaltrail.engine.frontend import stored_target_kind
from evaltrail.tui.widgets.fields import ChoiceField, TextField


def may_cost(suite: SuiteView, last: RunView | None) -> bool:
    """True if a run of the suite may cost money: it calls a model, or a target reported usage in the last run."""
    return (
        any(stored_target_kind(target.kind).calls_model for target in suite.targets)
        or any(stored_evaluator_kind(evaluator.kind).paid for evaluator in suite.evaluators)
        or bool(last and any(target.usage for target in last.targets))
    )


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
