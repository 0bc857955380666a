"""The fields that gate a run against an earlier one."""

from collections.abc import Iterator
from typing import Any

from textual.widget import Widget

from evaltrail.tui.widgets.fields import ChoiceField, TextField


def baseline_fields() -> Iterator[Widget]:
    yield TextField("baseline", "Baseline", hint="latest, RUN[:TARGET] or a .evaltrail file.", placeholder="none")
    hint = "Judge against the baseline by the new rules and cases alone."
    yield ChoiceField("accept_changes", "Accept changes", ["no", "yes"], "no", hint=hint)


def baseline_options(values: dict[str, Any]) -> dict[str, Any]:
    return {"baseline": values["baseline"].strip() or None, "accept_changes": values["accept_changes"] == "yes"}
